/** A gateway with the manual's configuration, and its mock vendors. */
import type { Call } from '../../packages/ledger/reports/call-row.ts';
import { type GatewayProcess, spawnGateway } from '../support/gateway.ts';
import type { Running } from '../support/processes.ts';
import { Vendors } from '../support/vendors/server.ts';
import { until } from '../support/waiting.ts';
import { BillingVendor, type Model } from './billing-vendor.ts';
import type { ClientName } from './install.ts';
import { Installation } from './programs.ts';
import { configuration, KEYS, TENANT } from './recipe.ts';

export interface Books {
  rows: Call[];
  ledgerMicros: number;
  billMicros: number;
  /** Why a vendor refused each request that it found invalid. */
  rejected: string[];
}

type Keys = typeof KEYS;

/** What the scenarios of a process share. It ends with the process. */
const shared = {
  vendors: undefined as Vendors | undefined,
  gateway: undefined as GatewayProcess | undefined,
  installations: new Map<ClientName, Installation>(),
  tenants: 0,
};

async function gatewayWith(config: object, { ADA_KEY }: Keys): Promise<GatewayProcess> {
  shared.gateway ??= await spawnGateway({ config });
  const { gateway } = shared;
  gateway.rewriteConfig(config);
  await gateway.reload();
  await until('the new tenant', async () => (await gateway.send('/v1/limits', { key: ADA_KEY })).status === 200);
  return gateway;
}

/** A tenant of its own, so that nothing that another scenario spent counts. */
export class Site {
  readonly #vendors: Vendors;
  readonly #tenant: string;
  readonly keys: Keys;
  readonly vendor: BillingVendor;
  readonly gateway: GatewayProcess;

  private constructor(vendors: Vendors, model: Model, gateway: GatewayProcess, tenant: string, keys: Keys) {
    this.#vendors = vendors;
    this.#tenant = tenant;
    this.keys = keys;
    this.vendor = new BillingVendor(vendors, model);
    this.gateway = gateway;
  }

  /** `changes` replace settings of the tenant. */
  static async start(model: Model, changes: object | ((keys: Keys) => object) = {}): Promise<Site> {
    shared.vendors ??= await Vendors.start();
    const { vendors } = shared;
    vendors.reset();
    const tenant = `${TENANT}-${++shared.tenants}`;
    const keys = { ADA_KEY: `${KEYS.ADA_KEY}-${tenant}`, BOB_KEY: `${KEYS.BOB_KEY}-${tenant}` };
    const settings = typeof changes === 'function' ? changes(keys) : changes;
    const gateway = await gatewayWith(configuration(vendors.providers, tenant, keys, settings), keys);
    return new Site(vendors, model, gateway, tenant, keys);
  }

  /** Each client is installed once, since its first run does much that later ones need not. */
  run(client: ClientName, args: string[], keepsInput = false): Running {
    const installation = shared.installations.get(client) ?? new Installation(client, { url: this.gateway.url });
    shared.installations.set(client, installation);
    installation.signIn(this.keys.ADA_KEY);
    return installation.run(args, keepsInput);
  }

  calls(filter: Record<string, string> = {}): Promise<Call[]> {
    return this.gateway.calls({ tenant: this.#tenant, ...filter });
  }

  /** Books what Ada spent earlier in the day. */
  async spend(usd: number): Promise<void> {
    const body = { tenant: this.#tenant, user: 'ada', usd, at: new Date().toISOString(), reason: 'earlier today' };
    const { status, text } = await this.gateway.admin('/admin/adjustments', { body });
    if (status >= 300) throw new Error(text);
  }

  async revokeAda(): Promise<void> {
    const { status, text } = await this.gateway.admin(`/admin/tenants/${this.#tenant}/keys/ada/revoke`, { body: {} });
    if (status >= 300) throw new Error(text);
  }

  /** Both sides' accounts of the calls, once every one has ended. */
  async books(): Promise<Books> {
    await until('the streams to end', () => this.vendor.calls.every(({ state }) => state !== 'running'));
    const isSettled = async () => (await this.gateway.limits(this.keys.ADA_KEY)).every(({ held }) => held === 0);
    await until('the holds to be settled', isSettled);
    const rows = (await this.calls()).filter(({ requestId }) => requestId?.startsWith('req_'));
    const ledgerMicros = rows.reduce((sum, row) => sum + row.costMicros, 0);
    const rejected = this.#vendors.rejections;
    return { rows, ledgerMicros, billMicros: this.vendor.billMicros, rejected };
  }
}
