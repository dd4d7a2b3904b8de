import { replayExport } from '../../../packages/audit/replay.ts';
import type { Difference } from '../../../packages/audit/what-if.ts';
import { toTable, usdOf } from '../../../packages/base/tables.ts';
import { formatSpend, spendTable } from '../../../packages/ledger/formats/spend.ts';
import { readSpendQuery, type SpendReport } from '../../../packages/ledger/reports/spend.ts';
import { loadConfig } from '../../gateway/load-config.ts';
import { catalogueInUse } from '../prices/in-use.ts';
import { asOperator, type SpendOptions, spendParameters } from '../spend-options.ts';
import { progressPrinter } from './progress.ts';

export type ReplayOptions = SpendOptions & { whatIf?: string };

/** Limits and prices need no credentials, so a variable that is not set gets a placeholder. */
const LENIENT_ENV: NodeJS.ProcessEnv = new Proxy(process.env, {
  get: (env, name: string) => env[name] || `unset-${name}`,
  getOwnPropertyDescriptor: () => ({ configurable: true }),
});

function totalUsd({ data }: SpendReport): string {
  return usdOf(data.reduce((sum, row) => sum + row.costMicros, 0)).figure;
}

function differenceTable(title: string, differences: Difference[]): string {
  if (differences.length === 0) return `${title}: none.\n`;
  const rows = differences.map(({ tenant, limit, calls }) => [tenant, limit, calls]);
  return `${title}:\n${toTable([['tenant', 'limit', 'calls'], ...rows])}`;
}

/** Replays an export, and returns the report to print. */
export async function replay(path: string, options: ReplayOptions): Promise<string> {
  const query = asOperator(() => readSpendQuery(spendParameters(options)));
  const catalogue = options.whatIf === undefined ? undefined : await catalogueInUse();
  const loaded = options.whatIf === undefined ? undefined : await loadConfig(options.whatIf, LENIENT_ENV, catalogue);
  const { actual, whatIf } = await replayExport(path, query, {
    whatIfConfig: loaded?.config,
    catalogue,
    onProgress: progressPrinter('Replayed'),
  });
  if (whatIf === undefined) return options.format === 'table' ? spendTable(actual, query) : formatSpend(actual, query);

  const { report, wouldRefuse, wouldAdmit } = whatIf;
  if (options.format === 'json')
    return `${JSON.stringify({ ...report, actual: actual.data, wouldRefuse, wouldAdmit })}\n`;
  if (options.format !== 'table') return formatSpend(report, query);
  return [
    spendTable(report, query),
    `This would have cost ${totalUsd(report)} USD, instead of ${totalUsd(actual)}.\n`,
    differenceTable('Calls that would have been refused', wouldRefuse),
    differenceTable('Refused calls that would have been let in, at a cost that cannot be known', wouldAdmit),
  ].join('\n');
}
