import { z } from 'zod';
import { tagsSchema } from '../../../packages/base/text.ts';
import { CALL_STATUSES, type Call } from '../../../packages/contracts/calls.ts';
import {
  type BudgetRow,
  type LimitRow,
  MODES,
  RATES,
  SCOPES,
  UNITS,
  WINDOWS,
} from '../../../packages/contracts/limits.ts';
import { ratesSchema } from '../../../packages/contracts/usage.ts';

// `satisfies` ties each row to the type that the code answers with.

export const time = z.string().meta({ format: 'date-time' });
export const label = z.string().nullable();

/** The same schema for each of several fields. */
export function each<Name extends string, Schema>(names: readonly Name[], schema: Schema): Record<Name, Schema> {
  return Object.fromEntries(names.map((name) => [name, schema])) as Record<Name, Schema>;
}

export function list(row: z.ZodType): z.ZodObject {
  return z.object({ data: z.array(row) });
}

export function page(row: z.ZodType): z.ZodObject {
  return list(row).extend({ next: label.describe('Send it as `after` for the next page') });
}

export const limitRow = z.object({
  id: z.string(),
  scope: z.enum([...SCOPES, 'organisation']),
  subject: label,
  window: z.enum(WINDOWS).nullable(),
  rate: z.enum(RATES).nullable(),
  unit: z.enum(UNITS),
  ...each(['limit', 'spent', 'held'], z.number()),
  resetsAt: time.nullable(),
}) satisfies z.ZodType<LimitRow>;

export const budgetRow = limitRow.extend({
  state: z.enum(['open', 'warning', 'exhausted', 'suspended']),
  mode: z.enum(MODES),
  startsAt: time.nullable(),
}) satisfies z.ZodType<BudgetRow>;

export const callRow = z.object({
  ...each(['id', 'requestId', 'tenant', 'key'], z.string()),
  at: time,
  ...each(['user', 'session', 'run', 'model', 'provider', 'providerModel', 'providerRequestId', 'errorCode'], label),
  tags: tagsSchema,
  status: z.enum(CALL_STATUSES),
  ...each(['inputTokens', 'outputTokens', 'cacheReadTokens', 'cacheWriteTokens', 'reasoningTokens'], z.number()),
  rates: ratesSchema.nullable(),
  ...each(['costMicros', 'savedMicros', 'replayedTokens'], z.number()),
  ...each(['estimated', 'wouldRefuse', 'overrun'], z.boolean()),
  ...each(['requestDigest', 'limitId', 'step', 'reportedModel', 'serviceTierAsked', 'serviceTier'], label),
  latencyMs: z.number().nullable(),
}) satisfies z.ZodType<Call>;

export const errorBody = z.object({
  error: z.looseObject({
    ...each(['message', 'type', 'code'], z.string()),
    param: label.optional(),
    limit: limitRow.optional(),
  }),
});
