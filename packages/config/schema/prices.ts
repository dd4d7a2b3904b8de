import { z } from 'zod';
import { labelSchema } from '../../base/text.ts';
import { MAX_TOKENS, rateSchema } from '../../contracts/usage.ts';
import { numeric } from './values.ts';

const MAX_TIERS = 16;
const MAX_REGIONS = 16;
const MAX_FEES = 64;
const MAX_FEE_USD = 1_000;

const rate = numeric(rateSchema.refine((usd) => Number(usd.toFixed(9)) === usd, 'must have 9 decimals at most'));

/** Dollars per million tokens. */
const tokenRates = {
  input: rate,
  /** Only an embeddings model may leave it out. */
  output: rate.optional(),
  cacheRead: rate.optional(),
  cacheWrite: rate.optional(),
  cacheWrite1h: rate.optional(),
  audioInput: rate.optional(),
  audioCacheRead: rate.optional(),
  audioOutput: rate.optional(),
  imageOutput: rate.optional(),
};

/** Dollars for one unit. */
const fee = numeric(z.number().min(0).max(MAX_FEE_USD));

const multiplier = numeric(z.number().gt(0).max(1_000));

const tierSchema = z.union([multiplier, z.strictObject({ ...tokenRates, output: rate })], {
  error: 'must be a multiplier above 0, such as 0.5, or rates with an input and an output',
});

export const priceSchema = z.strictObject({
  ...tokenRates,
  /** Dollars per thousand searches. */
  webSearch: rate.optional(),
  fileSearch: rate.optional(),
  /** `webSearch` for one search. */
  perSearch: fee.optional(),
  cacheWrite12h: rate.optional(),
  /** For the images that the image generation tool reads. */
  imageInput: rate.optional(),
  /** For an image of that tool whose tokens are not reported, or have no rate. */
  perImage: fee.optional(),
  /** For each unit of any other thing, by the name that a call's `unpriced` gives it. */
  fees: z
    .record(labelSchema, fee)
    .refine((fees) => Object.keys(fees).length <= MAX_FEES, `must have at most ${MAX_FEES} fees`)
    .optional(),
  /** Multipliers of the token rates, by the region that a request names in `inference_geo`. */
  regions: z
    .record(z.string().regex(/^[a-z][a-z0-9_-]{0,31}$/, 'must be a region in lower case, such as us'), multiplier)
    .refine((regions) => Object.keys(regions).length <= MAX_REGIONS, `must have at most ${MAX_REGIONS} regions`)
    .optional(),
  /** The rates of the whole call, once its input is above that many tokens. */
  longContext: z
    .strictObject({ above: numeric(z.int().min(1).max(MAX_TOKENS)), ...tokenRates, output: rate })
    .optional(),
  tiers: z
    .record(
      z.string().regex(/^[a-z][a-z0-9_-]{0,31}$/, 'must be a service tier in lower case, such as flex'),
      tierSchema,
    )
    .refine((tiers) => Object.keys(tiers).length <= MAX_TIERS, `must have at most ${MAX_TIERS} tiers`)
    .optional(),
});

export type PriceConfig = z.infer<typeof priceSchema>;
