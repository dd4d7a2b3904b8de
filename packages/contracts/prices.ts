import { z } from 'zod';
import { labelSchema } from '../base/text.ts';

/** The loaded tables travel in one command, so that every replica changes from all of the old to all of the new. */
export const MAX_PACKED_PRICES = 240_000;

/** What the history of changes shows of an update. `sha256` is that of the packed tables. */
const pricesSummarySchema = z.strictObject({
  source: labelSchema,
  asOf: labelSchema,
  models: z.int().min(0),
  sha256: z.string().max(64),
});
export type PricesSummary = z.infer<typeof pricesSummarySchema>;

/** Every price table that the operator has loaded. A cell keeps them, and never looks inside. */
export const recordedPricesSchema = z.strictObject({
  summary: pricesSummarySchema,
  packed: z
    .string()
    .max(MAX_PACKED_PRICES)
    .regex(/^[A-Za-z0-9+/=]*$/),
});
export type RecordedPrices = z.infer<typeof recordedPricesSchema>;
