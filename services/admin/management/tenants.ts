import { zoneFor } from '../../../packages/cell-client/zones.ts';
import { tenantFieldsSchema, tenantSettingsOf } from '../../../packages/config/schema/tenants.ts';
import type { TenantSettings } from '../../../packages/contracts/settings.ts';
import type { Pipeline } from '../../../packages/pipeline/pipeline.ts';
import { fieldsOf, keysInBodySchema, patched, read, type Written } from './bodies.ts';
import { alreadyExists, commit, managedByFile, type Plan, type Way } from './commit.ts';
import { type KeyAddress, type KeyPlan, type Keys, secretInUse } from './keys.ts';
import { checkNames } from './names.ts';
import { isLive, tenantFactsSchema, tenantNamed, writtenTenant } from './views.ts';

type KeyWrite = [key: KeyAddress, way: Way, body: Written];

export interface TenantWrite {
  isNew: boolean;
  /** What was done to each key that the body named. */
  keys: Map<string, KeyPlan>;
}

/** `onLogDown` goes on following the mode, unless it was set against it. */
function patchBase(settings: TenantSettings): Written {
  const { onLogDown, ...rest } = writtenTenant(settings);
  const followsMode = (settings.mode === 'observe') === (onLogDown === 'allow');
  return followsMode ? rest : { ...rest, onLogDown };
}

/** Changes to tenants. */
export class Tenants {
  readonly #pipeline: Pipeline;
  readonly #keys: Keys;

  constructor(pipeline: Pipeline, keys: Keys) {
    this.#pipeline = pipeline;
    this.#keys = keys;
  }

  /** The whole body is checked before anything changes. Keys that it does not name stay as they are. */
  async write(actor: string, tenant: string, way: Way, body: Written): Promise<TenantWrite> {
    const { keys, ...fields } = fieldsOf(body, tenant, Object.keys(tenantFactsSchema.shape));
    let keyWrites: KeyWrite[] = [];
    const { ifVersion } = await commit(this.#pipeline.services, actor, tenant, () => {
      const plan = this.#plan(tenant, way, fields);
      keyWrites = this.#checkedKeys(actor, tenant, way, keys ?? {});
      return plan;
    });
    const written = keyWrites.map(async (write) => [write[0].name, await this.#keys.write(...write)] as const);
    return { isNew: ifVersion === 0, keys: new Map(await Promise.all(written)) };
  }

  /** Its keys go with it. Its history stays. */
  async remove(actor: string, tenant: string): Promise<void> {
    const { services } = this.#pipeline;
    await commit(services, actor, tenant, () => ({
      change: { kind: 'tenant', settings: null },
      ifVersion: tenantNamed(services.directory, tenant).version,
    }));
  }

  #plan(tenant: string, way: Way, fields: Written): Plan {
    const { directory } = this.#pipeline.services;
    const entry = way === 'patch' ? tenantNamed(directory, tenant) : directory.tenant(tenant);
    const current = isLive(entry) ? entry : undefined;
    if (current?.owner === 'file') throw managedByFile(tenant);
    if (current && way === 'create') throw alreadyExists(tenant);
    const base = current && way === 'patch' ? patchBase(current.settings) : {};
    const settings = tenantSettingsOf(read(tenantFieldsSchema, patched(base, fields)));
    checkNames(this.#pipeline.routes.config, settings, current?.settings);
    const zone = zoneFor(settings.timezone, this.#pipeline.services.clock());
    return { change: { kind: 'tenant', settings, zone }, ifVersion: current?.version ?? 0 };
  }

  #checkedKeys(actor: string, tenant: string, way: Way, keys: unknown): KeyWrite[] {
    const secrets = new Set<string>();
    return Object.entries(read(keysInBodySchema, keys, 'keys')).map(([name, body]) => {
      const isPatch = way === 'patch' && (body === null || isLive(this.#pipeline.services.directory.key(tenant, name)));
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
