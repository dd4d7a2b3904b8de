import { z } from 'zod';
import { nameSchema } from '../../../packages/base/text.ts';
import { flag, numeric, text } from '../../../packages/config/schema/values.ts';
import type { Operations } from './operation.ts';

const MAX_SAMPLES_DRAWN = 200;

export const filterSchema = z.strictObject({ tenant: nameSchema.optional(), model: text.optional() });

export const purgeSchema = filterSchema.extend({
  entry: z
    .string()
    .regex(/^[0-9a-f]{64}$/, "must be the value of an answer's x-tollgate-cache-entry header")
    .optional(),
});

export const samplingSchema = filterSchema.extend({
  limit: numeric(z.int().min(1).max(MAX_SAMPLES_DRAWN)).default(20),
});

export const verdictSchema = z.strictObject({ falseHit: flag });

const report = z.object({
  unreviewed: z.int(),
  reviewed: z.int(),
  falseHits: z.int(),
  falseHitRate: z.object({ estimate: z.number(), low: z.number(), high: z.number() }).nullable(),
});

const semantic = report.extend({
  embedder: z.string(),
  mode: z.enum(['serve', 'shadow']),
  threshold: z.number(),
  state: z.enum(['untested', 'on', 'rejected', 'unavailable']),
  cause: z.string().nullable(),
  testedAt: z.string().nullable(),
});

const status = z.object({
  model: z.string(),
  ttlMs: z.int().nullable(),
  entries: z.int(),
  bytes: z.int(),
  semantic: semantic.nullable(),
});

const sample = z.object({
  id: z.string(),
  at: z.string(),
  tenant: z.string(),
  model: z.string(),
  entry: z.string(),
  similarity: z.number(),
  served: z.boolean(),
  question: z.string(),
  storedQuestion: z.string(),
  storedAnswer: z.string(),
});

export const CACHE_OPERATIONS: Operations = {
  'GET /admin/cache': {
    summary: "Show each alias's cache, and its embedder's state",
    query: filterSchema,
    answer: z.object({ data: z.array(status) }),
  },
  'DELETE /admin/cache': {
    summary: 'Purge the entries that match every filter given, on every replica',
    query: purgeSchema,
    answer: z.object({ purged: z.int() }),
  },
  'GET /admin/cache/review': {
    summary: 'Give the false-hit rate among reviewed semantic hits',
    query: filterSchema,
    answer: report,
  },
  'GET /admin/cache/samples': {
    summary: 'Draw semantic hits that have no verdict yet; not for readers',
    query: samplingSchema,
    answer: z.object({ data: z.array(sample) }),
  },
  'PUT /admin/cache/samples/:sample': {
    summary: 'Say whether a semantic hit was false',
    body: verdictSchema,
    answer: z.object({ id: z.string(), falseHit: z.boolean() }),
  },
};
