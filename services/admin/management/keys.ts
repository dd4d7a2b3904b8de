import { randomBytes } from 'node:crypto';
import { gatewayError } from '../../../packages/base/errors.ts';
import { keySettingsOf } from '../../../packages/config/schema/tenants.ts';
import type { KeyEntry } from '../../../packages/contracts/directory.ts';
import type { KeySettings } from '../../../packages/contracts/settings.ts';
import type { Services } from '../../../packages/pipeline/call.ts';
import type { IngressContext } from '../../ingress/context.ts';
import { adminWithSecret } from '../../ingress/sign-in.ts';
import { fieldsOf, keyBodySchema, MAX_SECRETS, patched, read, type Written } from './bodies.ts';
import { alreadyExists, commit, managedByFile, type Plan, type Way } from './commit.ts';
import { checkNames } from './names.ts';
import { isLive, keyFactsSchema, keyNamed, type Live, tenantNamed, writtenKey } from './views.ts';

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

export function secretInUse(param: string): Error {
  return gatewayError('conflict', `${param}: is already in use. Every key needs its own.`, { param });
}

/** Changes to virtual keys. */
export class Keys {
  readonly #context: IngressContext;
  readonly #services: Services;
  /** Secrets on their way to a cell, which the directory does not show yet. */
  readonly #claimed = new Set<string>();

  constructor(context: IngressContext) {
    this.#context = context;
    this.#services = context.pipeline.services;
  }

  /** Checks a body, and changes nothing. `place` is where it stands in its request. */
  plan({ tenant, name }: KeyAddress, way: Way, body: Written, place: string[] = []): KeyPlan {
    const { directory } = this.#services;
    const entry = way === 'patch' ? keyNamed(directory, tenant, name) : directory.key(tenant, name);
    const existing = isLive(entry) ? entry : undefined;
    const current = way === 'create' ? undefined : existing?.settings;
    const written = fieldsOf(body, name, Object.keys(keyFactsSchema.shape));
    const base = way === 'patch' && current ? { ...writtenKey(current), revoked: undefined } : {};
    const fields = read(keyBodySchema, patched(base, written), ...place);
    if (fields.revoked && current) return revocation(name);
    if (existing?.owner === 'file') throw managedByFile(tenant, name);
    if (existing && current) checkChangeable(existing);
    else if (existing?.settings.revoked === false) throw alreadyExists(tenant, name);
    const secrets = [...new Set(fields.secret ?? (current ? [] : [newSecret()]))];
    const hashes = secrets.map((secret) => ({ hash: this.#hashOfUnused(secret, current, place) }));
    const settings = keySettingsOf(fields, current && secrets.length === 0 ? current.secrets : hashes);
    settings.revoked = fields.revoked ?? false;
    checkNames(this.#context.pipeline.routes.config, settings, current, place);
    return { change: { kind: 'key', name, settings }, ifVersion: existing?.version ?? 0, secrets, isNew: !current };
  }

  write(key: KeyAddress, way: Way, body: Written): Promise<KeyPlan> {
    return this.#commit(key, () => {
      tenantNamed(this.#services.directory, key.tenant);
      return this.plan(key, way, body);
    });
  }

  /** Older secrets work for `graceMs` more, or less if they were already due to end. */
  rotate(key: KeyAddress, graceMs: number, secret = newSecret()): Promise<KeyPlan> {
    return this.#commit(key, () => {
      const { settings, version } = checkChangeable(keyNamed(this.#services.directory, key.tenant, key.name));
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
      const made = plan();
      claimed = [...made.secrets];
      for (const secret of claimed) this.#claimed.add(secret);
      return made;
    }).finally(release);
  }

  /** A secret alone decides who is calling. `own` is the key that may keep one of its secrets. */
  #hashOfUnused(secret: string, own?: KeySettings, place: string[] = []): string {
    const hash = this.#services.digests.of('secret', secret);
    if (own?.secrets.some((each) => each.hash === hash)) return hash;
    const holder = this.#services.directory.keyByHash(hash) ?? adminWithSecret(this.#context, secret);
    if (holder !== undefined || this.#claimed.has(secret)) throw secretInUse([...place, 'secret'].join('.'));
    return hash;
  }
}
