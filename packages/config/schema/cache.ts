import { z } from 'zod';
import { duration, numeric, text } from './values.ts';

/** The most that pgvector can index. */
export const MAX_DIMENSIONS = 4_000;

const semanticSchema = z.strictObject({
  /** An embeddings alias. */
  embedder: text,
  /** The lowest cosine similarity of a hit. */
  threshold: numeric(z.number().min(0.5).max(1)).default(0.92),
  /** `shadow` records would-be hits, and serves none. */
  mode: z.enum(['serve', 'shadow']).default('serve'),
  /** Sent to an embedder that can shorten its vectors. */
  dimensions: numeric(z.int().min(2).max(MAX_DIMENSIONS)).optional(),
  /** A longer message is matched exactly or not at all, since embedders drop the end of a long text. */
  maxCharacters: numeric(z.int().min(1).max(8_000)).default(1_000),
});

export const cacheSchema = z.strictObject({
  /** Required: it is the consent to store content for that long. */
  ttl: duration('1ms', '365d'),
  /** The bounds hold for the alias over all tenants, and the oldest entries go first. */
  maxEntries: numeric(z.int().min(1).max(10_000_000)).default(100_000),
  maxMegabytes: numeric(z.number().min(0.001).max(1_000_000)).default(512),
  /** How long a call waits for the store or the embedder before it counts as a miss. */
  wait: duration('1ms', '1m').prefault('2s'),
  semantic: semanticSchema.optional(),
});

export type CacheConfig = z.infer<typeof cacheSchema>;
export type SemanticConfig = z.infer<typeof semanticSchema>;
