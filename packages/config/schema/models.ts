import { z } from 'zod';
import { MAX_TOKENS } from '../../contracts/usage.ts';
import { MAX_TOKENS_PER_SECOND, TOKENIZERS } from '../../profiles/fields/sizes.ts';
import { cacheSchema } from './cache.ts';
import { adviserSchema, cascadeSchema } from './cascades.ts';
import { priceSchema } from './prices.ts';
import { maxModelCallsSchema } from './routing.ts';
import { targetWireFields } from './target-wire.ts';
import { flag, instant, numeric, text } from './values.ts';

export const MAX_WEIGHT = 1_000_000;

export const targetSchema = z.strictObject({
  provider: text,
  model: text,
  price: priceSchema.optional(),
  maxOutputTokens: numeric(z.int().min(1).max(MAX_TOKENS)).optional(),
  /** The fastest that it produces output, for each choice. */
  tokensPerSecond: numeric(z.number().min(1).max(MAX_TOKENS_PER_SECOND)).optional(),
  /** With false, the provider's connection closes as soon as the caller leaves, even if the usage is near. */
  readOn: flag.optional(),
  /** How a prompt is counted when the cheap bound does not fit. */
  tokenizer: z.enum(TOKENIZERS).optional(),
  /** Its share of traffic among the targets that have one. With 0, only a pinned request reaches it. */
  weight: numeric(z.number().min(0).max(MAX_WEIGHT)).optional(),
  retiresAt: instant.optional(),
  /** Input and output together. */
  contextTokens: numeric(z.int().min(1).max(MAX_TOKENS)).optional(),
  /** Whatever is not named is supported. */
  supports: z.strictObject({ images: flag, documents: flag, tools: flag }).partial().optional(),
  /** Writes a cascade's drafts. */
  cheap: flag.optional(),
  ...targetWireFields,
});

export const aliasSchema = z.strictObject({
  alsoMatches: z.array(text).max(100).default([]),
  retries: numeric(z.int().min(0).max(2, 'must be at most 2: a target gets three attempts at most')).default(0),
  targets: z.array(targetSchema).min(1).max(16),
  cache: cacheSchema.optional(),
  cascade: cascadeSchema.optional(),
  classifier: adviserSchema.optional(),
  maxModelCalls: maxModelCallsSchema.optional(),
});

export type TargetConfig = z.infer<typeof targetSchema>;
export type AliasConfig = z.infer<typeof aliasSchema>;
