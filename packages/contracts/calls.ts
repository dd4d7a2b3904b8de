import { z } from 'zod';
import { labelSchema, type Tags, tagsSchema } from '../base/text.ts';
import { type Rates, ratesSchema, type Usage, usageSchema } from './usage.ts';

/** Who asked for what. An absent field was not named. */
export const callLabelsSchema = z.strictObject({
  requestId: labelSchema,
  tenant: labelSchema,
  key: labelSchema,
  user: labelSchema.optional(),
  session: labelSchema.optional(),
  run: labelSchema.optional(),
  tags: tagsSchema.optional(),
  /** The alias. */
  model: labelSchema.optional(),
  provider: labelSchema.optional(),
  providerModel: labelSchema.optional(),
  /** Why a request made this call, where it makes several: `escalation`, `embedding` and so on. */
  step: labelSchema.optional(),
  serviceTierAsked: labelSchema.optional(),
});
export type CallLabels = z.infer<typeof callLabelsSchema>;

export const CALL_STATUSES = ['ok', 'failed', 'aborted', 'unconfirmed', 'refused', 'cached'] as const;
export type CallStatus = (typeof CALL_STATUSES)[number];

/** How an attempt ended, apart from its price. */
export const endingSchema = z.strictObject({
  status: z.enum(CALL_STATUSES),
  errorCode: labelSchema.optional(),
  providerRequestId: labelSchema.optional(),
  /** The id under which the provider stored the answer, which a later request may continue from. */
  responseId: labelSchema.optional(),
  /** The model version that the vendor says it ran. */
  reportedModel: labelSchema.optional(),
  serviceTier: labelSchema.optional(),
  latencyMs: z.int().min(0).optional(),
  /** `KEY_ID:HMAC`. */
  requestDigest: labelSchema.optional(),
  /** What a cache hit would have cost, and the tokens that it replayed. */
  savedMicros: z.int().min(0).optional(),
  replayedTokens: z.int().min(0).optional(),
});
export type Ending = z.infer<typeof endingSchema>;

/** What was used. `estimated` usage is charged at most the hold. */
export const meterSchema = z.strictObject({ usage: usageSchema, rates: ratesSchema, estimated: z.boolean() });
export type MeteredUsage = z.infer<typeof meterSchema>;

/** What an attempt was charged. Only billed attempts have one. */
export interface Charge {
  usage: Usage;
  rates: Rates;
  costMicros: number;
  estimated: boolean;
  /** It cost more than its hold. */
  overrun?: true;
}

/** A finished attempt as events carry it: one ledger row. */
export interface EndedCall {
  id: string;
  /** Admission, in milliseconds. */
  at: number;
  labels: CallLabels;
  ending: Ending;
  charge?: Charge;
  /** The limit that refused it, or would have. */
  limitId?: string;
  wouldRefuse?: true;
}

/** One row of `/admin/calls`. */
export interface Call {
  id: string;
  requestId: string;
  at: string;
  tenant: string;
  key: string;
  user: string | null;
  session: string | null;
  run: string | null;
  tags: Tags;
  model: string | null;
  provider: string | null;
  providerModel: string | null;
  providerRequestId: string | null;
  status: CallStatus;
  errorCode: string | null;
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  reasoningTokens: number;
  rates: Rates | null;
  costMicros: number;
  estimated: boolean;
  wouldRefuse: boolean;
  requestDigest: string | null;
  overrun: boolean;
  limitId: string | null;
  step: string | null;
  reportedModel: string | null;
  serviceTierAsked: string | null;
  serviceTier: string | null;
  latencyMs: number | null;
  savedMicros: number;
  replayedTokens: number;
}
