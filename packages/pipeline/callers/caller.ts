import { type CallError, gatewayError } from '../../base/errors.ts';
import type { Cells } from '../../cell-client/cells.ts';
import { acceptsProof, PROOF_LENGTH } from '../../cells/access.ts';
import { INTAKE_PROOF } from '../../contracts/commands.ts';
import type { KeyEntry } from '../../contracts/directory.ts';
import type { KeySettings, TenantSettings } from '../../contracts/settings.ts';

export interface Caller {
  tenant: string;
  key: string;
  /** Lets the tenant's cell check the key again. */
  proof: string;
  tenantSettings: TenantSettings;
  keySettings: Omit<KeySettings, 'secrets' | 'revoked' | 'expiresAt'>;
  /** Vouched for by a token, so that the request cannot name another. */
  user?: string;
}

/** The settings of a token's caller, where its issuer names no key. */
export const NO_KEY: Caller['keySettings'] = { tools: [], tags: {}, limits: [] };

function callerOf({ directory, clock }: Cells, entry: KeyEntry | undefined, proof: string): Caller | undefined {
  const tenantSettings = entry && directory.tenant(entry.tenant)?.settings;
  if (!entry?.settings || !tenantSettings || !acceptsProof(entry.settings, proof, clock())) return undefined;
  return { tenant: entry.tenant, key: entry.name, proof, tenantSettings, keySettings: entry.settings };
}

export function whyRefused(entry: KeyEntry | undefined): CallError {
  if (!entry?.settings) return gatewayError('invalid_api_key', 'The API key is not known to this gateway.');
  const cause = entry.settings.revoked ? 'has been revoked' : 'has expired';
  return gatewayError('invalid_api_key', `The API key "${entry.name}" ${cause}.`);
}

/** The caller, if this process's directory already accepts the secret. */
export function knownCaller(cells: Cells, secret: string): Caller | undefined {
  const hash = cells.digests.of('secret', secret);
  return callerOf(cells, cells.directory.keyByHash(hash), hash.slice(0, PROOF_LENGTH));
}

/** The key that has or had the secret, whether or not it may be used. */
export function keyWithSecret({ directory, digests }: Cells, secret: string): KeyEntry | undefined {
  return directory.keyByHash(digests.of('secret', secret));
}

/** The caller of a Kafka intake, which the configuration binds to a key. */
export function intakeCaller(cells: Cells, tenant: string, key: string): Caller {
  const entry = cells.directory.key(tenant, key);
  const caller = callerOf(cells, entry, INTAKE_PROOF);
  if (caller === undefined) throw whyRefused(entry);
  return caller;
}
