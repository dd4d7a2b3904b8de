import { type Figure, type TableValue, toTable, usdOf } from '../../../packages/base/tables.ts';
import type { CascadeRow } from '../../../packages/features/cascade/routes.ts';
import type { RetirementRow } from '../../../packages/features/routing/retirements.ts';
import type { TargetRow } from '../../../packages/ledger/reports/targets.ts';

export function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}

function percentCell(share: number | null): Figure | null {
  return share === null ? null : { figure: percent(share) };
}

export function targetsTable(rows: TargetRow[]): string {
  if (rows.length === 0) return 'No target was called in this period.\n';
  const callsOf = (model: string): number => rows.reduce((sum, row) => sum + (row.model === model ? row.calls : 0), 0);
  return toTable([
    ['model', 'target', 'calls', 'share', 'errors', 'p50 ms', 'p95 ms', 'p99 ms', 'USD', 'USD/answer'],
    ...rows.map((row): TableValue[] => [
      row.model,
      `${row.provider}/${row.providerModel}`,
      row.calls,
      percentCell(row.calls / callsOf(row.model)),
      percentCell(row.errors / row.calls),
      row.latencyP50Ms,
      row.latencyP95Ms,
      row.latencyP99Ms,
      usdOf(row.costMicros),
      row.calls > row.errors ? usdOf(Math.round(row.costMicros / (row.calls - row.errors))) : null,
    ]),
  ]);
}

export function retirementsTable(rows: RetirementRow[]): string {
  if (rows.length === 0) return 'No target has a retiresAt.\n';
  const sections = rows.map(({ model, provider, providerModel, retiresAt, daysLeft, successor, keys }) => {
    const when = daysLeft > 0 ? `retires in ${daysLeft} day${daysLeft === 1 ? '' : 's'}` : 'has retired';
    const callers = keys.map(({ tenant, key, calls, lastCallAt }) => [tenant, key, calls, lastCallAt]);
    const list =
      keys.length === 0
        ? 'No key called it in this period.\n'
        : toTable([['tenant', 'key', 'calls', 'last call'], ...callers]);
    return `${model}: ${provider}/${providerModel} ${when} (${retiresAt})${successor ? `; its successor is ${successor}` : ''}\n${list}`;
  });
  return sections.join('\n');
}

export function cascadesTable(rows: CascadeRow[]): string {
  if (rows.length === 0) return 'No cascade ran in this period.\n';
  const table = toTable([
    [
      'model',
      'drafts',
      'escalations',
      'escalation rate',
      'break-even rate',
      'USD',
      'strong only USD',
      'random baseline',
    ],
    ...rows.map((row): TableValue[] => [
      row.model,
      row.drafts,
      row.escalations,
      percentCell(row.escalationRate),
      percentCell(row.breakEvenRate),
      usdOf(row.costMicros),
      row.strongOnlyMicros === null ? null : usdOf(row.strongOnlyMicros),
      percentCell(row.randomBaseline.gapClosed),
    ]),
  ]);
  return `${table}
The random baseline is the share of the quality gap that escalating as often at random would close.
"tollgate eval" measures whether the signal closes more.
`;
}
