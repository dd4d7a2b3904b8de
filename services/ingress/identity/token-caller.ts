import { cleanLabel } from '../../../packages/base/text.ts';
import { acceptsProof } from '../../../packages/cells/access.ts';
import { TOKEN_PROOF } from '../../../packages/contracts/commands.ts';
import type { Services } from '../../../packages/pipeline/call.ts';
import { type Caller, NO_KEY } from '../../../packages/pipeline/callers/caller.ts';
import type { CallerGate } from '../../../packages/pipeline/callers/gate.ts';
import { tokenRefused, type Verified, verifyToken } from './verify.ts';

/** No real key has a colon in its name, so none can lend a token its rights or share its counters. */
const TOKEN_KEY_PREFIX = 'jwt:';

/** The claim of that name, which may be a URL, or else the one at that dotted path. */
function claimAt(claims: object, name: string): unknown {
  return (Object.hasOwn(claims, name) ? [name] : name.split('.')).reduce<unknown>(
    (value, step) => (value instanceof Object && Object.hasOwn(value, step) ? Reflect.get(value, step) : undefined),
    claims,
  );
}

function textClaim(claims: object, name: string): string {
  const value = claimAt(claims, name);
  const only = Array.isArray(value) && value.length === 1 ? value[0] : value;
  if ((typeof only === 'string' && only !== '') || Number.isSafeInteger(only)) return String(only);
  throw tokenRefused(`needs exactly one value in its "${name}" claim`);
}

function tenantOf({ config, claims }: Verified): string {
  const tenant = config.tenant ?? textClaim(claims, config.claims.tenant as string);
  if (config.tenants?.includes(tenant) !== false) return tenant;
  throw tokenRefused(`names the tenant "${cleanLabel(tenant)}", which its issuer may not vouch for`);
}

/** A token can narrow its key's models, and never widen them. One that lacks the claim gets none. */
function modelsOf({ config, claims }: Verified, ofKey: string[] | undefined): string[] | undefined {
  if (config.claims.models === undefined) return ofKey;
  const value = claimAt(claims, config.claims.models);
  const named: unknown[] = typeof value === 'string' ? value.split(/[\s,]+/) : Array.isArray(value) ? value : [];
  return named.filter((model): model is string => typeof model === 'string' && ofKey?.includes(model) !== false);
}

function keySettingsOf(
  { directory, clock }: Services,
  tenant: string,
  key: string | undefined,
): Caller['keySettings'] | undefined {
  if (key === undefined) return NO_KEY;
  const settings = directory.key(tenant, key)?.settings;
  return settings && acceptsProof(settings, TOKEN_PROOF, clock()) ? settings : undefined;
}

/** The caller that a JWT vouches for. */
export async function tokenCaller(services: Services, gate: CallerGate, token: string): Promise<Caller> {
  const { directory } = services;
  const verified = await verifyToken(services, token);
  const { name, config, claims } = verified;
  const tenant = tenantOf(verified);
  const user = textClaim(claims, config.claims.user);
  if (!directory.tenant(tenant)?.settings || !keySettingsOf(services, tenant, config.key)) await gate.refresh();
  const tenantSettings = directory.tenant(tenant)?.settings;
  const ofKey = keySettingsOf(services, tenant, config.key);
  if (!tenantSettings) throw tokenRefused(`is for the tenant "${cleanLabel(tenant)}", which does not exist`);
  if (!ofKey) throw tokenRefused(`uses the key "${config.key}", which is missing, revoked or expired`);
  const keySettings = { ...ofKey, models: modelsOf(verified, ofKey.models) };
  return { tenant, key: config.key ?? TOKEN_KEY_PREFIX + name, proof: TOKEN_PROOF, tenantSettings, keySettings, user };
}
