// The bodies that write tenants and keys, and how they are merged into what exists.
import { z } from 'zod';
import { each } from '../../../packages/base/route-schemas.ts';
import { nameSchema } from '../../../packages/base/text.ts';
import { invalidField, type JsonFields, jsonFieldsSchema } from '../../../packages/base/validation.ts';
import { oneOrMore } from '../../../packages/config/schema/endpoints.ts';
import { keyFieldsSchema, tenantFieldsSchema } from '../../../packages/config/schema/tenants.ts';
import { flag, secret } from '../../../packages/config/schema/values.ts';
import { KEY_FACTS, TENANT_FACTS } from './views.ts';

/** The most secrets that a key's settings can hold. */
export const MAX_SECRETS = 10;

const MAX_KEYS_IN_BODY = 1_000;
const MAX_PATCH_DEPTH = 16;

export const keyBodySchema = keyFieldsSchema.extend({
  secret: oneOrMore(secret, MAX_SECRETS)
    .meta({ type: ['string', 'array'], description: 'One secret, or several. Without it, a new key is given one' })
    .optional(),
  revoked: flag.optional(),
});

/** A tenant's `keys`. Each is then checked as the key routes check it. In a patch, null revokes one. */
export const keysInBodySchema = z
  .record(nameSchema, jsonFieldsSchema.nullable())
  .refine((keys) => Object.keys(keys).length <= MAX_KEYS_IN_BODY, `must have at most ${MAX_KEYS_IN_BODY} keys`)
  .default({});

/** The body of a POST to a collection, which gives the new entry's name as `name` or `id`. */
export const namedBodySchema = z.preprocess(
  (fields: JsonFields) => ({ name: fields.name ?? fields.id, fields }),
  z.object({ name: nameSchema, fields: jsonFieldsSchema }),
);

const ignored = z.unknown().optional().describe('Ignored, so that an answer can be sent back');
const names = each(['name', 'id'], nameSchema.optional());
const documentedKey = keyBodySchema.extend({ ...each(Object.keys(KEY_FACTS), ignored), ...names });
const documentedTenant = tenantFieldsSchema.extend({
  ...each(Object.keys(TENANT_FACTS), ignored),
  ...names,
  keys: z.record(nameSchema, documentedKey.nullable()).optional(),
});

/**
 * The bodies as `/openapi.json` shows them. Fastify checks only that each is an object. `Tenants` and `Keys` apply
 * the fields' schemas after the merge, since a patch is valid or not only together with the settings that it changes.
 */
export const DOCUMENTED_BODIES = {
  tenant: documentedTenant,
  newTenant: documentedTenant.extend({ name: nameSchema }),
  key: documentedKey,
  newKey: documentedKey.extend({ name: nameSchema }),
};

export const patchSchema = jsonFieldsSchema.describe('A JSON Merge Patch of the fields that PUT takes');

/** Drops the name and the `facts` that an answer adds to the settings, so that an answer can be sent back. */
export function writableFields(body: JsonFields, name: string, facts: z.ZodRawShape): JsonFields {
  const renamed = Object.keys(names).find((field) => body[field] !== undefined && body[field] !== name);
  if (renamed !== undefined) throw invalidField(renamed, `must be "${name}", since nothing can be renamed`);
  const dropped = new Set(Object.keys({ ...names, ...facts }));
  return Object.fromEntries(Object.entries(body).filter(([field]) => !dropped.has(field)));
}

function isJsonObject(value: unknown): value is JsonFields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** JSON Merge Patch (RFC 7386): objects merge, null removes a field, and anything else replaces it. */
export function mergePatch(target: unknown, patch: JsonFields, depth = 1): JsonFields {
  if (depth > MAX_PATCH_DEPTH) throw invalidField('The body', `is nested more than ${MAX_PATCH_DEPTH} deep`);
  const fields = new Map(Object.entries(isJsonObject(target) ? target : {}));
  for (const [field, value] of Object.entries(patch)) {
    if (value === null) fields.delete(field);
    else fields.set(field, isJsonObject(value) ? mergePatch(fields.get(field), value, depth + 1) : value);
  }
  return Object.fromEntries(fields);
}
