import { z } from 'zod';
import { MAX_LABEL_LENGTH } from '../../base/text.ts';
import {
  type Limit,
  MAX_LIMITS,
  MODES,
  RATES,
  SCOPE_TRAITS,
  SCOPES,
  type Unit,
  WINDOWS,
} from '../../contracts/limits.ts';
import { numeric, text } from './values.ts';

const WRITTEN_UNITS = ['usd', 'tokens', 'calls'] as const;
const SCOPES_WITH_SUBJECTS = SCOPES.filter((scope) => SCOPE_TRAITS[scope].label !== undefined);
const MICROS_PER_DOLLAR = 1_000_000;

const count = numeric(z.int().min(0).max(1e15));
const dollars = numeric(
  z
    .number()
    .min(0)
    .max(1e9)
    .refine((usd) => Number(usd.toFixed(6)) === usd, 'must be a whole number of micro-dollars (6 decimals at most)'),
);

export const writtenLimitSchema = z.strictObject({
  id: text.optional(),
  scope: z.enum(SCOPES).optional(),
  subject: text.optional(),
  window: z.enum(WINDOWS).optional(),
  rate: z.enum(RATES).optional(),
  usd: dollars.optional(),
  tokens: count.optional(),
  calls: count.optional(),
  burst: numeric(z.number().min(0).max(1e15)).optional(),
  models: z.array(text).min(1).max(100).optional(),
  provider: text.optional(),
  mode: z.enum(MODES).optional(),
  warnAt: numeric(z.number().gt(0).max(1)).optional(),
  onShortfall: z.enum(['refuse', 'clamp']).optional(),
});

export type WrittenLimit = z.infer<typeof writtenLimitSchema>;

/** Whose list a limit stands in. */
export type LimitHolder = 'tenant' | 'key' | 'organisation';

function mistakeIn(limit: WrittenLimit, holder: LimitHolder): string | undefined {
  const scope = limit.scope ?? 'tenant';
  if (WRITTEN_UNITS.filter((unit) => limit[unit] !== undefined).length !== 1) {
    return 'needs exactly one of usd, tokens and calls';
  }
  if (limit.window !== undefined && limit.rate !== undefined) return 'takes a window or a rate, not both';
  if (limit.window === undefined && limit.rate === undefined && scope !== 'request') return 'needs a window or a rate';
  if (limit.burst !== undefined && limit.rate === undefined) return 'has a burst, which goes with a rate';
  if (limit.burst !== undefined && limit.usd === undefined && !Number.isInteger(limit.burst)) {
    return 'has a burst that is not a whole number';
  }
  if (limit.subject !== undefined && !SCOPES_WITH_SUBJECTS.includes(scope)) {
    return `has a subject, which needs the scope ${SCOPES_WITH_SUBJECTS.slice(0, -1).join(', ')} or ${SCOPES_WITH_SUBJECTS.at(-1)}`;
  }
  if (holder === 'organisation' && scope !== 'tenant') return 'counts all tenants together, so it takes no scope';
  return undefined;
}

/** A name from what the limit counts, so that it stays the same when the amount or the order changes. */
function defaultId(limit: WrittenLimit, holder: LimitHolder, unit: string): string {
  const scope = limit.scope === undefined || limit.scope === 'tenant' ? holder : limit.scope;
  const period = limit.rate === undefined ? (limit.window ?? 'total') : `per-${limit.rate}`;
  const parts = [holder === 'key' ? 'own' : undefined, scope, limit.subject, period, unit, limit.provider];
  const named = [...parts, ...(limit.models ?? []).toSorted()].filter((part) => part !== undefined);
  return named.join('-').slice(0, MAX_LABEL_LENGTH - 8);
}

function normalise(written: WrittenLimit, holder: LimitHolder): Limit {
  const { id, scope = 'tenant', usd, tokens, calls, burst, models, window, ...rest } = written;
  const writtenUnit = usd !== undefined ? 'usd' : tokens !== undefined ? 'tokens' : 'calls';
  const unit: Unit = writtenUnit === 'usd' ? 'micros' : writtenUnit;
  const whole = (amount: number): number => Math.round(amount * (unit === 'micros' ? MICROS_PER_DOLLAR : 1));
  return {
    id: id ?? defaultId(written, holder, writtenUnit),
    scope: holder === 'key' && scope === 'tenant' ? 'key' : scope,
    ...(rest.rate === undefined && { window: window ?? 'total' }),
    unit,
    amount: whole(usd ?? tokens ?? calls ?? 0),
    ...(burst !== undefined && { burst: whole(burst) }),
    ...(models !== undefined && { models: [...new Set(models)].sort() }),
    ...rest,
  };
}

function normaliseAll(list: WrittenLimit[], holder: LimitHolder, context: z.RefinementCtx): Limit[] {
  const ids = new Set<string>();
  const buckets = new Set<string>();
  return list.map((written, index) => {
    const complain = (message: string): void => context.addIssue({ code: 'custom', message, path: [index] });
    const limit = normalise(written, holder);
    const mistake = mistakeIn(written, holder);
    if (mistake !== undefined) complain(mistake);
    if (ids.has(limit.id)) {
      if (written.id === undefined) limit.id = `${limit.id}-${index + 1}`;
      else complain(`repeats the id "${limit.id}"`);
    }
    ids.add(limit.id);
    const bucket = JSON.stringify([limit.scope, limit.subject, limit.rate, limit.unit, limit.models, limit.provider]);
    if (limit.rate !== undefined && buckets.has(bucket)) complain('gives a second rate to the same bucket');
    buckets.add(bucket);
    return limit;
  });
}

/** A list of limits as people write it, read as the cells hold it. */
export function limitListSchema(holder: LimitHolder): z.ZodType<Limit[], unknown> {
  return z
    .array(writtenLimitSchema)
    .max(MAX_LIMITS)
    .transform((list, context) => normaliseAll(list, holder, context))
    .prefault([]);
}

/** The reverse, for the admin API's bodies. */
export function writtenLimit({ unit, amount, burst, ...rest }: Limit): WrittenLimit {
  const divisor = unit === 'micros' ? MICROS_PER_DOLLAR : 1;
  return {
    ...rest,
    [unit === 'micros' ? 'usd' : unit]: amount / divisor,
    ...(burst !== undefined && { burst: burst / divisor }),
  };
}
