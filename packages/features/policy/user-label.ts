import { digestOfId, isUserDigest, logsDigests } from '../../cell-client/user-digests.ts';
import type { Limit } from '../../contracts/limits.ts';
import type { Services } from '../../pipeline/call.ts';
import type { Caller } from '../../pipeline/callers/caller.ts';
import { userMapping } from './retention/users.ts';

const digestsByLimits = new WeakMap<Limit[], Set<string>>();

function digestsNamedBy(limits: Limit[]): Set<string> {
  let digests = digestsByLimits.get(limits);
  if (digests === undefined) {
    digests = new Set(
      limits.flatMap(({ scope, subject = '' }) => (scope === 'user' ? [subject] : [])).filter(isUserDigest),
    );
    digestsByLimits.set(limits, digests);
  }
  return digests;
}

/** A user as the log may know them. A limit that names a digest goes on binding after digests are switched off. */
export function loggedUser(services: Services, { tenant, tenantSettings, keySettings }: Caller, id: string): string {
  const isWanted = logsDigests(tenantSettings);
  const [ofTenant, ofKey] = [digestsNamedBy(tenantSettings.limits), digestsNamedBy(keySettings.limits)];
  if (!isWanted && ofTenant.size === 0 && ofKey.size === 0) return id;
  const digest = digestOfId(services.digests, tenant, id);
  if (!isWanted && !ofTenant.has(digest) && !ofKey.has(digest)) return id;
  userMapping(services).remember(tenant, id, digest);
  return digest;
}
