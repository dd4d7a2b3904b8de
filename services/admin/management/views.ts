// Tenants and keys as the admin API shows them: their settings in the configuration file's form, and some facts.
import { z } from 'zod';
import { gatewayError } from '../../../packages/base/errors.ts';
import { timestamp } from '../../../packages/base/route-schemas.ts';
import { cleanLabel } from '../../../packages/base/text.ts';
import type { Directory } from '../../../packages/cell-client/directory.ts';
import { writtenLimit, writtenLimitSchema } from '../../../packages/config/schema/limits.ts';
import { policySchema } from '../../../packages/config/schema/policy.ts';
import { tenantFieldsSchema } from '../../../packages/config/schema/tenants.ts';
import { COMMAND_VERSION } from '../../../packages/contracts/commands.ts';
import type { KeyEntry, TenantEntry } from '../../../packages/contracts/directory.ts';
import {
  type KeySettings,
  keySettingsSchemaOf,
  ownerSchema,
  type TenantSettings,
  tenantSettingsSchemaOf,
} from '../../../packages/contracts/settings.ts';
import { isLive, type Live, requireTenant } from '../../../packages/features/admin-api.ts';

const ENTRY_FACTS = { name: z.string(), owner: ownerSchema, version: z.int() };

/** Facts are the fields of an answer that cannot be written. */
export const TENANT_FACTS = { ...ENTRY_FACTS, keyCount: z.int() };
export const KEY_FACTS = {
  ...ENTRY_FACTS,
  tenant: z.string(),
  status: z.enum(['active', 'expired', 'revoked']),
  graceUntil: timestamp.nullable().describe('Until when a secret from before a rotation works'),
};

const limits = z.array(writtenLimitSchema);
const maxWait = z.string().optional().describe('A duration, such as 30s');

export const tenantViewSchema = z.object({
  ...TENANT_FACTS,
  ...tenantSettingsSchemaOf(COMMAND_VERSION).omit({
    typicalOutputTokens: true,
    isRolling: true,
    maxWaitMs: true,
    refusesUnpriced: true,
    policy: true,
  }).shape,
  reserve: tenantFieldsSchema.shape.reserve,
  maxWait,
  onUnpriced: tenantFieldsSchema.shape.onUnpriced,
  limits,
  ...policySchema.shape,
});

export const keyViewSchema = z.object({
  ...KEY_FACTS,
  ...keySettingsSchemaOf(COMMAND_VERSION).omit({ secrets: true, maxWaitMs: true }).shape,
  maxWait,
  expiresAt: timestamp.optional(),
  limits,
});

/** A key in the answer to a write. Only the answer that creates the key has `secret`. */
export const writtenKeyViewSchema = keyViewSchema.extend({
  secret: z
    .union([z.string(), z.array(z.string()).min(2)])
    .optional()
    .describe("A new key's secret, which is never shown again. It is a list only if the request gave several"),
});

type TenantView = z.output<typeof tenantViewSchema>;
export type KeyView = z.output<typeof keyViewSchema>;
type WrittenTenant = Omit<TenantView, keyof typeof TENANT_FACTS>;
type WrittenKey = Omit<KeyView, keyof typeof KEY_FACTS>;

export function requireKey(directory: Directory, tenant: string, name: string): Live<KeyEntry> {
  requireTenant(directory, tenant);
  const entry = directory.key(tenant, name);
  if (isLive(entry)) return entry;
  throw gatewayError('not_found', `The tenant "${tenant}" has no key "${cleanLabel(name)}".`);
}

export function liveKeys(directory: Directory, tenant?: string): Live<KeyEntry>[] {
  const keys = directory.list('key').filter(isLive);
  return tenant === undefined ? keys : keys.filter((key) => key.tenant === tenant);
}

function writtenWait(ms: number | undefined): { maxWait?: string } {
  return ms === undefined ? {} : { maxWait: ms % 1_000 === 0 ? `${ms / 1_000}s` : `${ms}ms` };
}

export function writtenTenant({
  typicalOutputTokens: typical,
  isRolling,
  maxWaitMs,
  refusesUnpriced,
  limits,
  policy,
  ...rest
}: TenantSettings): WrittenTenant {
  const reserve = typical !== undefined ? { typical } : isRolling ? 'rolling' : 'worst-case';
  const unpriced = refusesUnpriced && ({ onUnpriced: 'refuse' } as const);
  return { ...rest, reserve, ...writtenWait(maxWaitMs), ...unpriced, limits: limits.map(writtenLimit), ...policy };
}

export function writtenKey({ secrets: _secrets, expiresAt, maxWaitMs, limits, ...rest }: KeySettings): WrittenKey {
  const expiry = expiresAt !== undefined && { expiresAt: new Date(expiresAt).toISOString() };
  return { ...rest, ...expiry, ...writtenWait(maxWaitMs), limits: limits.map(writtenLimit) };
}

export function keyView({ name, tenant, owner, version, settings }: Live<KeyEntry>, now: number): KeyView {
  const status = settings.revoked ? 'revoked' : (settings.expiresAt ?? Infinity) <= now ? 'expired' : 'active';
  const graceEnd = Math.max(0, ...settings.secrets.map(({ expiresAt = 0 }) => expiresAt));
  const graceUntil = status === 'active' && graceEnd > now ? new Date(graceEnd).toISOString() : null;
  return { name, tenant, owner, version, status, graceUntil, ...writtenKey(settings) };
}

export function tenantView(
  { tenant: name, owner, version, settings }: Live<TenantEntry>,
  keyCount: number,
): TenantView {
  return { name, owner, version, keyCount, ...writtenTenant(settings) };
}
