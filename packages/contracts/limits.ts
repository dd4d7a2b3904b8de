import { z } from 'zod';
import { labelSchema } from '../base/text.ts';

export const SCOPES = ['tenant', 'key', 'user', 'session', 'run', 'request'] as const;
export const WINDOWS = ['minute', 'hour', 'day', 'week', 'month', 'total'] as const;
export const RATES = ['second', 'minute', 'hour'] as const;
export const UNITS = ['micros', 'tokens', 'calls'] as const;
export const MODES = ['enforce', 'observe'] as const;
export const MAX_LIMITS = 1_000;

export type Scope = (typeof SCOPES)[number];
export type Window = (typeof WINDOWS)[number];
export type Rate = (typeof RATES)[number];
export type Unit = (typeof UNITS)[number];

/** A limit as the cells hold it: whole units, defaults filled in, `models` sorted. */
export const limitSchema = z
  .strictObject({
    id: labelSchema,
    scope: z.enum(SCOPES),
    subject: labelSchema.optional(),
    window: z.enum(WINDOWS).optional(),
    rate: z.enum(RATES).optional(),
    unit: z.enum(UNITS),
    amount: z.int().min(0),
    burst: z.int().min(0).optional(),
    models: z.array(labelSchema).optional(),
    provider: labelSchema.optional(),
    mode: z.enum(MODES).optional(),
    warnAt: z.number().gt(0).max(1).optional(),
    onShortfall: z.enum(['refuse', 'clamp']).optional(),
  })
  .refine((limit) => (limit.window === undefined) !== (limit.rate === undefined), 'needs a window or a rate');

export type Limit = z.infer<typeof limitSchema>;

/** One row of `/v1/limits`, and `error.limit` on a refusal. */
export interface LimitRow {
  id: string;
  scope: Scope | 'organisation';
  subject: string | null;
  window: Window | null;
  rate: Rate | null;
  unit: Unit;
  /** For a bucket, its size. */
  limit: number;
  spent: number;
  held: number;
  /** RFC 3339. For a bucket, when it will be full; null for a total. */
  resetsAt: string | null;
}

declare module '../base/errors.ts' {
  interface ErrorDetails {
    /** The limit that refused the call. */
    limit?: LimitRow;
    /** What the call may use, in the limit's unit. */
    needed?: number;
  }
}

export type BudgetState = 'open' | 'warning' | 'exhausted' | 'suspended';

/** A row as admins and alerts see it. */
export interface BudgetRow extends LimitRow {
  state: BudgetState;
  mode: (typeof MODES)[number];
  /** The start of the current window, in RFC 3339; null for a bucket or a total. */
  startsAt: string | null;
}
