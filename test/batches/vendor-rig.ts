/** What the tests of vendor batches share: a configuration, the official SDKs, and both sets of books. */
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { keyOf } from '../support/cases.ts';
import type { Gateway } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import { Batches, LIST_PRICE } from '../support/vendors/accounts/batches.ts';
import type { Vendors } from '../support/vendors/server.ts';
import { until } from '../support/waiting.ts';

export const OUTPUT_LIMIT = 20;

export function configOf(vendors: Vendors, tenants: Record<string, object>) {
  const { openai, anthropic } = vendors.providers;
  const aliasOf = (provider: string, model: string) => ({ targets: [{ provider, model, price: LIST_PRICE }] });
  const limits = [{ window: 'total', usd: 1_000 }];
  const settings = Object.entries(tenants).map(([name, own]) => [
    name,
    { keys: { app: { secret: keyOf(name) } }, limits, ...own },
  ]);
  return {
    holdLease: '1s',
    providers: { openai: { ...openai, batches: true }, anthropic: { ...anthropic, batches: true } },
    models: {
      gpt: aliasOf('openai', 'gpt-4.1-nano'),
      vectors: aliasOf('openai', 'text-embedding-3-small'),
      claude: aliasOf('anthropic', 'claude-haiku-4-5'),
      sonnet: aliasOf('anthropic', 'claude-sonnet-4-5'),
    },
    tenants: Object.fromEntries(settings),
  };
}

export const batchesAt = (vendors: Vendors, kind: string): Batches => vendors.account(kind).of(Batches);

export function chat(text: string, model = 'gpt') {
  return { model, max_tokens: OUTPUT_LIMIT, messages: [{ role: 'user' as const, content: text }] };
}

export function jsonLines(text: string): Json[] {
  return text.split('\n').flatMap((line) => (line === '' ? [] : JSON.parse(line)));
}

/** One tenant's SDKs and books. */
export class Tenant {
  readonly name: string;
  readonly #gateway: () => Gateway;

  constructor(name: string, gateway: () => Gateway) {
    this.name = name;
    this.#gateway = gateway;
  }

  get openai(): OpenAI {
    return new OpenAI({ baseURL: `${this.#gateway().url}/v1`, apiKey: keyOf(this.name), maxRetries: 0 });
  }

  get anthropic(): Anthropic {
    return new Anthropic({ baseURL: this.#gateway().url, apiKey: keyOf(this.name), maxRetries: 0 });
  }

  /** The custom_ids are `line-0` and so on. */
  async upload(bodies: object[], url = '/v1/chat/completions'): Promise<string> {
    const lines = bodies.map((body, index) =>
      JSON.stringify({ custom_id: `line-${index}`, method: 'POST', url, body }),
    );
    return (await this.openai.files.create({ file: new File([lines.join('\n')], 'in.jsonl'), purpose: 'batch' })).id;
  }

  start(input_file_id: string, fields: Partial<OpenAI.BatchCreateParams> = {}): Promise<OpenAI.Batch> {
    return this.openai.batches.create({
      input_file_id,
      endpoint: '/v1/chat/completions',
      completion_window: '24h',
      ...fields,
    });
  }

  async ask(...texts: string[]): Promise<OpenAI.Batch> {
    return this.start(await this.upload(texts.map((text) => chat(text))));
  }

  askClaude(texts: string[], prefix = 'line'): Promise<Anthropic.Messages.MessageBatch> {
    const requests = texts.map((text, index) => ({ custom_id: `${prefix}-${index}`, params: chat(text, 'claude') }));
    return this.anthropic.messages.batches.create({ requests });
  }

  ended(id: string): Promise<OpenAI.Batch> {
    return until('the batch to end', async () => {
      const batch = await this.openai.batches.retrieve(id);
      return ['completed', 'failed', 'expired', 'cancelled'].includes(batch.status) ? batch : undefined;
    });
  }

  endedAtAnthropic(id: string): Promise<Anthropic.Messages.MessageBatch> {
    return until('the batch to end', async () => {
      const batch = await this.anthropic.messages.batches.retrieve(id);
      return batch.processing_status === 'ended' ? batch : undefined;
    });
  }

  /** By custom_id. */
  async fileOf(id: string | undefined): Promise<Record<string, Json>> {
    const text = await (await this.openai.files.content(id ?? '')).text();
    return Object.fromEntries(jsonLines(text).map((line) => [line.custom_id, line]));
  }

  async resultsOf(id: string): Promise<Record<string, Json>> {
    const results: Record<string, Json> = {};
    for await (const { custom_id, result } of await this.anthropic.messages.batches.results(id))
      results[custom_id] = result;
    return results;
  }

  /** What the tenant's cell says. */
  async limit(): Promise<{ spent: number; held: number }> {
    const [{ spent, held }] = (await this.#gateway().limits(keyOf(this.name))) as Json;
    return { spent, held };
  }

  /** Waits until nothing is held, without asking for any batch, and gives what has been spent. */
  async settled(timeoutMs?: number): Promise<number> {
    await until('nothing to be held', async () => (await this.limit()).held === 0, timeoutMs, 100);
    return (await this.limit()).spent;
  }

  rows(): Promise<Json[]> {
    return this.#gateway().calls({ tenant: this.name });
  }

  /** Each row as `status errorCode`, sorted. */
  async endings(): Promise<string[]> {
    return (await this.rows()).map(({ status, errorCode }) => `${status} ${errorCode ?? ''}`.trim()).sort();
  }
}
