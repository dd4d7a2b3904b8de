import type { FastifyInstance, FastifyReply } from 'fastify';
import { gatewayError } from '../../../packages/base/errors.ts';
import { cleanLabel } from '../../../packages/base/text.ts';
import type { Queryable } from '../../../packages/database/sql.ts';
import { pinFor } from '../../../packages/features/routing/pinning.ts';
import { readFresh } from '../../../packages/ledger/reports/freshness.ts';
import { type QueryParameters, QueryReader, type Selection } from '../../../packages/ledger/reports/query.ts';
import type { IngressContext } from '../../ingress/context.ts';
import { queryCascades } from '../model-changes/cascades.ts';
import { queryRetirements } from '../model-changes/retirements.ts';

/** Long enough for a slow suite. */
const PIN_LIFE_MS = 6 * 3_600_000;

const FILTERS = ['model', 'tenant', 'key', 'tag:'];

export interface Pins {
  model: string;
  expiresAt: string;
  data: { target: string; cheap: boolean; pin: string }[];
}

type Report = { Querystring: QueryParameters };

function pinsOf({ pipeline: { routes, services } }: IngressContext, body: unknown): Pins {
  const model = (body as { model?: unknown } | null | undefined)?.model;
  if (typeof model !== 'string')
    throw gatewayError('invalid_request', 'The body must be {"model": ALIAS}.', { param: 'model' });
  const alias = routes.aliases.get(model);
  if (alias === undefined) {
    const message = `There is no model "${cleanLabel(model)}". Known models: ${[...routes.aliases.keys()].join(', ')}.`;
    throw gatewayError('unknown_model', message, { param: 'model' });
  }
  const expiresAt = Date.now() + PIN_LIFE_MS;
  const data = alias.targets.map((each) => ({
    target: each.id,
    cheap: each.target.cheap === true,
    pin: pinFor(services.digests, model, each, expiresAt),
  }));
  return { model, expiresAt: new Date(expiresAt).toISOString(), data };
}

/** Reports on cascades and retirements, and pins for trying one target. */
export function modelChangeRoutes(app: FastifyInstance, context: IngressContext): void {
  const { pipeline } = context;
  const { ledger, client } = pipeline.services;

  async function report<Row>(
    parameters: QueryParameters,
    reply: FastifyReply,
    query: (sql: Queryable, selection: Selection) => Promise<Row[]>,
  ): Promise<{ data: Row[] }> {
    const selection = new QueryReader(parameters, [], FILTERS).selection();
    const data = await readFresh(
      ledger.sql,
      () => client.closedHeads(),
      (snapshot, { completeThroughMs, lag }) => {
        reply.header('x-tollgate-complete-through', new Date(completeThroughMs).toISOString());
        reply.header('x-tollgate-ledger-lag', lag ?? 'unknown');
        return query(snapshot, selection);
      },
    );
    return { data };
  }

  app.get<Report>('/admin/cascades', ({ query }, reply) => report(query, reply, queryCascades));
  app.get<Report>('/admin/retirements', ({ query }, reply) =>
    report(query, reply, (sql, selection) => queryRetirements(sql, selection, pipeline.routes)),
  );
  app.post('/admin/pins', async ({ body }) => pinsOf(context, body));
}
