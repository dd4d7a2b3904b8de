import { Parameters, type Queryable } from '../../database/sql.ts';
import { CALL_FILTERS, IS_CALL } from './calls.ts';
import { type QueryParameters, QueryReader, type Selection, selectionSql } from './query.ts';

/** How one target of one alias did. */
export interface TargetRow {
  model: string;
  provider: string;
  providerModel: string;
  /** Attempts that were sent to it, billed or not. */
  calls: number;
  errors: number;
  inputTokens: number;
  outputTokens: number;
  costMicros: number;
  /** Over the calls that ended `ok`; null if there were none. */
  latencyP50Ms: number | null;
  latencyP95Ms: number | null;
  latencyP99Ms: number | null;
}

const PERCENTILES = [50, 95, 99].map(
  (percent) => `percentile_disc(${percent / 100}) WITHIN GROUP (ORDER BY latency_ms) FILTER (WHERE status = 'ok')
    AS "latencyP${percent}Ms"`,
);

export function readTargetsQuery(parameters: QueryParameters): Selection {
  return new QueryReader(parameters, [], CALL_FILTERS).selection();
}

export function queryTargets(sql: Queryable, selection: Selection): Promise<TargetRow[]> {
  const parameters = new Parameters();
  return sql.query<TargetRow>(
    `SELECT model, provider, provider_model AS "providerModel", count(*) AS calls,
      count(*) FILTER (WHERE status = 'failed') AS errors, sum(input_tokens) AS "inputTokens",
      sum(output_tokens) AS "outputTokens", sum(cost_micros) AS "costMicros", ${PERCENTILES}
    FROM ledger_entries
    WHERE ${IS_CALL} AND provider IS NOT NULL AND status NOT IN ('refused', 'cached')
      AND ${selectionSql(selection, parameters).join(' AND ')}
    GROUP BY 1, 2, 3 ORDER BY 1, 2, 3`,
    parameters.values,
  );
}
