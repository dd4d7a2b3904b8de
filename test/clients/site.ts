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

export class Site {
  readonly #vendors: Vendors;
  readonly vendor: BillingVendor;
  readonly gateway: GatewayProcess;

  private constructor(vendors: Vendors, model: Model, gateway: GatewayProcess) {
    this.#vendors = vendors;
    this.vendor = new BillingVendor(vendors, model);
    this.gateway = gateway;
  }

  /** `changes` replace settings of the tenant. Everything ends with this process. */
  static async start(model: Model, changes: object = {}): Promise<Site> {
    const vendors = await Vendors.start();
    const gateway = await spawnGateway({ config: configuration(vendors.providers, changes), env: KEYS });
    return new Site(vendors, model, gateway);
  }

  run(client: ClientName, args: string[], keepsInput = false): Running {
    return new Installation(client, { url: this.gateway.url }).run(args, keepsInput);
  }

  /** Books what Ada spent earlier in the day. */
  async spend(usd: number): Promise<void> {
    const body = { tenant: TENANT, user: 'ada', usd, at: new Date().toISOString(), reason: 'earlier today' };
    const { status, text } = await this.gateway.admin('/admin/adjustments', { body });
    if (status >= 300) throw new Error(text);
  }

  /** Both sides' accounts of the calls, once every one has ended. */
  async books(): Promise<Books> {
    await until('the streams to end', () => this.vendor.calls.every(({ state }) => state !== 'running'));
    const isSettled = async () => (await this.gateway.limits(KEYS.ADA_KEY)).every(({ held }) => held === 0);
    await until('the holds to be settled', isSettled);
    const rows = (await this.gateway.calls()).filter(({ requestId }) => requestId?.startsWith('req_'));
    const ledgerMicros = rows.reduce((sum, row) => sum + row.costMicros, 0);
    const rejected = this.#vendors.rejections;
    return { rows, ledgerMicros, billMicros: this.vendor.billMicros, rejected };
  }
}
