import type { Config } from '../config/schema/config.ts';
import type { SpendQuery, SpendReport } from '../ledger/reports/spend.ts';
import { SpendAggregator } from '../ledger/reports/spend-aggregator.ts';
import type { Catalogue } from '../pricing/catalogue.ts';
import { type ProgressListener, walkExport } from './export-file.ts';
import { type Difference, WhatIf } from './what-if.ts';

export interface ReplayedSpend {
  actual: SpendReport;
  /** What the other configuration would have cost, and the calls that it would have decided differently. */
  whatIf?: { report: SpendReport; wouldRefuse: Difference[]; wouldAdmit: Difference[] };
}

/** Recomputes the spend report from an export, as it was and, if one is given, under another configuration. */
export async function replayExport(
  path: string,
  query: SpendQuery,
  {
    whatIfConfig,
    catalogue,
    onProgress,
  }: { whatIfConfig?: Config; catalogue?: Catalogue; onProgress?: ProgressListener } = {},
): Promise<ReplayedSpend> {
  const actualSpend = new SpendAggregator(query);
  const whatIfSpend = new SpendAggregator(query);
  const whatIf = whatIfConfig && new WhatIf(whatIfConfig, (record) => whatIfSpend.add(record), catalogue);
  await walkExport(path, { onProgress }, (record) => {
    actualSpend.add(record);
    whatIf?.add(record);
  });
  const actual = actualSpend.report();
  if (whatIf === undefined) return { actual };
  const report = { ...whatIfSpend.report(), completeThrough: actual.completeThrough };
  return { actual, whatIf: { report, wouldRefuse: whatIf.wouldRefuse, wouldAdmit: whatIf.wouldAdmit } };
}
