import { z } from 'zod';
import { each, listSchema } from '../../base/route-schemas.ts';
import { Parameters, type Queryable } from '../../database/sql.ts';
import { IS_CALL } from '../../ledger/reports/calls.ts';
import { type Selection, selectionSql } from '../../ledger/reports/selection.ts';
import { aliasQuerySchema } from '../../ledger/reports/targets.ts';
import { type AdminRoutes, type ReportSources, readReport, reportValidator } from '../admin-api.ts';
import { economicsOf } from './economics.ts';

interface Sums {
  model: string;
  drafts: number;
  escalations: number;
  draftCostMicros: number;
  escalationCostMicros: number;
}

const nullableNumber = z.number().nullable();

const cascadeSchema = z.object({
  model: z.string(),
  ...each(['drafts', 'escalations', 'draftCostMicros', 'escalationCostMicros', 'costMicros'], z.number()),
  ...each(['escalationRate', 'breakEvenRate'], nullableNumber),
  strongOnlyMicros: nullableNumber.describe('The cost if every request had gone straight to the strong targets'),
  randomBaseline: z
    .object({ gapClosed: nullableNumber })
    .describe('Escalating as often at random costs the same, and closes this share of the quality gap'),
});

export type CascadeRow = z.output<typeof cascadeSchema>;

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
async function queryCascades(sql: Queryable, selection: Selection): Promise<CascadeRow[]> {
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

export function cascadeRoutes(sources: ReportSources): AdminRoutes {
  return async (app) => {
    app.route({
      method: 'GET',
      url: '/admin/cascades',
      schema: {
        summary: 'Give the escalation rate, the break-even rate and the random baseline of each cascade',
        querystring: aliasQuerySchema,
        response: { 200: listSchema(cascadeSchema) },
      },
      validatorCompiler: reportValidator,
      handler: async ({ query }, reply) => ({
        data: await readReport(sources, reply, (snapshot) => queryCascades(snapshot, query)),
      }),
    });
  };
}
