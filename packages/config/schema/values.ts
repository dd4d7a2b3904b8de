import { z } from 'zod';
import { labelSchema, MAX_TAGS } from '../../base/text.ts';

const DECIMAL = /^\s*-?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?\s*$/i;

/** A number, quoted or not: `${NAME}` always gives text. */
export function numeric<Schema extends z.ZodType<number>>(schema: Schema): z.ZodType<number, unknown> {
  return z.preprocess((value) => (typeof value === 'string' && DECIMAL.test(value) ? Number(value) : value), schema);
}

export const flag = z.preprocess((value) => (value === 'true' ? true : value === 'false' ? false : value), z.boolean());

/** Text, which YAML may have read as a number. */
export const text = z.preprocess((value) => (typeof value === 'number' ? String(value) : value), labelSchema.min(1));

export const tags = z
  .record(
    labelSchema.min(1),
    z.preprocess((value) => (typeof value === 'boolean' ? String(value) : value), text),
  )
  .refine((value) => Object.keys(value).length <= MAX_TAGS, `must have at most ${MAX_TAGS} tags`);

export const httpUrl = z.url({ protocol: /^https?$/, error: 'must be an http or https URL' });

const UNIT_MS: Record<string, number> = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/;
const DURATION_HINT = 'must be a duration with a unit, such as 500ms, 30s, 10m, 2h or 7d';

function toMs(written: string): number {
  const [, amount, unit = ''] = DURATION.exec(written) ?? [];
  return Math.round(Number(amount) * (UNIT_MS[unit] ?? Number.NaN));
}

/** A duration between two bounds, read as milliseconds. */
export function duration(least: string, most: string): z.ZodType<number, string> {
  return z
    .string({ error: DURATION_HINT })
    .regex(DURATION, DURATION_HINT)
    .transform(toMs)
    .refine((ms) => ms >= toMs(least) && ms <= toMs(most), `must be from ${least} to ${most}`);
}

/** An RFC 3339 time or a bare date in UTC, read as milliseconds. */
export const instant = z
  .union([z.iso.datetime({ offset: true }), z.iso.date()], {
    error: 'must be a date (2030-01-31) or an RFC 3339 time (2030-01-31T09:00:00Z)',
  })
  .transform((written) => Date.parse(written))
  .refine((ms) => ms >= 0, 'must not be before 1970');

function isTimeZone(name: string): boolean {
  try {
    return name === 'UTC' || new Intl.DateTimeFormat('en', { timeZone: name }) !== undefined;
  } catch {
    return false;
  }
}

export const timeZone = z.string().refine(isTimeZone, 'must be an IANA time zone, such as Europe/Berlin');

/** A credential that travels in a header. */
export const secret = z
  .string()
  .regex(/^[\x21-\x7e]{1,4096}$/, 'must be printable ASCII without spaces, and not empty');
