import { MAX_LABEL_LENGTH } from '../base/text.ts';
import { policyOf } from '../config/schema/policy.ts';
import { nameOfCell } from '../contracts/cell-ids.ts';
import type { Change } from '../contracts/commands.ts';
import type { Limit } from '../contracts/limits.ts';
import type { KeySettings, TenantSettings } from '../contracts/settings.ts';
import type { Digests } from './digests.ts';
import type { Directory } from './directory.ts';

const PREFIX = 'hmac:';
const DIGEST_LENGTH = 32;
const USER_DIGEST = new RegExp(`^${PREFIX}[0-9a-f]{${DIGEST_LENGTH}}$`);

export function logsDigests(settings: TenantSettings | null | undefined): boolean {
  return settings ? policyOf(settings).retention?.userIds === 'digest' : false;
}

export function isUserDigest(label: string): boolean {
  return USER_DIGEST.test(label);
}

/** It differs between tenants, so that one person cannot be followed across them. */
export function digestOfId(digests: Digests, tenant: string, id: string): string {
  return PREFIX + digests.of('user', `${tenant}\n${id}`).slice(0, DIGEST_LENGTH);
}

/** For a label, or for what an admin wrote, either of which may be a digest already. */
export function userDigest(digests: Digests, tenant: string, label: string): string {
  return isUserDigest(label) ? label : digestOfId(digests, tenant, label);
}

function namesUserId({ scope, subject }: Limit): boolean {
  return scope === 'user' && subject !== undefined && !isUserDigest(subject);
}

function withDigest(digests: Digests, tenant: string, limit: Limit): Limit {
  if (!namesUserId(limit)) return limit;
  const id = limit.subject as string;
  const subject = digestOfId(digests, tenant, id);
  // A limit's default id spells out its subject, and may have been cut inside it.
  const [, start, rest = ''] = /^((?:own-)?user-)(.*)$/.exec(limit.id) ?? [];
  const isSpelled = start !== undefined && (rest.startsWith(`${id}-`) || (rest.length > 200 && id.startsWith(rest)));
  const named = isSpelled ? `${start}${subject}${rest.slice(id.length)}`.slice(0, MAX_LABEL_LENGTH) : limit.id;
  return { ...limit, id: named, subject };
}

/** A key's user, unless that is a digest already. */
function userIdOf(settings: KeySettings | TenantSettings): string | undefined {
  const user = 'user' in settings ? settings.user : undefined;
  return user === undefined || isUserDigest(user) ? undefined : user;
}

function holdsUserIds(settings: KeySettings | TenantSettings | null): boolean {
  return settings !== null && (userIdOf(settings) !== undefined || settings.limits.some(namesUserId));
}

interface DigestContext {
  digests: Digests;
  directory: Directory;
  /** A gateway keeps the id behind a digest outside the log. The calls of a key bring only the digest. */
  events?: { emit(name: 'userDigested', tenant: string, id: string, digest: string): unknown };
}

/** A change as the log may have it: where users are logged as digests, keys and limits must name them so too. */
export function withUserDigests({ digests, directory, events }: DigestContext, cell: string, change: Change): Change {
  if (change.kind !== 'tenant' && change.kind !== 'key') return change;
  if (change.settings === null || !holdsUserIds(change.settings)) return change;
  const tenant = nameOfCell(cell);
  if (!logsDigests(change.kind === 'tenant' ? change.settings : directory.tenant(tenant)?.settings)) return change;
  const limits = change.settings.limits.map((limit) => withDigest(digests, tenant, limit));
  const id = userIdOf(change.settings);
  if (id === undefined) return { ...change, settings: { ...change.settings, limits } } as Change;
  const user = digestOfId(digests, tenant, id);
  events?.emit('userDigested', tenant, id, user);
  return { ...change, settings: { ...change.settings, limits, user } } as Change;
}

/** The admin API's keys that still name user ids after a tenant's change has switched digests on. */
export function keysToDigest(
  { directory }: { directory: Directory },
  cell: string,
  change: Change,
): { change: Change; ifVersion: number }[] {
  if (change.kind !== 'tenant' || !logsDigests(change.settings)) return [];
  return directory.list('key').flatMap(({ tenant, name, owner, settings, version }) => {
    const isStale = tenant === nameOfCell(cell) && owner === 'api' && holdsUserIds(settings);
    return isStale ? [{ change: { kind: 'key', name, settings }, ifVersion: version }] : [];
  });
}
