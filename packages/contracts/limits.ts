import { z } from 'zod';
import { labelSchema } from '../base/text.ts';

const DAY_MS = 86_400_000;

interface ScopeTraits<Label> {
  /** The first version of commands that has this scope. */
  commandVersion: number;
  /** The label of a call that names its subject. A limit of such a scope may be for one subject alone. */
  label?: Label;
  /** Calls that name no subject share one counter, or have one for each request. */
  unnamed: 'shared' | 'per-request';
  /** Its subjects are chosen by callers, so that one subject's limit stands in the way of nobody else. */
  isPersonal: boolean;
  /** A total is forgotten after this long without a call. */
  idleTotalMs?: number;
}

/** Whose use a limit can count. The schemas and the cells follow this table, whose order and released rows are fixed. */
const SCOPE_TABLE = {
  tenant: { commandVersion: 1, unnamed: 'shared', isPersonal: false },
  key: { commandVersion: 1, label: 'key', unnamed: 'shared', isPersonal: false },
  user: { commandVersion: 1, label: 'user', unnamed: 'shared', isPersonal: true },
  session: { commandVersion: 1, label: 'session', unnamed: 'shared', isPersonal: true, idleTotalMs: 7 * DAY_MS },
  run: { commandVersion: 1, label: 'run', unnamed: 'per-request', isPersonal: true, idleTotalMs: DAY_MS },
  request: { commandVersion: 1, unnamed: 'per-request', isPersonal: false },
} as const satisfies Record<string, ScopeTraits<string>>;

export type Scope = keyof typeof SCOPE_TABLE;
export type SubjectLabel = Extract<(typeof SCOPE_TABLE)[Scope], { label: string }>['label'];

export const SCOPE_TRAITS: Record<Scope, ScopeTraits<SubjectLabel>> = SCOPE_TABLE;
export const SCOPES = Object.keys(SCOPE_TABLE) as [Scope, ...Scope[]];

/** The scopes that commands of this version may hold. */
export function scopesOf(commandVersion: number): Scope[] {
  return SCOPES.filter((scope) => SCOPE_TRAITS[scope].commandVersion <= commandVersion);
}

export const WINDOWS = ['minute', 'hour', 'day', 'week', 'month', 'total'] as const;
export const RATES = ['second', 'minute', 'hour'] as const;
export const UNITS = ['micros', 'tokens', 'calls'] as const;
export const MODES = ['enforce', 'observe'] as const;
export const MAX_LIMITS = 1_000;

export type Window = (typeof WINDOWS)[number];
export type Rate = (typeof RATES)[number];
export type Unit = (typeof UNITS)[number];

/** A limit as the cells hold it: whole units, defaults filled in, `models` sorted. */
export const limitSchemaOf = (commandVersion: number) =>
  z
    .strictObject({
      id: labelSchema,
      scope: z.enum(scopesOf(commandVersion)),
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

export type Limit = z.infer<ReturnType<typeof limitSchemaOf>>;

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
