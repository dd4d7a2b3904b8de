import { createServer, type RequestListener } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { CHAT, chatBody, FREE_INPUT, keyOf, outcomeOf } from '../support/cases.ts';
import { type Gateway, startGateway } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import { answer, inTurn, listen, type MockProvider, startMockProvider } from '../support/mock-provider.ts';
import { currentOrderServer } from './current-mcp-server.mjs';
import { orderServer } from './mcp-server.mjs';
import { providerAt } from './support.ts';

const NAMES = ['current', 'rounds', 'upgraded', 'proxied', 'modest'];
const runs: Json[] = [];
const seen: Json[] = [];

const current = toNodeHandler(createMcpHandler(() => currentOrderServer(runs), { legacy: 'reject' }));
const older = async (request, response, body, change = (server) => server) => {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await change(orderServer(runs)).connect(transport);
  await transport.handleRequest(request, response, body);
};
let serve: (...args: [...Parameters<RequestListener>, Json]) => unknown;
const server = createServer(async (request, response) => {
  const body: Json = await json(request);
  seen.push({ method: body.method, headers: request.headers });
  await serve(request, response, body);
});

let mock: MockProvider;
let gateway: Gateway;

beforeAll(async () => {
  mock = await startMockProvider();
  const origin = await listen(server);
  const args = [fileURLToPath(new URL('current-mcp-server.mjs', import.meta.url)), '--stdio'];
  const tools = {
    ...Object.fromEntries(NAMES.map((name) => [name, { mcp: { url: `${origin}/${name}` } }])),
    local: { mcp: { command: process.execPath, args } },
  };
  const config = {
    providers: { mock: providerAt(mock) },
    models: { plain: { targets: [{ provider: 'mock', model: 'plain', price: FREE_INPUT }] } },
    tools,
    tenants: { acme: { keys: { app: { secret: keyOf('acme'), tools: Object.keys(tools) } } } },
  };
  gateway = await startGateway({ config });
});

beforeEach(() => {
  serve = current;
  runs.length = 0;
  seen.length = 0;
});

afterAll(() => Promise.all([gateway?.close(), mock.close(), server.close().closeAllConnections()]));

/** The model calls one tool of that server. Gives what it was told. */
async function resultOf(name: string, tool = 'refund_order', text = '{"id":"A7"}'): Promise<string> {
  mock.on('plain', inTurn(answer({ toolCalls: [{ id: 'c1', name: `${name}__${tool}`, arguments: text }] }), answer()));
  const body = chatBody('plain', { max_tokens: 1_000 });
  expect(outcomeOf(await gateway.post(CHAT, keyOf('acme'), body, { 'x-tollgate-tools': name }))).toBe('ok');
  return mock.requests.at(-1)?.body.messages.at(-1).content;
}

describe('an MCP server of the current revision', () => {
  it('is called with no session, and with the headers that the revision asks for', async () => {
    expect(await resultOf('current')).toBe('refunded A7');
    expect(seen.map(({ method }) => method)).toEqual(['server/discover', 'tools/list', 'tools/call']);
    expect(seen[2].headers).toMatchObject({
      'mcp-protocol-version': '2026-07-28',
      'mcp-method': 'tools/call',
      'mcp-name': 'refund_order',
      'mcp-param-order': 'A7',
    });
    expect(runs[0].meta['tollgate/idempotencyKey']).toMatch(/^\w{32}-0$/);
  });

  it('is asked for its list again once the time that it gave has passed', async () => {
    await resultOf('current');
    await resultOf('current');
    expect(seen.filter(({ method }) => method === 'tools/list')).toHaveLength(2);
  });

  it('may be a command', async () => {
    expect(await resultOf('local')).toBe('refunded A7');
  });

  it('gets a call again with the state that it asked for, but not for ever', async () => {
    expect(await resultOf('rounds', 'two_steps', '{}')).toBe('both done');
    seen.length = 0;
    expect(await resultOf('rounds', 'endless', '{}')).toMatch(/^Error: /);
    expect(seen.filter(({ method }) => method === 'tools/call')).toHaveLength(11);
  });

  it('cannot ask a person, and the model hears why', async () => {
    expect(await resultOf('rounds', 'ask_person', '{}')).toMatch(/^Error: .*elicitation/s);
  });
});

describe('an MCP server of an older revision', () => {
  it('can be upgraded and rolled back while the gateway runs, and each call runs once', async () => {
    for (const revision of [older, current, older]) {
      serve = revision;
      expect(await resultOf('upgraded')).toBe('refunded A7');
    }
    expect(runs).toHaveLength(3);
  });

  it('is reached behind a proxy that fails on a method that it does not know', async () => {
    serve = (request, response, body) =>
      body.method === 'server/discover' ? response.writeHead(500).end() : older(request, response, body);
    expect(await resultOf('proxied')).toBe('refunded A7');
  });

  it('is asked for tools that it does not announce', async () => {
    const unannounced = (orders) => {
      orders.server.getCapabilities = () => ({});
      return orders;
    };
    serve = (request, response, body) => older(request, response, body, unannounced);
    expect(await resultOf('modest')).toBe('refunded A7');
  });
});
