import type { FastifyInstance } from 'fastify';
import { gatewayError } from '../../../packages/base/errors.ts';
import { cleanLabel } from '../../../packages/base/text.ts';
import { ORGANISATION_CELL, tenantCell } from '../../../packages/contracts/cell-ids.ts';
import { purgeCache } from '../../../packages/features/cache/purge.ts';
import { drawSamples, judgeSample, reviewReport } from '../../../packages/features/cache/semantic/review.ts';
import { cacheStatus } from '../../../packages/features/cache/status.ts';
import type { IngressContext } from '../../ingress/context.ts';
import { read, writtenBody } from '../management/bodies.ts';
import { filterSchema, purgeSchema, samplingSchema, verdictSchema } from '../openapi/cache.ts';

export function cacheRoutes(app: FastifyInstance, { pipeline }: IngressContext): void {
  const { ledger, client, directory } = pipeline.services;

  app.get('/admin/cache', async ({ query }) => ({ data: await cacheStatus(pipeline, read(filterSchema, query)) }));

  // A filter in the body counts too: ignoring it would purge everything.
  app.delete('/admin/cache', async ({ admin, query, body }) => {
    const filter = read(purgeSchema, { ...writtenBody(body), ...writtenBody(query) });
    const purged = await purgeCache(ledger, filter);
    const cell = filter.tenant && directory.tenant(filter.tenant) ? tenantCell(filter.tenant) : ORGANISATION_CELL;
    client.post<'Note'>(cell, {
      type: 'Note',
      kind: 'cache_purged',
      details: { actor: admin.name, ...filter, purged },
    });
    return { purged };
  });

  app.get('/admin/cache/review', ({ query }) => reviewReport(ledger, read(filterSchema, query)));

  app.get('/admin/cache/samples', async ({ admin, query }) => {
    if (admin.role !== 'admin') {
      throw gatewayError('forbidden', `The admin "${admin.name}" is a reader, and may not see prompts or answers.`);
    }
    const { limit, ...filter } = read(samplingSchema, query);
    return { data: await drawSamples(ledger, filter, limit) };
  });

  app.put<{ Params: { sample: string } }>('/admin/cache/samples/:sample', async ({ params, body }) => {
    const [id, { falseHit }] = [cleanLabel(params.sample), read(verdictSchema, writtenBody(body))];
    if (await judgeSample(ledger, id, falseHit)) return { id, falseHit };
    throw gatewayError('not_found', `There is no sample "${id}". A sample goes when its entry does.`);
  });
}
