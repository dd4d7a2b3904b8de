import OpenAI from 'openai';
import { keyOf } from '../support/cases.ts';
import type { Gateway } from '../support/gateway.ts';
import { type KeptResponse, StoredResponses } from '../support/vendors/accounts/responses.ts';
import type { Vendors } from '../support/vendors/server.ts';
import { until } from '../support/waiting.ts';

/** At this price the mocks' usual 1,000 tokens in and 100 out cost `USUAL_COST`. */
export const PRICE = { input: 2, output: 10 };
export const USUAL_COST = 3_000;

export const alias = (provider: string, model: string, settings: object = {}) => ({
  targets: [{ provider, model, price: PRICE, ...settings }],
});

/** Each tenant has the key `app`, and a cap of 100 dollars unless it brings limits of its own. */
export function tenantsOf(settings: Record<string, { key?: object; [name: string]: unknown }>) {
  const entries = Object.entries(settings).map(([name, { key, ...rest }]) => [
    name,
    { keys: { app: { secret: keyOf(name), ...key } }, limits: [{ window: 'total', usd: 100 }], ...rest },
  ]);
  return Object.fromEntries(entries);
}

/** A gateway and its vendors, as a tenant sees them. */
export class Site {
  gateway!: Gateway;
  vendors!: Vendors;

  sdk(tenant: string, defaultHeaders?: Record<string, string>): OpenAI {
    return new OpenAI({ baseURL: `${this.gateway.url}/v1`, apiKey: keyOf(tenant), maxRetries: 0, defaultHeaders });
  }

  /** A response as its vendor has it. */
  kept(id: string, kind = 'openai'): KeptResponse {
    return this.vendors.account(kind).of(StoredResponses).get(id);
  }

  /** The books, once nothing is held. */
  async settled(tenant: string) {
    await until('the hold to end', async () => (await this.books(tenant)).held === 0);
    return this.rows(tenant);
  }

  async books(tenant: string) {
    const [{ spent, held }] = await this.gateway.limits(keyOf(tenant));
    return { spent, held };
  }

  async rows(tenant: string) {
    const calls = await this.gateway.calls({ tenant });
    return calls.map(({ status, costMicros }) => ({ status, costMicros }));
  }

  async close(): Promise<void> {
    await this.vendors?.close();
    await this.gateway?.close();
  }
}

/** The error that a call of the SDK ends with. */
export function refusalOf(call: PromiseLike<unknown>): Promise<InstanceType<typeof OpenAI.APIError>> {
  return Promise.resolve(call).then(
    (answer) => Promise.reject(new Error(`It was answered: ${JSON.stringify(answer)}`)),
    (error) => error,
  );
}
