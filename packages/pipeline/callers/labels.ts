import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import { gatewayError } from '../../base/errors.ts';
import { cleanLabel, MAX_LABEL_LENGTH, MAX_TAGS, type Tags } from '../../base/text.ts';
import { digestOfId, isUserDigest, logsDigests, userDigest } from '../../cell-client/user-digests.ts';
import type { CallLabels } from '../../contracts/calls.ts';
import type { Limit } from '../../contracts/limits.ts';
import type { HeaderMap } from '../../dialects/wire.ts';
import type { Services } from '../call.ts';
import type { Caller } from './caller.ts';
import { clientOf } from './client.ts';

/** The gateway's own, then those of Claude Code, Codex and others. */
const SESSION_HEADERS = ['x-tollgate-session', 'x-claude-code-session-id', 'session_id', 'session-id', 'x-session-id'];

const MAX_TAGS_HEADER_LENGTH = 4_096;
const HASH_LENGTH = 16;

/** Node reads header bytes as Latin-1, and most clients send UTF-8. */
export function headerText(headers: HeaderMap, name: string): string | undefined {
  const value = headers[name];
  const text = Array.isArray(value) ? value.join(',') : value;
  if (!text) return undefined;
  if (!/[\x80-\xff]/.test(text) || /[\u0100-\uffff]/.test(text)) return text;
  const bytes = Buffer.from(text, 'latin1');
  return isUtf8(bytes) ? bytes.toString() : text;
}

/** A long id ends in a hash of the whole, so that two of them never share a budget. */
export function subjectLabel(text: string | undefined): string | undefined {
  if (!text) return undefined;
  if (text.length <= MAX_LABEL_LENGTH) return cleanLabel(text);
  return `${cleanLabel(text.slice(0, MAX_LABEL_LENGTH - HASH_LENGTH - 1))}~${hash('sha256', text).slice(0, HASH_LENGTH)}`;
}

function parseTags(header: string | undefined): Tags | undefined {
  if (header === undefined) return undefined;
  const complain = (cause: string): Error => {
    return gatewayError('invalid_request', `x-tollgate-tags ${cause}.`, { param: 'x-tollgate-tags' });
  };
  if (header.length > MAX_TAGS_HEADER_LENGTH) throw complain(`is longer than ${MAX_TAGS_HEADER_LENGTH} characters`);
  const pairs = header.split(',').filter((pair) => pair.trim() !== '');
  if (pairs.length > MAX_TAGS) throw complain(`has more than ${MAX_TAGS} tags`);
  return Object.fromEntries(
    pairs.map((pair) => {
      const split = pair.indexOf('=');
      const name = split < 0 ? '' : pair.slice(0, split).trim();
      if (name === '') throw complain(`must be name=value pairs with commas between, not "${cleanLabel(pair)}"`);
      return [cleanLabel(name), cleanLabel(pair.slice(split + 1).trim())];
    }),
  );
}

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
function loggedUser(services: Services, { tenant, tenantSettings, keySettings }: Caller, id: string): string {
  const isWanted = logsDigests(tenantSettings);
  const ofTenant = digestsNamedBy(tenantSettings.limits);
  const ofKey = digestsNamedBy(keySettings.limits);
  if (!isWanted && ofTenant.size === 0 && ofKey.size === 0) return id;
  const digest = digestOfId(services.digests, tenant, id);
  if (!isWanted && !ofTenant.has(digest) && !ofKey.has(digest)) return id;
  services.events.emit('userDigested', tenant, id, digest);
  return digest;
}

/** A key keeps the digest of its user after digests are switched off, when limits may name the same user by id. */
function userOfDigest({ digests }: Services, { tenant, tenantSettings, keySettings }: Caller, digest: string): string {
  if (logsDigests(tenantSettings)) return digest;
  const namesUser = ({ scope, subject }: Limit): boolean =>
    scope === 'user' && subject !== undefined && userDigest(digests, tenant, subject) === digest;
  return (keySettings.limits.find(namesUser) ?? tenantSettings.limits.find(namesUser))?.subject ?? digest;
}

/** A token's user comes first, then the key's, and only then whomever the request names. */
function userOf(services: Services, caller: Caller, headers: HeaderMap, bodyUser?: string): string | undefined {
  const ofKey = caller.user === undefined ? caller.keySettings.user : undefined;
  if (ofKey !== undefined && isUserDigest(ofKey)) return userOfDigest(services, caller, ofKey);
  const id = subjectLabel(caller.user ?? ofKey ?? headerText(headers, 'x-tollgate-user') ?? bodyUser);
  return id && loggedUser(services, caller, id);
}

/** Who is calling, bounded and cleaned for the log. `bodyUser` is the user that the request's body names. */
export function labelsOf(
  services: Services,
  requestId: string,
  caller: Caller,
  headers: HeaderMap,
  bodyUser?: string,
): CallLabels {
  let session: string | undefined;
  for (const name of SESSION_HEADERS) session ??= headerText(headers, name);
  const tags = {
    ...parseTags(headerText(headers, 'x-tollgate-tags')),
    ...caller.tenantSettings.tags,
    ...caller.keySettings.tags,
  };
  return {
    requestId,
    tenant: caller.tenant,
    key: caller.key,
    user: userOf(services, caller, headers, bodyUser),
    session: subjectLabel(session),
    run: subjectLabel(headerText(headers, 'x-tollgate-run')),
    tags: Object.keys(tags).length === 0 ? undefined : tags,
    client: clientOf(headers),
  };
}
