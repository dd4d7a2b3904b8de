import { type JsonFields, parseFields } from '../../../packages/base/validation.ts';
import { zoneFor } from '../../../packages/cell-client/zones.ts';
import { tenantFieldsSchema, tenantSettingsOf } from '../../../packages/config/schema/tenants.ts';
import type { TenantSettings } from '../../../packages/contracts/settings.ts';
import { isLive, requireTenant } from '../../../packages/features/admin-api.ts';
import type { Services } from '../../../packages/pipeline/call.ts';
import { keysInBodySchema, mergePatch, writableFields } from './bodies.ts';
import { alreadyExists, commit, managedByFile, type Plan, type WriteMode } from './commit.ts';
import { type KeyAddress, type KeyPlan, type Keys, secretInUse } from './keys.ts';
import { checkNames } from './names.ts';
import { TENANT_FACTS, writtenTenant } from './views.ts';

type KeyWrite = [key: KeyAddress, mode: WriteMode, body: JsonFields];

export interface TenantWrite {
  isNew: boolean;
  /** What was done to each key that the body named. */
  keys: Map<string, KeyPlan>;
}

/** The fields that a patch is merged into. An `onLogDown` that is the default of `mode` is left out, to follow it. */
function patchBase(settings: TenantSettings): JsonFields {
  const { onLogDown, ...rest } = writtenTenant(settings);
  const followsMode = (settings.mode === 'observe') === (onLogDown === 'allow');
  return followsMode ? rest : { ...rest, onLogDown };
}

/** Creates, changes and removes tenants. */
export class Tenants {
  readonly #services: Services;
  readonly #keys: Keys;

  constructor(services: Services, keys: Keys) {
    this.#services = services;
    this.#keys = keys;
  }

  /** The whole body is checked before anything changes. Keys that it does not name stay as they are. */
  async write(actor: string, tenant: string, mode: WriteMode, body: JsonFields): Promise<TenantWrite> {
    const { keys, ...fields } = writableFields(body, tenant, TENANT_FACTS);
    let keyWrites: KeyWrite[] = [];
    const { ifVersion } = await commit(this.#services, actor, tenant, () => {
      const plan = this.#plan(tenant, mode, fields);
      keyWrites = this.#checkedKeys(actor, tenant, mode, keys ?? {});
      return plan;
    });
    const written = keyWrites.map(async (write) => [write[0].name, await this.#keys.write(...write)] as const);
    return { isNew: ifVersion === 0, keys: new Map(await Promise.all(written)) };
  }

  /** The tenant's keys are removed with it, and its history stays. */
  async remove(actor: string, tenant: string): Promise<void> {
    const services = this.#services;
    await commit(services, actor, tenant, () => ({
      change: { kind: 'tenant', settings: null },
      ifVersion: requireTenant(services.directory, tenant).version,
    }));
  }

  #plan(tenant: string, mode: WriteMode, fields: JsonFields): Plan {
    const { directory } = this.#services;
    const entry = mode === 'patch' ? requireTenant(directory, tenant) : directory.tenant(tenant);
    const current = isLive(entry) ? entry : undefined;
    if (current?.owner === 'file') throw managedByFile(tenant);
    if (current && mode === 'create') throw alreadyExists(tenant);
    const base = current && mode === 'patch' ? patchBase(current.settings) : {};
    const settings = tenantSettingsOf(parseFields(tenantFieldsSchema, mergePatch(base, fields)));
    checkNames(this.#services.current.config, settings, current?.settings);
    const zone = zoneFor(settings.timezone, this.#services.clock());
    return { change: { kind: 'tenant', settings, zone }, ifVersion: current?.version ?? 0 };
  }

  #checkedKeys(actor: string, tenant: string, mode: WriteMode, keys: unknown): KeyWrite[] {
    const secrets = new Set<string>();
    return Object.entries(parseFields(keysInBodySchema, keys, 'keys')).map(([name, body]) => {
      const isPatch = mode === 'patch' && (body === null || isLive(this.#services.directory.key(tenant, name)));
      const write: KeyWrite = [
        { actor, tenant, name },
        isPatch ? 'patch' : 'replace',
        body ?? (isPatch ? { revoked: true } : {}),
      ];
      for (const secret of this.#keys.plan(...write, ['keys', name]).secrets) {
        if (secrets.has(secret)) throw secretInUse(`keys.${name}.secret`);
        secrets.add(secret);
      }
      return write;
    });
  }
}
