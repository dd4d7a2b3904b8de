import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import type { Ask } from '../dialects/callers/caller.ts';
import { DIALECTS, type DialectName, routes, targetOf } from '../dialects/rig.ts';
import { CHAT, chatBody, FREE_INPUT, keyOf, outcomeOf } from '../support/cases.ts';
import { type GatewayProcess, spawnGateway } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import {
  answer,
  chunk,
  failWith,
  inTurn,
  type MockProvider,
  sendJson,
  sendPieces,
  sse,
  startMockProvider,
  usage,
} from '../support/mock-provider.ts';
import { KINDS, Vendors } from '../support/vendors/server.ts';
import { gate, until } from '../support/waiting.ts';
import { NEVER_OPENS, providerAt, startMcpServer } from './support.ts';

const KEY = keyOf('acme');
const REFUND = { 'x-tollgate-tools': 'refund_order' };
const refund = (name = 'refund_order', text = '{"id":"A7"}') => ({ id: 'call_1', name, arguments: text });

let mock: MockProvider;
let shop: MockProvider;
let vendors: Vendors;
let mcp: Awaited<ReturnType<typeof startMcpServer>>;
let gateway: GatewayProcess;

beforeAll(async () => {
  [mock, vendors, mcp] = await Promise.all([startMockProvider(), Vendors.start(), startMcpServer()]);
  shop = await startMockProvider(({ path, body }, response) => {
    if (path === '/broken') return sendJson(response, 500, 'out of order');
    if (path !== '/slow') response.end(path === '/large' ? 'y'.repeat(5_000) : `refunded ${body.id ?? body.city}`);
  });
  const tools = {
    refund_order: {
      url: `${shop.origin}/refund`,
      description: 'Refund an order',
      parameters: { type: 'object', properties: { id: { type: 'string' } } },
    },
    broken: { url: `${shop.origin}/broken` },
    slow: { url: `${shop.origin}/slow`, timeout: '50ms' },
    large: { url: `${shop.origin}/large`, maxResultBytes: 100 },
    orders: {
      mcp: { url: mcp.url, only: ['refund_order', 'orders.list'] },
      headers: { authorization: 'Bearer orders' },
    },
    locked: { mcp: { url: mcp.url } },
    local: {
      mcp: {
        command: process.execPath,
        args: [fileURLToPath(new URL('mcp-server.mjs', import.meta.url)), '--stdio'],
        env: { SHOP: ' in Oslo' },
      },
    },
  };
  const providers = Object.entries(vendors.providers).map(([name, each]) => [name, { ...each, breaker: NEVER_OPENS }]);
  const first = { provider: 'mock', model: 'first', price: { input: 0.75, output: 3.75 } };
  const config = {
    providers: { ...Object.fromEntries(providers), mock: providerAt(mock) },
    models: {
      ...Object.fromEntries(KINDS.map((kind) => [kind, { targets: [targetOf(kind)] }])),
      smart: { targets: [first, targetOf('anthropic')] },
      narrow: { targets: [{ ...first, maxOutputTokens: 50 }, targetOf('anthropic')] },
      plain: { targets: [{ provider: 'mock', model: 'plain', price: FREE_INPUT }] },
    },
    tools: { ...tools, drop_tables: { url: `${shop.origin}/drop` } },
    tenants: {
      acme: { keys: { app: { secret: KEY, tools: Object.keys(tools) } } },
      runs: {
        keys: { app: { secret: keyOf('runs'), tools: ['refund_order', 'orders'] } },
        limits: [{ id: 'five-a-run', scope: 'run', window: 'total', calls: 5 }],
      },
    },
  };
  gateway = await spawnGateway({ config });
});

beforeEach(() => {
  vendors.reset();
  for (const list of [mock.requests, shop.requests, mcp.runs]) list.length = 0;
});

afterAll(() => Promise.all([gateway?.close(), mock.close(), shop.close(), vendors.close(), mcp.close()]));

/** Through the dialect's official SDK. */
async function askWith(tools: string, dialect: DialectName, ask: Ask) {
  let headers = new Headers();
  const withTools: typeof fetch = async (url, init) => {
    const sent = new Headers(init?.headers);
    sent.set('x-tollgate-tools', tools);
    const response = await fetch(url, { ...init, headers: sent });
    headers = response.headers;
    return response;
  };
  const client = { url: gateway.url, apiKey: KEY, fetch: withTools };
  const said = await DIALECTS[dialect].send(client, ask, [DIALECTS[dialect].question(ask)]);
  return { ...said, headers, requestId: headers.get('x-tollgate-request-id') ?? '' };
}

function post(fields: object = {}, headers: Record<string, string> = REFUND, key = KEY) {
  return gateway.post(CHAT, key, chatBody('plain', { max_tokens: 1_000, ...fields }), headers);
}

/** The model makes these calls, and then answers. Gives what it was told of them. */
async function resultsOf(tools: string, ...toolCalls: ReturnType<typeof refund>[]): Promise<string[]> {
  mock.on(
    'plain',
    inTurn(answer({ toolCalls: toolCalls.map((call, index) => ({ ...call, id: `c${index}` })) }), answer()),
  );
  expect(outcomeOf(await post({}, { 'x-tollgate-tools': tools }))).toBe('ok');
  return mock.requests
    .at(-1)
    ?.body.messages.slice(2)
    .map(({ content }: Json) => content);
}

describe.each([
  {
    kind: 'an HTTP tool',
    tools: 'refund_order',
    name: 'refund_order',
    runs: () => shop.requests.map(({ body }) => body),
  },
  { kind: 'an MCP tool', tools: 'orders', name: 'orders__refund_order', runs: () => mcp.runs },
])('a provider that fails after $kind has run (W22, W23)', ({ tools, name, runs }) => {
  it.each([false, true])('hands over without running it again, stream %s', async (stream) => {
    mock.on('first', inTurn(answer({ toolCalls: [refund(name)], usage: usage(120, 15) }), failWith(503)));
    vendors.next({ reply: { text: ['All ', 'done'], usage: { input_tokens: 160, output_tokens: 12 } } });
    const fields = { max_completion_tokens: undefined, max_tokens: 321 };
    const said = await askWith(tools, 'chat', { model: 'smart', text: 'Refund A7', stream, fields });

    expect(said).toMatchObject({ text: 'All done', calls: [], finish: 'stop', usage: { input: 280, output: 27 } });
    expect(runs()).toMatchObject([{ id: 'A7' }]);
    expect(vendors.last.body).toMatchObject({
      model: 'claude-sonnet-4-5',
      max_tokens: 321,
      messages: [
        { role: 'user', content: [{ text: 'Refund A7' }] },
        { role: 'assistant', content: [{ type: 'tool_use', id: 'call_1', name, input: { id: 'A7' } }] },
        { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'call_1' }] },
      ],
    });
    expect(vendors.last.prompt?.results).toEqual(['refunded A7']);
    const rows = await gateway.calls({ requestId: said.requestId });
    expect(rows.map(({ status, costMicros }) => `${status} ${costMicros}`).sort()).toEqual([
      'failed 0',
      'ok 147',
      'ok 440',
    ]);
    expect(said.headers.get('x-tollgate-cost-micros')).toBe(stream ? null : '587');
    expect(said.headers.get('x-tollgate-model-calls')).toBe(stream ? null : '2');
  });
});

describe('an output limit that was lowered for an earlier turn', () => {
  it('is still reported when another target takes the last turn', async () => {
    mock.on('first', inTurn(answer({ toolCalls: [refund()] }), failWith(503)));
    const fields = { max_tokens: 100 };
    const { headers } = await askWith('refund_order', 'messages', { model: 'narrow', text: 'Refund A7', fields });
    expect(vendors.last.body.max_tokens).toBe(100);
    expect(headers.get('x-tollgate-max-output-tokens')).toBe('50');
  });
});

describe('every dialect', () => {
  it.each(routes())('loops at $model for $dialect, stream $stream', async ({ dialect, ...ask }) => {
    const said = await askWith('refund_order', dialect, { ...ask, text: 'Paris and Tokyo' });
    expect(said).toMatchObject({ text: 'Results: refunded Paris, refunded Tokyo', calls: [], finish: 'stop' });
    expect(said.usage).toMatchObject({ input: 2_000, output: 200 });
    expect(shop.requests).toHaveLength(2);
  });

  it.each(routes(['anthropic', 'bedrock', 'gemini']))(
    'gives $model its signatures back for $dialect, stream $stream',
    async ({ dialect, ...ask }) => {
      const call = { name: 'refund_order', arguments: '{"id":"A7"}' };
      const reasoning = [{ text: 'Hm.', signature: 'c2lnbmVk' }];
      vendors.next({
        reply: ask.model === 'gemini' ? { calls: [{ ...call, signature: 'c2lnbmVk' }] } : { reasoning, calls: [call] },
      });
      expect((await askWith('refund_order', dialect, { ...ask, think: true })).text).toBe('Results: refunded A7');
      expect(vendors.last.text).toContain('"c2lnbmVk"');
    },
  );

  it.each([false, true])('gives OpenAI its reasoning items back, stream %s', async (stream) => {
    vendors.next({ reply: { reasoning: [{ text: 'Hm.', signature: 'c2lnbmVk' }], calls: [refund()] } });
    const fields = { store: false, include: ['reasoning.encrypted_content'] };
    await askWith('refund_order', 'responses', { model: 'openai', stream, think: true, fields });
    expect(vendors.last.body.input).toContainEqual(expect.objectContaining({ encrypted_content: 'c2lnbmVk' }));
  });

  it.each(routes(['openai']))(
    "returns a $dialect caller's own call, and runs none beside it, stream $stream",
    async ({ dialect, ...ask }) => {
      vendors.next({ reply: { calls: [refund(), { name: 'confirm', arguments: '{"sure":true}' }] } });
      const said = await askWith('refund_order', dialect, {
        ...ask,
        tools: [{ name: 'confirm', schema: { type: 'object' } }],
      });
      expect(said).toMatchObject({ calls: [{ name: 'confirm', arguments: '{"sure":true}' }], finish: 'tools' });
      expect(shop.requests).toEqual([]);
    },
  );
});

describe('a model that would loop 40 times (W24)', () => {
  beforeEach(() =>
    mock.on('plain', inTurn(...Array(40).fill(answer({ toolCalls: [refund()], usage: usage(10, 1_000) })), answer())),
  );

  it.each([
    [{ 'x-tollgate-max-model-calls': '5' }, KEY, 'max-model-calls', 5],
    [{ 'x-tollgate-max-cost-usd': '0.05' }, KEY, 'max-cost', 5],
    [{ 'x-tollgate-max-model-calls': '50' }, KEY, 'max-model-calls', 10],
    [{}, KEY, 'max-model-calls', 10],
    [{}, keyOf('runs'), 'five-a-run', 5],
  ])('is stopped with %j by the cap of %s, %s', async (headers, key, cap, calls) => {
    const reply = await post({}, { ...REFUND, ...headers }, key);
    expect(outcomeOf(reply)).toBe('429 budget_exceeded');
    expect(reply.body.error.limit.id).toBe(cap);
    expect(reply.body.error.message).toMatch(new RegExp(`"${cap}".*already ran: refund_order \\(${calls} times\\)`));
    expect(reply.headers.get('x-should-retry')).toBe('false');
    expect(reply.headers.get('x-tollgate-cost-micros')).toBe(String(calls * 10_000));
    expect(mock.requests).toHaveLength(calls);
    expect(new Set(shop.requests.map(({ headers }) => headers['idempotency-key'])).size).toBe(calls);
  });

  it('gets a 429 on a stream that has shown nothing yet', async () => {
    expect(outcomeOf(await post({ stream: true }, { ...REFUND, 'x-tollgate-max-model-calls': '2' }))).toBe(
      '429 budget_exceeded',
    );
  });

  it('makes the SDK throw on a stream that has', async () => {
    mock.on('plain', answer({ text: 'Again.', toolCalls: [refund()] }));
    let text = '';
    const asked = askWith('refund_order', 'chat', { model: 'plain', stream: true, onText: (delta) => (text += delta) });
    await expect(asked).rejects.toThrow(/max-model-calls.*refund_order \(10 times\)/);
    expect(text).toBe(Array(10).fill('Again.').join('\n\n'));
  });

  it("is stopped in a caller's own loop under x-tollgate-run", async () => {
    const outcomes: string[] = [];
    while (outcomes.length < 6) outcomes.push(outcomeOf(await post({}, { 'x-tollgate-run': 'r1' }, keyOf('runs'))));
    expect(outcomes).toEqual([...Array(5).fill('ok'), '429 budget_exceeded']);
  });
});

describe('a request that is refused before any call', () => {
  it.each(['drop_tables', 'constructor', 'refund_order,nothing'])(
    'names %s, and is told its allow-list (W25)',
    async (name) => {
      const reply = await post({}, { 'x-tollgate-tools': name }, keyOf('runs'));
      expect(outcomeOf(reply)).toBe('400 unknown_tool');
      expect(reply.body.error.message).toContain('It may use: refund_order, orders.');
      expect(mock.requests).toEqual([]);
    },
  );

  it.each([
    [{ n: 2 }, REFUND, '400 invalid_request'],
    [{ tools: [{ type: 'function', function: { name: 'refund_order' } }] }, REFUND, '400 invalid_request'],
    [{}, { 'x-tollgate-max-model-calls': 'many' }, '400 invalid_request'],
    [{}, { 'x-tollgate-max-cost-usd': '0,05' }, '400 invalid_request'],
    [{}, { 'x-tollgate-max-cost-usd': '0.001' }, '429 budget_exceeded'],
    [{}, { 'x-tollgate-tools': 'locked' }, '503 tool_unavailable'],
  ])('has %j and %j', async (fields, headers, outcome) => {
    expect(outcomeOf(await post(fields, headers))).toBe(outcome);
    expect(mock.requests).toEqual([]);
  });
});

describe('a tool run', () => {
  it('tells the model of errors, silence, size and bad arguments, and is never repeated', async () => {
    const calls = [
      ...['broken', 'slow', 'large'].map((name) => refund(name, '')),
      refund(undefined, '{"id":7}'),
      refund(undefined, '{'),
    ];
    expect(await resultsOf('broken, slow, large, refund_order', ...calls)).toEqual([
      'Error: HTTP 500: "out of order"',
      'Error: The tool did not answer. It may or may not have run.',
      `${'y'.repeat(100)}\n[cut at 100 bytes]`,
      'Error: The tool was not run: its arguments are invalid: value/id must be string.',
      'Error: The tool was not run: its arguments are not a JSON object.',
    ]);
    expect(
      shop.requests
        .map(({ path }) => path)
        .filter((path) => path !== '/slow')
        .sort(),
    ).toEqual(['/broken', '/large']);
  });

  it('is an event, without its arguments or its result', async () => {
    await resultsOf('refund_order', refund(undefined, '{"id":"private-order","n":12345678901234567891}'));
    const [{ headers, raw }] = shop.requests as Json;
    expect(raw).toContain('12345678901234567891');
    const notes = (await gateway.admin('/admin/notes?limit=1000')).body.data;
    expect(notes.filter(({ details }: Json) => details.requestId === headers['x-tollgate-request-id'])).toMatchObject([
      {
        kind: 'tool_started',
        tenant: 'acme',
        details: { tool: 'refund_order', idempotencyKey: headers['idempotency-key'] },
      },
      { kind: 'tool_run', details: { outcome: 'ok' } },
    ]);
    expect((await gateway.admin('/admin/audit/events')).text).not.toContain('private-order');
  });

  it('has the same key when the caller repeats its request', async () => {
    for (const [key, text] of [
      ['k1', '{"id":"A 7"}'],
      ['k1', '{ "id": "A 7" }'],
      ['k1', '{"id":"A7"}'],
      ['k2', '{"id":"A 7"}'],
    ] as const) {
      mock.on('plain', inTurn(answer({ toolCalls: [refund(undefined, text)] }), answer()));
      await post({}, { ...REFUND, 'idempotency-key': key });
    }
    const keys = shop.requests.map(({ headers }) => headers['idempotency-key']);
    expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 0, 2, 3]);
  });

  it('is forced only in the first turn', async () => {
    mock.on('plain', inTurn(answer({ toolCalls: [refund()] }), answer()));
    await post({ tool_choice: 'required' });
    expect(mock.requests.map(({ body }) => body.tool_choice)).toEqual(['required', 'auto']);
  });

  it('does not start from a call that was cut off', async () => {
    mock.on('plain', answer({ toolCalls: [refund()], finishReason: 'length' }));
    const [choice] = (await post()).body.choices;
    expect([choice.finish_reason, choice.message.tool_calls, shop.requests]).toEqual(['length', undefined, []]);
  });

  it('is named by a later outage, which must not be retried', async () => {
    mock.on('plain', inTurn(answer({ toolCalls: [refund()] }), failWith(503)));
    const reply = await post();
    expect(reply.body.error).toMatchObject({
      code: 'no_provider_available',
      message: expect.stringContaining('ran: refund_order.'),
    });
    expect(reply.headers.get('x-should-retry')).toBe('false');
  });

  it('does not start once the caller has left a stream, which is settled', async () => {
    const paused = gate();
    const leave = new AbortController();
    mock.on('plain', sendPieces([sse(chunk({ content: 'One moment' })), paused.opened]));
    const init = { key: KEY, body: chatBody('plain', { stream: true }), headers: REFUND, signal: leave.signal };
    const requestId = (await gateway.open(CHAT, init)).headers.get('x-tollgate-request-id') ?? '';
    leave.abort();
    expect(await until('a row', async () => (await gateway.calls({ requestId }))[0])).toMatchObject({
      status: 'aborted',
    });
    paused.open();
    expect(shop.requests).toEqual([]);
  });

  it('does not start from a stream that broke', async () => {
    mock.on('plain', sendPieces([sse(chunk({ tool_calls: [{ index: 0, id: 'c', function: refund() }] }))]));
    expect(outcomeOf(await post({ stream: true }))).toBe('502 provider_stream_failed');
    expect(shop.requests).toEqual([]);
  });
});

describe('an MCP server', () => {
  it('offers only the listed tools, under names that vendors accept, and its results are bounded', async () => {
    await resultsOf('orders', refund('orders__refund_order'));
    const names = mock.requests[0]?.body.tools.map((tool: Json) => tool.function.name);
    expect(names).toEqual(['orders__refund_order', expect.stringMatching(/^orders__orders_list_\w{8}$/)]);
    expect(mcp.runs[0]?.meta['tollgate/idempotencyKey']).toMatch(/^\w{32}-0$/);
    const [list, wrong] = await resultsOf('orders', refund(names[1], '{}'), refund(names[0], '{"id":7}'));
    expect(list).toMatch(/^x{65536}\n\[cut/);
    expect(wrong).toMatch(/^Error: .*id/s);
  });

  it('is joined again after it has lost its sessions, and tenants share none', async () => {
    await resultsOf('orders', refund('orders__refund_order'));
    mcp.sessions.clear();
    expect(await resultsOf('orders', refund('orders__refund_order'))).toEqual(['refunded A7']);
    await post({}, { 'x-tollgate-tools': 'orders' }, keyOf('runs'));
    expect([mcp.runs.length, mcp.sessions.size]).toEqual([2, 2]);
  });

  it('may be a command, which does not keep the gateway from stopping', async () => {
    expect(await resultsOf('local', refund('local__refund_order'))).toEqual(['refunded A7 in Oslo']);
    expect((await gateway.stop()).code).toBe(0);
  });
});
