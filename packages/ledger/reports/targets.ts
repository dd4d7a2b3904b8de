import { z } from 'zod';
import { each } from '../../base/route-schemas.ts';
import { Parameters, type Queryable } from '../../database/sql.ts';
import { CALL_TEXT_FIELDS, IS_CALL } from './calls.ts';
import { filtersOn, reportQuerySchema } from './query.ts';
import { type Selection, selectionSql } from './selection.ts';

export const targetsQuerySchema = reportQuerySchema({ filters: filtersOn(CALL_TEXT_FIELDS), filtersByTag: true });

/** The parameters of a feature's report on aliases. */
export const aliasQuerySchema = reportQuerySchema({
  filters: filtersOn(['model', 'tenant', 'key']),
  filtersByTag: true,
});

export const targetRowSchema = z.object({
  ...each(['model', 'provider', 'providerModel'], z.string()),
  calls: z.number().describe('Attempts that were sent to it, billed or not'),
  ...each(['errors', 'inputTokens', 'outputTokens', 'costMicros'], z.number()),
  ...each(
    ['latencyP50Ms', 'latencyP95Ms', 'latencyP99Ms'],
    z.number().nullable().describe('Over the calls that ended `ok`; null if there were none'),
  ),
});

/** How one target of one alias did. */
export type TargetRow = z.output<typeof targetRowSchema>;

const PERCENTILES = [50, 95, 99].map(
  (percent) => `percentile_disc(${percent / 100}) WITHIN GROUP (ORDER BY latency_ms) FILTER (WHERE status = 'ok')
    AS "latencyP${percent}Ms"`,
);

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
