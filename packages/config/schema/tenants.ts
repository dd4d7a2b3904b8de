import { z } from 'zod';
import { nameSchema } from '../../base/text.ts';
import { MODES } from '../../contracts/limits.ts';
import { type KeySettings, PRIORITIES, type TenantSettings } from '../../contracts/settings.ts';
import { MAX_TOKENS } from '../../contracts/usage.ts';
import { limitListSchema } from './limits.ts';
import { policySchema } from './policy.ts';
import { duration, flag, instant, numeric, secret, tags, text, timeZone } from './values.ts';

const outputTokens = numeric(z.int().min(1).max(MAX_TOKENS));

const maxWait = duration('0s', '10m');

/** A key, apart from its secret. */
export const keyFieldsSchema = z.strictObject({
  models: z.array(text).max(1_000).optional(),
  tools: z.array(text).max(1_000).default([]),
  regions: z.array(text).max(100).optional(),
  maxOutputTokens: outputTokens.optional(),
  expiresAt: instant.optional(),
  tags: tags.default({}),
  limits: limitListSchema('key'),
  user: text.optional(),
  priority: z.enum(PRIORITIES).optional(),
  maxWait: maxWait.optional(),
});

export const keySchema = keyFieldsSchema.extend({
  /** A key without a secret serves only intakes. */
  secret: z.preprocess((value) => (Array.isArray(value) ? value : [value]), z.array(secret).min(1).max(10)).default([]),
});

/** A tenant, apart from its keys. */
export const tenantFieldsSchema = z.strictObject({
  mode: z.enum(MODES).default('enforce'),
  onLogDown: z.enum(['refuse', 'allow']).optional(),
  reserve: z
    .union([z.literal('worst-case'), z.strictObject({ typical: outputTokens }), z.literal('rolling')], {
      error: 'must be worst-case, rolling or { typical: TOKENS }',
    })
    .default('worst-case'),
  maxWait: maxWait.optional(),
  onUnpriced: z.enum(['allow', 'refuse']).optional(),
  timezone: timeZone.default('UTC'),
  suspended: flag.default(false),
  tags: tags.default({}),
  limits: limitListSchema('tenant'),
  ...policySchema.shape,
});

export const tenantSchema = tenantFieldsSchema.extend({ keys: z.record(nameSchema, keySchema).default({}) });

export type KeyFields = z.infer<typeof keyFieldsSchema>;
export type TenantFields = z.infer<typeof tenantFieldsSchema>;
export type TenantConfig = z.infer<typeof tenantSchema>;

export function tenantSettingsOf(tenant: TenantFields): TenantSettings {
  const { redaction, guardrail, retention } = tenant;
  const policy = { ...(redaction && { redaction }), ...(guardrail && { guardrail }), ...(retention && { retention }) };
  return {
    mode: tenant.mode,
    onLogDown: tenant.onLogDown ?? (tenant.mode === 'observe' ? 'allow' : 'refuse'),
    ...(typeof tenant.reserve === 'object' && { typicalOutputTokens: tenant.reserve.typical }),
    timezone: tenant.timezone,
    suspended: tenant.suspended,
    tags: tenant.tags,
    limits: tenant.limits,
    ...(Object.keys(policy).length > 0 && { policy }),
    // A default is left out, so that a cluster on rules 1 takes the settings of a file that uses none of these.
    ...(tenant.reserve === 'rolling' && { isRolling: true }),
    ...(Boolean(tenant.maxWait) && { maxWaitMs: tenant.maxWait }),
    ...(tenant.onUnpriced === 'refuse' && { refusesUnpriced: true }),
  };
}

export function keySettingsOf(key: KeyFields, secrets: KeySettings['secrets']): KeySettings {
  const { models, tools, regions, maxOutputTokens, expiresAt, limits, user, priority, maxWait } = key;
  return {
    secrets,
    expiresAt,
    revoked: false,
    models,
    tools,
    regions,
    maxOutputTokens,
    tags: key.tags,
    limits,
    ...(user !== undefined && { user }),
    ...(priority !== undefined && { priority }),
    ...(maxWait !== undefined && { maxWaitMs: maxWait }),
  };
}
