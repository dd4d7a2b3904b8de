import { randomBytes } from 'node:crypto';
import { gatewayError } from '../../../packages/base/errors.ts';
import { type JsonFields, parseFields } from '../../../packages/base/validation.ts';
import { keySettingsOf } from '../../../packages/config/schema/tenants.ts';
import type { KeyEntry } from '../../../packages/contracts/directory.ts';
import type { KeySettings } from '../../../packages/contracts/settings.ts';
import { isLive, type Live, requireTenant } from '../../../packages/features/admin-api.ts';
import type { Services } from '../../../packages/pipeline/call.ts';
import type { IngressContext } from '../../ingress/context.ts';
import { adminWithSecret } from '../../ingress/sign-in.ts';
import { keyBodySchema, MAX_SECRETS, mergePatch, writableFields } from './bodies.ts';
import { alreadyExists, commit, managedByFile, type Plan, type WriteMode } from './commit.ts';
import { checkNames } from './names.ts';
import { KEY_FACTS, requireKey, writtenKey } from './views.ts';

const SECRET_BYTES = 24;

/** A key, and the admin who changes it. */
export interface KeyAddress {
  actor: string;
  tenant: string;
  name: string;
}

export interface KeyPlan extends Plan {
  /** The secrets that it gives the key. */
  secrets: string[];
  isNew?: boolean;
}

function newSecret(): string {
  return `tg-${randomBytes(SECRET_BYTES).toString('base64url')}`;
}

function revocation(name: string): KeyPlan {
  return { change: { kind: 'revoke', name }, secrets: [] };
}

function checkChangeable(key: Live<KeyEntry>): Live<KeyEntry> {
  if (key.owner === 'file') throw managedByFile(key.tenant, key.name);
  if (!key.settings.revoked) return key;
  throw gatewayError('conflict', `The key "${key.name}" is revoked. Create it again to give it a new secret.`);
}

/** What an answer shows as a new key's `secret`. It is a list only if the request gave several. */
export function shownSecret({ secrets }: KeyPlan): string | string[] {
  return secrets.length === 1 ? (secrets[0] as string) : secrets;
}

export function secretInUse(param: string): Error {
  return gatewayError('conflict', `${param}: is already in use. Every key needs its own.`, { param });
}

/** Creates, changes, rotates and revokes virtual keys. */
export class Keys {
  readonly #context: IngressContext;
  readonly #services: Services;
  /** Secrets on their way to a cell, which the directory does not show yet. */
  readonly #claimed = new Set<string>();

  constructor(context: IngressContext) {
    this.#context = context;
    this.#services = context.services;
  }

  /** Checks a body, and changes nothing. `path` is where the body stands within its request. */
  plan({ tenant, name }: KeyAddress, mode: WriteMode, body: JsonFields, path: string[] = []): KeyPlan {
    const { directory } = this.#services;
    const entry = mode === 'patch' ? requireKey(directory, tenant, name) : directory.key(tenant, name);
    const existing = isLive(entry) ? entry : undefined;
    const current = mode === 'create' ? undefined : existing?.settings;
    const written = writableFields(body, name, KEY_FACTS);
    const base = mode === 'patch' && current ? { ...writtenKey(current), revoked: undefined } : {};
    const fields = parseFields(keyBodySchema, mergePatch(base, written), ...path);
    if (fields.revoked && current) return revocation(name);
    if (existing?.owner === 'file') throw managedByFile(tenant, name);
    if (existing && current) checkChangeable(existing);
    else if (existing?.settings.revoked === false) throw alreadyExists(tenant, name);
    const secrets = [...new Set(fields.secret ?? (current ? [] : [newSecret()]))];
    const hashes = secrets.map((secret) => ({ hash: this.#hashOfUnused(secret, current, path) }));
    const settings = keySettingsOf(fields, current && secrets.length === 0 ? current.secrets : hashes);
    settings.revoked = fields.revoked ?? false;
    checkNames(this.#services.current.config, settings, current, path);
    return { change: { kind: 'key', name, settings }, ifVersion: existing?.version ?? 0, secrets, isNew: !current };
  }

  write(key: KeyAddress, mode: WriteMode, body: JsonFields): Promise<KeyPlan> {
    return this.#commit(key, () => {
      requireTenant(this.#services.directory, key.tenant);
      return this.plan(key, mode, body);
    });
  }

  /** Returns the new secret. Older secrets work for `graceMs` more, or less if they were already due to end. */
  async rotate(key: KeyAddress, graceMs: number, secret = newSecret()): Promise<string> {
    await this.#commit(key, () => {
      const { settings, version } = checkChangeable(requireKey(this.#services.directory, key.tenant, key.name));
      const now = this.#services.clock();
      const old = settings.secrets
        .map(({ hash, expiresAt = Infinity }) => ({ hash, expiresAt: Math.min(expiresAt, now + graceMs) }))
        .filter(({ expiresAt }) => expiresAt > now);
      if (old.length >= MAX_SECRETS) {
        const message = `A key holds ${MAX_SECRETS} secrets at most. Wait for a grace time to end, or rotate with none.`;
        throw gatewayError('conflict', message);
      }
      const secrets = [...old, { hash: this.#hashOfUnused(secret) }];
      const change = { kind: 'key', name: key.name, settings: { ...settings, secrets } } as const;
      return { change, ifVersion: version, secrets: [secret] };
    });
    return secret;
  }

  /** Asks the cell without a look at the directory, so that nothing stale can stand in its way. */
  revoke(key: KeyAddress): Promise<KeyPlan> {
    return this.#commit(key, () => revocation(key.name));
  }

  async #commit({ actor, tenant }: KeyAddress, plan: () => KeyPlan): Promise<KeyPlan> {
    let claimed: string[] = [];
    const release = (): void => {
      for (const secret of claimed.splice(0)) this.#claimed.delete(secret);
    };
    return commit(this.#services, actor, tenant, () => {
      release();
      const planned = plan();
      claimed = [...planned.secrets];
      for (const secret of claimed) this.#claimed.add(secret);
      return planned;
    }).finally(release);
  }

  /** A secret alone decides who is calling. `own` is the key that may keep one of its secrets. */
  #hashOfUnused(secret: string, own?: KeySettings, path: string[] = []): string {
    const hash = this.#services.digests.of('secret', secret);
    if (own?.secrets.some((each) => each.hash === hash)) return hash;
    const holder = this.#services.directory.keyByHash(hash) ?? adminWithSecret(this.#context, secret);
    if (holder !== undefined || this.#claimed.has(secret)) throw secretInUse([...path, 'secret'].join('.'));
    return hash;
  }
}
