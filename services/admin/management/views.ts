import { z } from 'zod';
import { gatewayError } from '../../../packages/base/errors.ts';
import { cleanLabel } from '../../../packages/base/text.ts';
import type { Directory } from '../../../packages/cell-client/directory.ts';
import { writtenLimit } from '../../../packages/config/schema/limits.ts';
import type { KeyEntry, TenantEntry } from '../../../packages/contracts/directory.ts';
import { type KeySettings, ownerSchema, type TenantSettings } from '../../../packages/contracts/settings.ts';
import type { Written } from './bodies.ts';

/** An entry that has not been removed. */
export type Live<Entry extends TenantEntry | KeyEntry> = Entry & { settings: NonNullable<Entry['settings']> };

const entryFacts = { name: z.string(), owner: ownerSchema, version: z.int() };

/** What an answer holds beside the YAML's fields. */
export const tenantFactsSchema = z.object({ ...entryFacts, keyCount: z.int() });
export const keyFactsSchema = z.object({
  ...entryFacts,
  tenant: z.string(),
  status: z.enum(['active', 'expired', 'revoked']),
  graceUntil: z.iso.datetime().nullable().describe('Until when a secret from before a rotation works'),
});

export type KeyView = Written & z.infer<typeof keyFactsSchema>;

export function isLive<Entry extends TenantEntry | KeyEntry>(entry: Entry | undefined): entry is Live<Entry> {
  return Boolean(entry?.settings);
}

export function tenantNamed(directory: Directory, tenant: string): Live<TenantEntry> {
  const entry = directory.tenant(tenant);
  if (isLive(entry)) return entry;
  throw gatewayError('not_found', `There is no tenant "${cleanLabel(tenant)}".`);
}

export function keyNamed(directory: Directory, tenant: string, name: string): Live<KeyEntry> {
  tenantNamed(directory, tenant);
  const entry = directory.key(tenant, name);
  if (isLive(entry)) return entry;
  throw gatewayError('not_found', `The tenant "${tenant}" has no key "${cleanLabel(name)}".`);
}

export function liveKeys(directory: Directory, tenant?: string): Live<KeyEntry>[] {
  const keys = directory.list('key').filter(isLive);
  return tenant === undefined ? keys : keys.filter((key) => key.tenant === tenant);
}

export function writtenTenant({ typicalOutputTokens: typical, limits, policy, ...rest }: TenantSettings): Written {
  const reserve = typical === undefined ? 'worst-case' : { typical };
  return { ...rest, reserve, limits: limits.map(writtenLimit), ...policy };
}

export function writtenKey({ secrets: _secrets, expiresAt, limits, ...rest }: KeySettings): Written {
  const expiry = expiresAt !== undefined && { expiresAt: new Date(expiresAt).toISOString() };
  return { ...rest, ...expiry, limits: limits.map(writtenLimit) };
}

export function keyView({ name, tenant, owner, version, settings }: Live<KeyEntry>, now: number): KeyView {
  const status = settings.revoked ? 'revoked' : (settings.expiresAt ?? Infinity) <= now ? 'expired' : 'active';
  const graceEnd = Math.max(0, ...settings.secrets.map(({ expiresAt = 0 }) => expiresAt));
  const graceUntil = status === 'active' && graceEnd > now ? new Date(graceEnd).toISOString() : null;
  return { name, tenant, owner, version, status, graceUntil, ...writtenKey(settings) };
}

export function tenantView({ tenant: name, owner, version, settings }: Live<TenantEntry>, keyCount: number): Written {
  return { name, owner, version, keyCount, ...writtenTenant(settings) };
}

/** Up to `limit` items in the order of their names, from after the name `after`. */
export function pageOf<Item>(
  items: Item[],
  nameOf: (item: Item) => string,
  { limit, after = '' }: { limit: number; after?: string },
): { data: Item[]; next: string | null } {
  const rest = items.filter((item) => nameOf(item) > after).sort((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1));
  const data = rest.slice(0, limit);
  return { data, next: rest.length > limit ? nameOf(data.at(-1) as Item) : null };
}
