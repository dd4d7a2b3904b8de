import { z } from 'zod';
import { type CallError, gatewayError } from '../../../packages/base/errors.ts';
import { cleanLabel, nameSchema } from '../../../packages/base/text.ts';
import { oneOrMore } from '../../../packages/config/schema/endpoints.ts';
import { keyFieldsSchema, tenantFieldsSchema } from '../../../packages/config/schema/tenants.ts';
import { duration, flag, instant, numeric, secret, tags, text } from '../../../packages/config/schema/values.ts';

/** A JSON object that has not been checked yet. */
export type Written = Record<string, unknown>;

/** What a key's settings can hold. */
export const MAX_SECRETS = 10;

const MAX_KEYS_IN_BODY = 1_000;
const MAX_PROBLEMS_SHOWN = 10;
const MAX_PATCH_DEPTH = 16;

const writtenSchema = z.record(z.string(), z.unknown(), { error: 'must be a JSON object' });

export const keyBodySchema = keyFieldsSchema.extend({
  secret: oneOrMore(secret, MAX_SECRETS).optional(),
  revoked: flag.optional(),
});

/** Its keys are read one by one, as the key routes read them. In a patch, null revokes one. */
export const keysInBodySchema = z
  .record(nameSchema, writtenSchema.nullable())
  .refine((keys) => Object.keys(keys).length <= MAX_KEYS_IN_BODY, `must have at most ${MAX_KEYS_IN_BODY} keys`)
  .default({});

export const tenantBodySchema = tenantFieldsSchema.extend({ keys: z.record(nameSchema, keyBodySchema).optional() });

export const rotationSchema = z.strictObject({
  secret: secret.optional(),
  grace: duration('0ms', '90d').prefault('0s').describe('How long the old secret still works, such as 24h'),
});

export const expirySchema = z.strictObject({ at: instant.optional() });

export const emptySchema = z.strictObject({});

export const adjustmentSchema = z.strictObject({
  tenant: nameSchema,
  at: instant,
  usd: numeric(
    z
      .number()
      .min(-1e9)
      .max(1e9)
      .refine((usd) => usd !== 0, 'must not be zero')
      .refine((usd) => Number(usd.toFixed(6)) === usd, 'must have at most 6 decimals'),
  ),
  reason: text,
  model: text.optional(),
  provider: text.optional(),
  providerModel: text.optional(),
  key: text.optional(),
  user: text.optional(),
  tags: tags.optional(),
});

export function pageQuerySchema(
  usual: number,
  most: number,
): z.ZodObject<{ limit: z.ZodType<number, unknown>; after: z.ZodOptional<z.ZodString> }, z.core.$strict> {
  return z.strictObject({ limit: numeric(z.int().min(1).max(most)).default(usual), after: nameSchema.optional() });
}

export const listQuerySchema = pageQuerySchema(1_000, 1_000);

export function invalidField(param: string, cause: string): CallError {
  return gatewayError('invalid_request', `${param}: ${cause}.`, { param });
}

function problemOf(issue: z.core.$ZodIssue, place: string[]): [param: string, cause: string] {
  const path = [...place, ...issue.path, ...(issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [])];
  const param = cleanLabel(z.core.toDotPath(path));
  if (issue.code === 'unrecognized_keys') return [param, 'is not a known field'];
  if (issue.code === 'invalid_key') return [param, `the name ${issue.issues[0]?.message}`];
  const isMissing = issue.input === undefined && (issue.code === 'invalid_type' || issue.code === 'invalid_union');
  return [param || 'The body', isMissing ? 'is required' : issue.message];
}

/** Names each field at fault, and quotes no value. `place` is where the value stands in its request. */
export function read<Value>(schema: z.ZodType<Value>, value: unknown, ...place: string[]): Value {
  const parsed = schema.safeParse(value, { reportInput: true });
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.slice(0, MAX_PROBLEMS_SHOWN).map((issue) => problemOf(issue, place));
  const message = problems.map(([param, cause]) => `${param}: ${cause}`).join('; ');
  throw gatewayError('invalid_request', `${message}.`, { param: problems[0]?.[0] });
}

/** No body at all counts as an empty object. */
export function writtenBody(body: unknown): Written {
  return read(writtenSchema, body ?? {});
}

/** The name in the body of a POST to a collection. */
export function nameIn({ name, id }: Written): string {
  return read(nameSchema, name ?? id, 'name');
}

/** Drops what a GET adds to the YAML's shape, so that its answer can be sent back. */
export function fieldsOf(body: Written, name: string, added: string[]): Written {
  const other = ['name', 'id'].find((field) => body[field] !== undefined && body[field] !== name);
  if (other !== undefined) throw invalidField(other, `must be "${name}", since nothing can be renamed`);
  const dropped = new Set(['name', 'id', ...added]);
  return Object.fromEntries(Object.entries(body).filter(([field]) => !dropped.has(field)));
}

function isWritten(value: unknown): value is Written {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** JSON Merge Patch (RFC 7386): objects merge, null removes a field, and anything else replaces it. */
export function patched(target: unknown, patch: Written, depth = 1): Written {
  if (depth > MAX_PATCH_DEPTH) throw invalidField('The body', `is nested more than ${MAX_PATCH_DEPTH} deep`);
  const fields = new Map(Object.entries(isWritten(target) ? target : {}));
  for (const [field, value] of Object.entries(patch)) {
    if (value === null) fields.delete(field);
    else fields.set(field, isWritten(value) ? patched(fields.get(field), value, depth + 1) : value);
  }
  return Object.fromEntries(fields);
}
