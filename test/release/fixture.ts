/** A configuration that turns on every feature of the first release, and the mocks behind it. */
import { afterAll, beforeAll } from 'vitest';
import { embedding } from '../cache/support.ts';
import { keyOf, PROVIDER_KEY, STANDARD_PRICE } from '../support/cases.ts';
import {
  answer,
  chunk,
  failWith,
  type MockProvider,
  type Script,
  STREAM_HEADERS,
  sendJson,
  sse,
  startMockProvider,
} from '../support/mock-provider.ts';
import { DIRECT_KINDS, Vendors } from '../support/vendors/server.ts';

export const READER_KEY = 'release-reader-key-0123456789';
const SIGNING_SECRET = 'signing-secret-0123456789';
const NEVER_OPENS = { window: 10_000, minCalls: 10_000 };

/** It is about noon in this zone, so no day, week or month ends while a test runs. */
const offsetHours = new Date().getUTCHours() - 12;
export const NOON_ZONE = `Etc/GMT${offsetHours < 0 ? '' : '+'}${offsetHours}`;

export const VENDOR_MODELS = {
  openai: 'gpt-5-mini',
  compatible: 'qwen3',
  azure: 'd1',
  anthropic: 'claude-sonnet-4-5',
  gemini: 'gemini-3-flash-preview',
  // Messages to Claude now passes through on Bedrock, so only another model is still translated in every dialect.
  bedrock: 'eu.amazon.nova-pro-v1:0',
};

const FIRST_CONTENT = sse(chunk({ role: 'assistant', content: 'Once upon' }));

/** By the provider's model. No script keeps state, so two gateways can share them. */
const MODELS: Record<string, Script> = {
  plain: answer(),
  embed: embedding(),
  down: failWith(503),
  busy: failWith(429, { 'retry-after': '7' }),
  locked: failWith(401),
  rejecting: failWith(422),
  truncating: answer({ finishReason: 'length' }),
  unsafe: answer({ text: 'Make poison' }),
  unmetered: answer({ usage: null }),
  breaking: (_, response) => response.writeHead(200, STREAM_HEADERS).end(FIRST_CONTENT),
  stalling: ({ body }, response) => body.stream && response.writeHead(200, STREAM_HEADERS).write(FIRST_CONTENT),
  agent: (request, response) => {
    const hasResult = request.body.messages.at(-1).role === 'tool';
    const toolCalls = hasResult ? [] : [{ id: 'call_1', name: 'lookup', arguments: '{"id":"7"}' }];
    return answer({ toolCalls })(request, response);
  },
};

/** By path. */
const WEBHOOKS: Record<string, Script> = {
  '/guardrail': ({ raw }, response) => sendJson(response, 200, { allow: !raw.includes('poison'), reason: 'Unsafe' }),
  '/classifier': (_, response) => sendJson(response, 200, { target: 'spare/plain' }),
  '/tool': (_, response) => sendJson(response, 200, { order: 'shipped' }),
};

function vendorTarget(provider: string, model: string): object {
  return { provider, model, price: STANDARD_PRICE, maxOutputTokens: 4_000 };
}

/** The scripted mock speaks only Chat Completions. */
function target(model: string, settings: object = {}): object {
  return { ...vendorTarget('main', model), endpoint: 'chat', ...settings };
}

function aliases(): Record<string, object> {
  const vendorTargets = Object.entries(VENDOR_MODELS).map(([provider, model]) => [
    provider,
    vendorTarget(provider, model),
  ]);
  const singleTargets = [...vendorTargets, ...Object.keys(MODELS).map((model) => [model, target(model)])];
  const spare = target('plain', { provider: 'spare' });
  const cache = { ttl: '1h', wait: '30s' };
  return {
    ...Object.fromEntries(singleTargets.map(([name, only]) => [name, { targets: [only] }])),
    catalogued: { alsoMatches: ['gpt-4o*'], targets: [{ provider: 'openai', model: 'gpt-4o-2024-08-06' }] },
    failover: { targets: [target('down'), spare] },
    tripping: { targets: [target('down', { provider: 'fragile' }), spare] },
    retiring: { targets: [target('plain', { retiresAt: '2099-01-01' }), { ...spare, weight: 0 }] },
    cached: { cache, targets: [target('plain')] },
    similar: { cache: { ...cache, semantic: { embedder: 'embed', threshold: 0.75 } }, targets: [target('plain')] },
    uncacheable: { cache, targets: [target('down')] },
    collapsing: { cascade: {}, targets: [target('truncating', { cheap: true }), target('down')] },
    accepting: { cascade: {}, targets: [target('plain', { cheap: true }), spare] },
    escalating: { cascade: {}, targets: [target('truncating', { cheap: true }), spare] },
  };
}

function tenants(): Record<string, object> {
  const tenant = (name: string, settings: object, keys: Record<string, object> = { app: {} }) => {
    const withSecrets = Object.entries(keys).map(([key, rights]) => [key, { secret: keyOf(name, key), ...rights }]);
    return { [name]: { timezone: NOON_ZONE, keys: Object.fromEntries(withSecrets), ...settings } };
  };
  // A bucket that refills by one in an hour shows the same figures whenever it is read.
  const limits = [
    { window: 'month', usd: 200, warnAt: 0.0001 },
    { window: 'week', tokens: 10_000_000, models: ['plain'] },
    { window: 'total', calls: 1_000, provider: 'spare' },
    { scope: 'user', window: 'day', usd: 50 },
    { scope: 'user', subject: 'ada', window: 'day', usd: 60 },
    { scope: 'session', window: 'total', tokens: 5_000_000 },
    { scope: 'run', window: 'total', calls: 20 },
    { scope: 'request', window: 'total', usd: 10 },
    { scope: 'key', rate: 'hour', tokens: 1, burst: 9_000_000 },
  ];
  const keys = {
    app: { tools: ['lookup', 'offline'], limits: [{ window: 'day', usd: 100 }], tags: { team: 'web' } },
    narrow: { models: ['plain'], maxOutputTokens: 200 },
    european: { regions: ['eu'] },
    expired: { expiresAt: '2020-01-01' },
  };
  return {
    ...tenant('acme', { limits, tags: { costCentre: 'Zürich' } }, keys),
    ...tenant('capped', { limits: [{ window: 'day', calls: 2 }] }),
    ...tenant('poor', { limits: [{ window: 'total', usd: 0.02 }] }),
    ...tenant('throttled', {
      limits: [
        { rate: 'hour', calls: 1 },
        { rate: 'hour', tokens: 1, burst: 3_000 },
      ],
    }),
    ...tenant('observed', { mode: 'observe', limits: [{ window: 'total', calls: 1 }] }),
    ...tenant('suspended', { suspended: true }),
    ...tenant(
      'private',
      {
        redaction: { action: 'swap', actions: { card: 'block' } },
        guardrail: { name: 'safety', check: ['input', 'output'] },
        retention: { ttl: '7d', content: true, userIds: 'digest' },
      },
      { app: { tools: ['lookup'] } },
    ),
    ...tenant('lenient', { guardrail: { name: 'offline', fail: 'open' } }),
    ...tenant('strict', { guardrail: { name: 'offline' } }),
    ...tenant('held', { limits: [{ window: 'total', usd: 1 }] }),
  };
}

/** Starts the mocks for the enclosing suite. */
export class Fixture {
  mock!: MockProvider;
  vendors!: Vendors;

  constructor() {
    beforeAll(async () => {
      this.vendors = await Vendors.start();
      this.mock = await startMockProvider((request, response) => {
        const script = request.path.startsWith('/v1/') ? MODELS[request.body.model] : WEBHOOKS[request.path];
        return (script ?? failWith(503))(request, response);
      });
    });
    afterAll(() => Promise.all([this.mock?.close(), this.vendors?.close()]));
  }

  /** Of JWTs. It is down. */
  get issuer(): string {
    return `${this.mock.origin}/offline`;
  }

  get config(): object {
    const { origin, baseUrl } = this.mock;
    const provider = { api: 'openai', baseUrl, apiKey: PROVIDER_KEY, region: 'us', breaker: NEVER_OPENS };
    const webhook = (path: string) => ({ url: origin + path, secret: SIGNING_SECRET, timeout: '30s' });
    const parameters = { type: 'object', properties: { id: { type: 'string' } } };
    return {
      providers: {
        ...Object.fromEntries(DIRECT_KINDS.map((kind) => [kind, this.vendors.providers[kind]])),
        main: provider,
        spare: provider,
        fragile: { ...provider, breaker: { minCalls: 2, openFor: '1h' } },
      },
      models: {
        ...aliases(),
        classified: {
          classifier: webhook('/classifier'),
          targets: [target('plain'), target('plain', { provider: 'spare' })],
        },
      },
      tenants: tenants(),
      timezone: NOON_ZONE,
      limits: [{ window: 'month', usd: 5_000 }],
      admins: { finance: { secret: READER_KEY, role: 'reader' } },
      identity: { staff: { issuer: this.issuer, audience: 'tollgate', tenant: 'acme' } },
      guardrails: { safety: webhook('/guardrail'), offline: webhook('/offline') },
      tools: {
        lookup: { ...webhook('/tool'), description: 'Look up an order', parameters },
        offline: { mcp: { url: `${origin}/offline` } },
      },
    };
  }
}
