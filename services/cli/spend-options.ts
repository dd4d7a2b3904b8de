import { type Command, Option } from 'commander';
import { CallError, OperatorError } from '../../packages/base/errors.ts';
import { DIMENSIONS, GROUPINGS, TAG_PREFIX } from '../../packages/ledger/reports/dimensions.ts';
import type { QueryParameters } from '../../packages/ledger/reports/query.ts';

const TABLE_DIMENSIONS = 'tenant,model';

/** The dimensions that have an option of their own, with its flags. */
const FILTERS = Object.entries(DIMENSIONS).flatMap(([name, { option }]) => (option ? [{ name, flags: option }] : []));

/** The options of a spend report. Each filter adds one under its dimension's name. */
export type SpendOptions = Partial<Record<'by' | 'from' | 'to' | 'day' | 'month' | 'tz' | 'asOf', string>> & {
  format: 'table' | 'json' | 'csv' | 'focus';
  tag?: string[];
};

/** For an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** The two sides of each `NAME=VALUE`. */
export function pairsOf(option: string, written: string[] = []): [string, string][] {
  return written.map((pair) => {
    const cut = pair.indexOf('=');
    if (cut < 1) throw new OperatorError(`${option} must look like NAME=VALUE, not "${pair}"`);
    return [pair.slice(0, cut), pair.slice(cut + 1)];
  });
}

/** The options of a spend report, for `spend` and `audit replay`. */
export function withSpendOptions(command: Command): Command {
  command
    .option('--by <dimensions>', `comma-separated: ${GROUPINGS} (default: ${TABLE_DIMENSIONS} in a table, else none)`)
    .option('--from <time>', 'a date or an RFC 3339 time')
    .option('--to <time>', 'the same, exclusive')
    .option('--day <YYYY-MM-DD>', 'only this day')
    .option('--month <YYYY-MM>', 'only this month')
    .option('--tz <zone>', 'the time zone of dates, days and months (default: UTC)')
    .option('--as-of <time>', 'count only what was recorded by then, so that a closed month never changes')
    .addOption(
      new Option('--format <format>', 'what to print').choices(['table', 'json', 'csv', 'focus']).default('table'),
    );
  for (const { name, flags } of FILTERS) command.option(flags, `only this ${name}; repeatable`, collect);
  return command.option('--tag <name=value>', 'only calls with this tag; repeatable', collect);
}

/** The options as parameters of `/admin/spend`. A table is drawn from the JSON. */
export function spendParameters(options: SpendOptions): QueryParameters {
  const { from, to, day, month, tz, asOf } = options;
  const table = options.format === 'table';
  const by = options.by ?? (table ? TABLE_DIMENSIONS : undefined);
  const parameters: QueryParameters = { by, from, to, day, month, tz, asOf, format: table ? 'json' : options.format };
  for (const { name } of FILTERS) parameters[name] = (options as QueryParameters)[name];
  for (const [name, value] of pairsOf('--tag', options.tag)) {
    parameters[TAG_PREFIX + name] = [parameters[TAG_PREFIX + name] ?? [], value].flat();
  }
  return parameters;
}

/** Runs one of the ledger's parsers, and turns its 400 into an error that the command prints without a stack. */
export function asOperator<Result>(read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw error instanceof CallError ? new OperatorError(error.message) : error;
  }
}
