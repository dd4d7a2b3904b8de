import { z } from 'zod';
import { gatewayError } from '../../base/errors.ts';
import { each, listSchema, nullableText, timestamp } from '../../base/route-schemas.ts';
import { cleanLabel, nameSchema } from '../../base/text.ts';
import { jsonFieldsSchema, parseBody } from '../../base/validation.ts';
import { flag, numeric, text } from '../../config/schema/values.ts';
import { ORGANISATION_CELL, tenantCell } from '../../contracts/cell-ids.ts';
import type { Services } from '../../pipeline/call.ts';
import { type AdminRoutes, refuseReaders } from '../admin-api.ts';
import { purgeCache } from './purge.ts';
import type { Embedders } from './semantic/embedders.ts';
import { drawSamples, judgeSample, reviewReport } from './semantic/review.ts';
import { cacheStatus } from './status.ts';

const MAX_SAMPLES_DRAWN = 200;

const filterSchema = z.strictObject({ tenant: nameSchema.optional(), model: text.optional() });

const purgeSchema = filterSchema.extend({
  entry: z
    .string()
    .regex(/^[0-9a-f]{64}$/, "must be the value of an answer's x-tollgate-cache-entry header")
    .optional(),
});

const reviewSchema = z.object({
  ...each(['unreviewed', 'reviewed', 'falseHits'], z.int()),
  falseHitRate: z.object(each(['estimate', 'low', 'high'], z.number())).nullable(),
});

const semanticStatusSchema = reviewSchema.extend({
  embedder: z.string(),
  mode: z.enum(['serve', 'shadow']),
  threshold: z.number(),
  state: z.enum(['untested', 'on', 'rejected', 'unavailable']),
  cause: nullableText,
  testedAt: timestamp.nullable(),
});

const statusSchema = z.object({
  model: z.string(),
  ttlMs: z.int().nullable(),
  ...each(['entries', 'bytes'], z.int()),
  semantic: semanticStatusSchema.nullable(),
});

const sampleSchema = z.object({
  ...each(['id', 'tenant', 'model', 'entry', 'question', 'storedQuestion', 'storedAnswer'], z.string()),
  at: timestamp,
  similarity: z.number(),
  served: z.boolean(),
});

export function cacheRoutes(services: Services, embedders: Embedders): AdminRoutes {
  const { ledger, client, directory } = services;

  return async (app) => {
    app.route({
      method: 'GET',
      url: '/admin/cache',
      schema: {
        summary: "Show each alias's cache, and its embedder's state",
        querystring: filterSchema,
        response: { 200: listSchema(statusSchema) },
      },
      handler: async ({ query }) => ({ data: await cacheStatus(services, embedders, query) }),
    });

    app.route({
      method: 'DELETE',
      url: '/admin/cache',
      schema: {
        summary: 'Purge the entries that match every filter given, on every replica',
        querystring: purgeSchema,
        response: { 200: z.object({ purged: z.int() }) },
      },
      // A filter in the body counts too, since ignoring it would purge everything.
      async preValidation(request) {
        request.query = { ...parseBody(jsonFieldsSchema, request.body), ...request.query };
      },
      async handler({ admin, query: filter }) {
        const purged = await purgeCache(ledger, filter);
        const cell = filter.tenant && directory.tenant(filter.tenant) ? tenantCell(filter.tenant) : ORGANISATION_CELL;
        const details = { actor: admin.name, ...filter, purged };
        client.post<'Note'>(cell, { type: 'Note', kind: 'cache_purged', details });
        return { purged };
      },
    });

    app.route({
      method: 'GET',
      url: '/admin/cache/review',
      schema: {
        summary: 'Give the false-hit rate among reviewed semantic hits',
        querystring: filterSchema,
        response: { 200: reviewSchema },
      },
      handler: ({ query }) => reviewReport(services, query),
    });

    app.route({
      method: 'GET',
      url: '/admin/cache/samples',
      schema: {
        summary: 'Draw semantic hits that have no verdict yet; not for readers',
        querystring: filterSchema.extend({ limit: numeric(z.int().min(1).max(MAX_SAMPLES_DRAWN)).default(20) }),
        response: { 200: listSchema(sampleSchema) },
      },
      onRequest: refuseReaders('see prompts or answers'),
      handler: async ({ query: { limit, ...filter } }) => ({ data: await drawSamples(services, filter, limit) }),
    });

    app.route({
      method: 'PUT',
      url: '/admin/cache/samples/:sample',
      schema: {
        summary: 'Say whether a semantic hit was false',
        params: z.object({ sample: z.string().transform(cleanLabel) }),
        body: z.strictObject({ falseHit: flag }),
        response: { 200: z.object({ id: z.string(), falseHit: z.boolean() }) },
      },
      async handler({ params: { sample: id }, body: { falseHit } }) {
        if (await judgeSample(ledger, id, falseHit)) return { id, falseHit };
        throw gatewayError('not_found', `There is no sample "${id}". A sample goes when its entry does.`);
      },
    });
  };
}
