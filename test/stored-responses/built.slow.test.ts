/** Compaction, counts and a kill, through the built command. */
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { type GatewayProcess, spawnGateway } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import { KINDS, Vendors } from '../support/vendors/server.ts';
import { jsonWire } from '../support/vendors/vendor.ts';
import { until } from '../support/waiting.ts';
import { alias, refusalOf, Site, tenantsOf, USUAL_COST } from './site.ts';

const MODELS = {
  openai: 'gpt-4o-mini',
  azure: 'gpt-4o-mini',
  compatible: 'qwen3',
  anthropic: 'claude-sonnet-4-5',
  gemini: 'gemini-3-flash-preview',
  bedrock: 'amazon.nova-pro-v1:0',
  vertex: 'gemini-3-flash-preview',
  vertexClaude: 'claude-sonnet-4-5',
  foundry: 'claude-sonnet-4-5',
  bedrockInvoke: 'anthropic.claude-sonnet-4-5-20250929-v1:0',
};
const tools: Json = [{ type: 'function', name: 'weather', parameters: { type: 'object', properties: {} } }];
const history: Json = [
  { role: 'user', content: 'Is it warm in Zürich?' },
  { type: 'function_call', call_id: 'call_1', name: 'weather', arguments: '{}' },
  { type: 'function_call_output', call_id: 'call_1', output: '21 degrees' },
  { role: 'assistant', content: 'Yes.' },
];

const site = new Site();

beforeAll(async () => {
  site.vendors = await Vendors.start();
  const models = {
    ...Object.fromEntries(KINDS.map((kind) => [kind, alias(kind, MODELS[kind])])),
    lowered: alias('openai', 'gpt-4o-mini', { maxOutputTokens: 100 }),
    impatient: alias('impatient', MODELS.openai),
    cached: { ...alias('anthropic', MODELS.anthropic), cache: { ttl: '1h' } },
  };
  const tenants = tenantsOf({
    ...Object.fromEntries(KINDS.map((kind) => [kind.toLowerCase(), {}])),
    acme: {},
    counter: {},
    killed: {},
    poor: { limits: [{ window: 'total', usd: 0.16, onShortfall: 'clamp' }] },
    guarded: { redaction: { action: 'mask' } },
  });
  const impatient = { ...site.vendors.providers.openai, timeouts: { betweenTokens: '100ms' } };
  const providers = { ...site.vendors.providers, impatient };
  site.gateway = await spawnGateway({ config: { holdLease: '1s', heartbeat: '250ms', providers, models, tenants } });
});
beforeEach(() => site.vendors.reset());
afterAll(() => site.close());

describe('Compaction', () => {
  it.each(KINDS)('at %s is charged once, and the conversation goes on from it', async (model) => {
    const tenant = model.toLowerCase();
    const isOwn = model === 'openai' || model === 'azure';
    if (!isOwn) site.vendors.next({ reply: { text: ['Zürich has 21 degrees'] } });
    // Codex sends its tools along.
    const compacted = await site.sdk(tenant).responses.compact({ model, input: history, ...{ tools } });
    expect(site.vendors.last.path.endsWith('/responses/compact')).toBe(isOwn);
    expect(compacted).toMatchObject({
      object: 'response.compaction',
      output: [{ role: 'user', content: [{ text: 'Is it warm in Zürich?' }] }, { type: 'compaction' }],
      usage: { input_tokens: 1000, output_tokens: 100 },
    });
    expect(await site.rows(tenant)).toEqual([{ status: 'ok', costMicros: USUAL_COST }]);
    const input: Json = [...compacted.output, { role: 'user', content: 'And now?' }];
    const next = await site.sdk(tenant).responses.create({ model, input });
    expect(next.output_text.includes('Zürich has 21 degrees')).toBe(!isOwn);
    expect(site.vendors.rejections).toEqual([]);
  });

  it("holds the model's maximum, which neither a budget nor a target's setting can lower", async () => {
    // 16,384 tokens of output cost 163,840.
    for (const model of ['openai', 'lowered']) {
      const refusal = await refusalOf(site.sdk('poor').responses.compact({ model, input: 'Hello' }));
      expect([refusal.status, site.vendors.requests]).toEqual([429, []]);
    }
    await site.sdk('poor').responses.compact({ model: 'anthropic', input: 'Hello' });
    expect(site.vendors.last.body.max_tokens).toBeLessThan(16_000);
  });

  it("asks for a summary where a proxy lacks the route, and OpenAI can read the gateway's item", async () => {
    site.vendors.next({ wire: jsonWire({ detail: 'Not Found' }, 404) });
    const client = site.sdk('acme');
    const { data, response } = await client.responses.compact({ model: 'openai', input: 'Hello' }).withResponse();
    expect(site.vendors.requests.map(({ path }) => path)).toEqual(['/v1/responses/compact', '/v1/responses']);
    expect(response.headers.get('x-tollgate-adjusted')).toBe('compaction.summary');
    const next = await client.responses.create({ model: 'openai', input: data.output.slice(1) as Json });
    expect(next.output_text).toContain('You said: Hello');
  });

  it('loses nothing when the model writes no summary', async () => {
    site.vendors.next({ reply: { text: [' '] } });
    const compacted = await site.sdk('acme').responses.compact({ model: 'compatible', input: history });
    expect(compacted.output).toEqual(history);
  });

  it('redacts a summary when it comes back', async () => {
    site.vendors.next({ reply: { text: ['Write to ada@example.com'] } });
    const client = site.sdk('guarded');
    const { output } = await client.responses.compact({ model: 'anthropic', input: 'Hello' });
    await client.responses.create({ model: 'anthropic', input: output as Json });
    expect(site.vendors.last.text).toContain('Write to [EMAIL]');
  });

  it('is not answered from the cache of `/v1/responses`', async () => {
    const body = { model: 'cached', input: 'Hello' };
    await site.sdk('acme').responses.create(body);
    expect((await site.sdk('acme').responses.compact(body)).object).toBe('response.compaction');
  });

  it.each([{ stream: true }, { conversation: 'conv_1' }])('refuses %j', async (field) => {
    const refusal = await refusalOf(site.sdk('acme').responses.compact({ model: 'openai', input: 'Hi', ...field }));
    expect([refusal.status, refusal.param]).toEqual([400, Object.keys(field)[0]]);
  });
});

describe('A count of input tokens', () => {
  it("is the provider's own where it has one, an estimate elsewhere, and free", async () => {
    const count = (model: string) => site.sdk('counter').responses.inputTokens.count({ model, input: 'Hello' });
    expect(await count('openai')).toEqual({ object: 'response.input_tokens', input_tokens: 1000 });
    expect((await count('anthropic')).input_tokens).toBe(1000);
    const { data, response } = await count('compatible').withResponse();
    expect([data.input_tokens < 200, response.headers.get('x-tollgate-adjusted')]).toEqual([true, 'estimated-count']);
    expect(await site.rows('counter')).toEqual([]);
  });
});

it('a resumed stream gets heartbeats, and may be silent for longer than `betweenTokens`', async () => {
  const { responses } = site.sdk('acme');
  const events = await responses.create({ model: 'impatient', input: 'Hello', background: true, stream: true });
  const { id } = (await events[Symbol.asyncIterator]().next()).value.response;
  events.controller.abort();
  const { body } = await responses.retrieve(id, { stream: true, starting_after: 0 }).asResponse();
  let text = '';
  for await (const chunk of body as AsyncIterable<Uint8Array>) {
    text += Buffer.from(chunk).toString();
    // undici's shortest timeout is about a second.
    if (site.kept(id).isRunning && text.split(': keepalive').length > 6) site.kept(id).complete();
  }
  expect(text).toContain('response.completed');
});

it('background responses that run through a `kill -9` stay held, and are charged once from their usage', async () => {
  const request = { model: 'openai', input: 'Hello', background: true, max_output_tokens: 500 };
  const whole = await site.sdk('killed').responses.create(request);
  const events = (await site.sdk('killed').responses.create({ ...request, stream: true }))[Symbol.asyncIterator]();
  const streamed = (await events.next()).value.response;
  const before = await site.books('killed');
  await (site.gateway as GatewayProcess).kill();
  site.kept(whole.id).complete();
  await site.gateway.restart();
  // By now an ordinary hold would have expired, since a job is taken over only when its lease has run out.
  await until('the first charge', async () => (await site.books('killed')).spent > 0);
  expect(await site.books('killed')).toEqual({ spent: USUAL_COST, held: before.held / 2 });
  site.kept(streamed.id).complete();
  expect(await site.settled('killed')).toEqual(Array(2).fill({ status: 'ok', costMicros: USUAL_COST }));
  expect((await site.sdk('killed').responses.retrieve(streamed.id)).output_text).toBe('You said: Hello');
});
