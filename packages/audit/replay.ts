import { asOperator, type SpendOptions, spendParameters } from '../../services/cli/spend-options.ts';
import { loadConfig } from '../config/load.ts';
import type { EventRecord } from '../contracts/events.ts';
import { toTable, usdOf } from '../ledger/formats/cells.ts';
import { formatSpend, spendTable } from '../ledger/formats/spend.ts';
import { readSpendQuery, type SpendReport } from '../ledger/reports/spend.ts';
import { SpendAggregator } from '../ledger/reports/spend-aggregator.ts';
import { walkExport } from './export-file.ts';
import { type Difference, WhatIf } from './what-if.ts';

export type ReplayOptions = SpendOptions & { whatIf?: string };

/** Limits and prices need no credentials, so a variable that is not set gets a stand-in. */
const LENIENT_ENV: NodeJS.ProcessEnv = new Proxy(process.env, {
  get: (env, name: string) => env[name] || `unset-${name}`,
  getOwnPropertyDescriptor: () => ({ configurable: true }),
});

function totalUsd({ data }: SpendReport): string {
  return usdOf(data.reduce((sum, row) => sum + row.costMicros, 0)).figure;
}

function differenceTable(title: string, rows: Difference[]): string {
  if (rows.length === 0) return `${title}: none.\n`;
  return `${title}:\n${toTable([['tenant', 'limit', 'calls'], ...rows.map(({ tenant, limit, calls }) => [tenant, limit, calls])])}`;
}

/** Recomputes the spend report from an export, as it was or under another configuration. */
export async function replay(path: string, options: ReplayOptions): Promise<string> {
  const query = asOperator(() => readSpendQuery(spendParameters(options)));
  const [history, otherwise] = [new SpendAggregator(query), new SpendAggregator(query)];
  const other = options.whatIf === undefined ? undefined : await loadConfig(options.whatIf, LENIENT_ENV);
  const whatIf = other && new WhatIf(other.config, (record) => otherwise.add(record));
  await walkExport(path, 'Replayed', (record: EventRecord) => {
    history.add(record);
    whatIf?.add(record);
  });
  const actual = history.report();
  if (whatIf === undefined) return options.format === 'table' ? spendTable(actual, query) : formatSpend(actual, query);

  const report = { ...otherwise.report(), completeThrough: actual.completeThrough };
  const [wouldRefuse, wouldAdmit] = [[...whatIf.refused.values()], [...whatIf.admitted.values()]];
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
