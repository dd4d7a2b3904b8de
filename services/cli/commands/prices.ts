import { type Command, Option } from 'commander';
import { toTable } from '../../../packages/base/tables.ts';
import type { PriceReport } from '../../admin/management/price-report.ts';
import type { TablesInUse } from '../../admin/routes/prices.ts';
import { AdminClient, type AdminOptions, withAdminOptions } from '../admin-client.ts';
import { describeUpdate } from '../prices/print.ts';

interface UpdateOptions extends AdminOptions, Partial<Record<'dryRun' | 'force' | 'replace', boolean>> {
  asOf?: string;
  format: 'text' | 'json';
}

const notFoundMessage = 'The gateway has no /admin/prices, so it runs an older Tollgate or lacks the ingress role.';

async function update(place: string, options: UpdateOptions): Promise<void> {
  const { fetchTable } = await import('../prices/source.ts');
  const fetched = await fetchTable(place);
  const client = await AdminClient.connect(options);
  const { dryRun = false, force, replace, asOf = fetched.asOf } = options;
  const body = { ...fetched, asOf, dryRun, force, replace };
  const report = await client.json<PriceReport>('/admin/prices', { body, notFoundMessage });
  process.stdout.write(options.format === 'json' ? `${JSON.stringify(report)}\n` : describeUpdate(report, dryRun));
}

async function list(options: AdminOptions): Promise<void> {
  const client = await AdminClient.connect(options);
  const { data } = await client.json<TablesInUse>('/admin/prices', { notFoundMessage });
  process.stdout.write(toTable([['table', 'as of'], ...data.map(({ source, asOf }) => [source, asOf])]));
}

export function register(program: Command): void {
  const prices = program.command('prices').description('load newer prices, limits and retirement dates');
  const updating = prices
    .command('update')
    .description('load a price table for every replica, and show what changes')
    .argument('<source>', "a JSON file or a URL, in genai-prices' or LiteLLM's format")
    .option('--dry-run', 'only show what would change')
    .option('--as-of <date>', 'when its prices were current (default: when the file last changed)')
    .option('--force', 'take an older table, and prices that change by orders of magnitude')
    .option('--replace', 'drop the tables that were loaded before')
    .addOption(new Option('--format <format>', 'how to print').choices(['text', 'json']).default('text'))
    .addHelpText(
      'after',
      `
A model that the table leaves out, or would make free, keeps its price. So does a target with a written price.`,
    );
  withAdminOptions(updating).action(update);
  withAdminOptions(prices.command('list').description('list the tables in use, the first asked first')).action(list);
}
