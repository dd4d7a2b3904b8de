import { type Command, Option } from 'commander';
import { OperatorError } from '../../../packages/base/errors.ts';
import { AdminClient, type AdminOptions, warnOfLag, withAdminOptions } from '../admin-client.ts';
import type { ReconcileOptions } from '../reconcile/run.ts';
import {
  asOperator,
  collect,
  pairsOf,
  type SpendOptions,
  spendParameters,
  withSpendOptions,
} from '../spend-options.ts';

type AdjustOptions = AdminOptions &
  Record<'tenant' | 'at' | 'usd' | 'reason', string> &
  Partial<Record<'model' | 'provider' | 'providerModel' | 'key' | 'user' | 'tz', string>> & { tag?: string[] };

export function register(program: Command): void {
  // Positional, because the subcommands have options of the same names.
  const spend = program.enablePositionalOptions().command('spend').description('report spend');
  withAdminOptions(withSpendOptions(spend)).action(report);
  withAdminOptions(reconcileCommand(spend)).action(async (file: string, _, command: Command) => {
    const { reconcile } = await import('../reconcile/run.ts');
    await reconcile(file, ownOptions<ReconcileOptions>(command));
  });
  withAdminOptions(adjustCommand(spend)).action((_, command: Command) => adjust(ownOptions(command)));
}

/** An option written before the subcommand's name belongs to `spend`, and would be ignored. */
function ownOptions<Options extends AdminOptions>(command: Command): Options {
  const parent = command.parent as Command;
  const early = parent.options.find((option) => parent.getOptionValueSource(option.attributeName()) === 'cli');
  if (early) throw new OperatorError(`Write ${early.long} after "${command.name()}"`);
  return command.opts() as Options;
}

function reconcileCommand(spend: Command): Command {
  return spend
    .command('reconcile')
    .description("compare a vendor's cost CSV with the ledger, by day and model, and list the gaps")
    .argument('<file>', 'a CSV file with a date, a model and a cost in US dollars on each row')
    .option(
      '--provider <name>',
      "the vendor's provider; repeatable (default: those that serve the file's models)",
      collect,
    )
    .option('--tz <zone>', "the time zone of the vendor's days", 'UTC')
    .option('--tolerance <usd>', 'a difference up to this is no gap', '0.01')
    .option('--map <vendor=ledger>', "the ledger's name for one of the file's models; repeatable", collect)
    .option('--date-column <heading>', 'where the headings do not make it plain')
    .option('--model-column <heading>', 'the same, for the model')
    .option('--cost-column <heading>', 'the same, for the cost')
    .addOption(new Option('--date-order <order>', 'how to read 01/02/2030').choices(['dmy', 'mdy']))
    .addOption(new Option('--decimal <mark>', 'how to read 1,234').choices(['point', 'comma']))
    .addOption(new Option('--format <format>', 'what to print').choices(['table', 'json', 'csv']).default('table'))
    .option('--fail-on-gaps', 'exit with 2 if there is a gap');
}

function adjustCommand(spend: Command): Command {
  return spend
    .command('adjust')
    .description('correct spend with a new event that records who and why; history is never edited')
    .requiredOption('--tenant <name>', 'whose spend')
    .requiredOption('--at <time>', 'the date or RFC 3339 time that the amount belongs to')
    .requiredOption('--usd <amount>', 'dollars to add, or with a minus, to take off')
    .requiredOption('--reason <text>', 'kept in the event log')
    .option('--tz <zone>', 'the time zone of a bare date (default: UTC)')
    .option('--model <alias>', 'report it under this alias')
    .option('--provider <name>', 'report it under this provider')
    .option('--provider-model <id>', "report it under this model of the provider's")
    .option('--key <name>', 'report it under this key')
    .option('--user <id>', 'report it under this user')
    .option('--tag <name=value>', 'report it under this tag; repeatable', collect);
}

async function report(options: SpendOptions & AdminOptions): Promise<void> {
  const { readSpendQuery } = await import('../../../packages/ledger/reports/spend.ts');
  const { spendTable } = await import('../../../packages/ledger/formats/spend.ts');
  const parameters = spendParameters(options);
  const query = asOperator(() => readSpendQuery(parameters));
  const client = await AdminClient.connect(options);
  const response = await client.open('/admin/spend', { query: parameters });
  warnOfLag(response);
  if (options.format === 'table') process.stdout.write(spendTable(await client.jsonOf(response), query));
  else if (options.format === 'json') process.stdout.write(`${JSON.stringify(await client.jsonOf(response))}\n`);
  else process.stdout.write(await client.textOf(response));
}

async function adjust(options: AdjustOptions): Promise<void> {
  const { readCalendar, readTime } = await import('../../../packages/ledger/reports/query.ts');
  const { tenant, reason, model, provider, providerModel, key, user } = options;
  const usd = Number(options.usd);
  if (!/^[+-]?(?:\d{1,9}(?:\.\d{1,6})?|\.\d{1,6})$/.test(options.usd) || usd === 0) {
    throw new OperatorError(`--usd must be like 12.50 or -0.75, not zero, with at most 6 decimals: "${options.usd}"`);
  }
  const at = new Date(asOperator(() => readTime('at', options.at, readCalendar(options.tz ?? 'UTC')))).toISOString();
  const tags = options.tag && Object.fromEntries(pairsOf('--tag', options.tag));
  const client = await AdminClient.connect(options);
  await client.json('/admin/adjustments', {
    body: { tenant, at, usd, reason, model, provider, providerModel, key, user, tags },
  });
  process.stdout.write(`Adjusted the spend of ${tenant} at ${at} by ${usd > 0 ? '+' : ''}${usd} USD.\n`);
}
