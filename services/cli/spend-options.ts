import { type Command, Option } from 'commander';
import { CallError, OperatorError } from '../../packages/base/errors.ts';
import type { QueryParameters } from '../../packages/ledger/reports/query.ts';

const TABLE_DIMENSIONS = 'tenant,model';

const FILTERS = {
  tenant: '--tenant <name>',
  key: '--key <name>',
  user: '--user <id>',
  session: '--session <id>',
  run: '--run <id>',
  model: '--model <alias>',
  provider: '--provider <name>',
  providerModel: '--provider-model <id>',
};

export type SpendOptions = Partial<Record<keyof typeof FILTERS | 'tag', string[]>> &
  Partial<Record<'by' | 'from' | 'to' | 'day' | 'month' | 'tz' | 'asOf', string>> & {
    format: 'table' | 'json' | 'csv' | 'focus';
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
  const dimensions = `${Object.keys(FILTERS).join(', ')}, charge, day, month, tag:NAME`;
  command
    .option('--by <dimensions>', `comma-separated: ${dimensions} (default: ${TABLE_DIMENSIONS} in a table, else none)`)
    .option('--from <time>', 'a date or an RFC 3339 time')
    .option('--to <time>', 'the same, exclusive')
    .option('--day <YYYY-MM-DD>', 'only this day')
    .option('--month <YYYY-MM>', 'only this month')
    .option('--tz <zone>', 'the time zone of dates, days and months (default: UTC)')
    .option('--as-of <time>', 'count only what was recorded by then, so that a closed month never changes')
    .addOption(
      new Option('--format <format>', 'what to print').choices(['table', 'json', 'csv', 'focus']).default('table'),
    );
  for (const [name, flags] of Object.entries(FILTERS)) command.option(flags, `only this ${name}; repeatable`, collect);
  return command.option('--tag <name=value>', 'only calls with this tag; repeatable', collect);
}

/** The options as parameters of `/admin/spend`. A table is drawn from the JSON. */
export function spendParameters(options: SpendOptions): QueryParameters {
  const { from, to, day, month, tz, asOf } = options;
  const table = options.format === 'table';
  const by = options.by ?? (table ? TABLE_DIMENSIONS : undefined);
  const parameters: QueryParameters = { by, from, to, day, month, tz, asOf, format: table ? 'json' : options.format };
  for (const name of Object.keys(FILTERS) as (keyof typeof FILTERS)[]) parameters[name] = options[name];
  for (const [name, value] of pairsOf('--tag', options.tag)) {
    parameters[`tag:${name}`] = [parameters[`tag:${name}`] ?? [], value].flat();
  }
  return parameters;
}

/** Runs one of the ledger's parameter readers, whose 400 is the operator's mistake here. */
export function asOperator<Result>(read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw error instanceof CallError ? new OperatorError(error.message) : error;
  }
}
