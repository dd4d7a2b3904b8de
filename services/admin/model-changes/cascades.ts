import { Parameters, type Queryable } from '../../../packages/database/sql.ts';
import { type CascadeEconomics, economicsOf } from '../../../packages/features/cascade/economics.ts';
import { IS_CALL } from '../../../packages/ledger/reports/calls.ts';
import { type Selection, selectionSql } from '../../../packages/ledger/reports/query.ts';

interface Sums {
  model: string;
  drafts: number;
  escalations: number;
  draftCostMicros: number;
  escalationCostMicros: number;
}

export interface CascadeRow extends Sums, CascadeEconomics {
  costMicros: number;
  /** Had every request gone straight to the strong targets, at the mean cost of an escalation. */
  strongOnlyMicros: number | null;
  /** Escalating as often at random costs the same, and closes this share of the quality gap. A signal must beat it. */
  randomBaseline: { gapClosed: number | null };
}

function rowOf(sums: Sums): CascadeRow {
  const { drafts, escalations, draftCostMicros, escalationCostMicros } = sums;
  const draftMicros = drafts === 0 ? undefined : draftCostMicros / drafts;
  const strongMicros = escalations === 0 ? undefined : escalationCostMicros / escalations;
  const economics = economicsOf({ drafts, escalations, draftMicros, strongMicros });
  return {
    ...sums,
    ...economics,
    costMicros: draftCostMicros + escalationCostMicros,
    strongOnlyMicros: strongMicros === undefined ? null : Math.round(drafts * strongMicros),
    randomBaseline: { gapClosed: economics.escalationRate },
  };
}

/** Counts the calls that were answered, and the cost of every attempt. */
export async function queryCascades(sql: Queryable, selection: Selection): Promise<CascadeRow[]> {
  const parameters = new Parameters();
  const columns = ['draft', 'escalation'].map(
    (step) => `count(*) FILTER (WHERE step = '${step}' AND status = 'ok') AS ${step}s,
      coalesce(sum(cost_micros) FILTER (WHERE step = '${step}'), 0) AS "${step}CostMicros"`,
  );
  const rows = await sql.query<Sums>(
    `SELECT model, ${columns} FROM ledger_entries
    WHERE ${IS_CALL} AND step IN ('draft', 'escalation') AND ${selectionSql(selection, parameters).join(' AND ')}
    GROUP BY 1 ORDER BY 1`,
    parameters.values,
  );
  return rows.map(rowOf);
}
