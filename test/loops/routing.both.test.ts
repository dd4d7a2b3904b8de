import fc from 'fast-check';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { CHAT, chatBody, FREE_INPUT, keyOf, outcomeOf } from '../support/cases.ts';
import { type Gateway, startGateway } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import {
  answer,
  failWith,
  type MockProvider,
  type Script,
  sendJson,
  sendPieces,
  startMockProvider,
} from '../support/mock-provider.ts';
import { byTier, describeQuick } from '../support/tiers.ts';
import { times } from '../support/waiting.ts';
import { providerAt } from './support.ts';

const DAY_MS = 86_400_000;
const CONFIDENTIAL = { 'x-tollgate-tags': 'data=confidential' };

/** Each place has a server of its own, so that whatever reaches it is seen, on any path. */
const PLACES = ['local', 'eu', 'us', 'unlabelled'] as const;
type Place = (typeof PLACES)[number];

const servers = {} as Record<Place, MockProvider>;
const healthy = answer();
let behave: (place: Place) => Script;
let gateway: Gateway;

const target = (provider: string, model: string, settings: object = {}) => ({
  provider,
  model,
  price: FREE_INPUT,
  ...settings,
});
const regionOf = (place: Place) => (place === 'unlabelled' ? undefined : place);
const hook = (place: Place, path: string) => ({ url: servers[place].origin + path, region: regionOf(place) });

function configOf(): object {
  const everywhere = (settings: object = {}, suffix = '') =>
    PLACES.toReversed().map((place) => target(place + suffix, 'm', settings));
  const cascading = [...everywhere({ cheap: true }), ...PLACES.map((place) => target(place, 'large'))];
  const inDays = (days: number) => new Date(Date.now() + days * DAY_MS).toISOString();
  const tools = Object.fromEntries(PLACES.map((place) => [place, hook(place, '/tool')]));
  const key = (name: string, settings: object = {}) => ({ secret: keyOf('acme', name), tools: PLACES, ...settings });
  return {
    providers: Object.fromEntries(
      PLACES.flatMap((place) => [
        [place, providerAt(servers[place], { region: regionOf(place) })],
        [
          `${place}-claude`,
          providerAt(servers[place], { region: regionOf(place), api: 'anthropic', baseUrl: servers[place].origin }),
        ],
      ]),
    ),
    routingRules: {
      confidential: { tags: { data: ['confidential', 'secret'] }, regions: ['local'] },
      legal: { tags: { team: 'legal', live: true }, providers: ['eu'], regions: ['local'] },
    },
    tools,
    maxModelCalls: 4,
    models: {
      ordered: { targets: everywhere(), retries: 1 },
      weighted: { targets: everywhere({ weight: 1 }) },
      counted: { targets: everywhere({ contextTokens: 100 }, '-claude') },
      ...Object.fromEntries(
        (['local', 'us'] as const).flatMap((place) => [
          [`scored-${place}`, { targets: cascading, cascade: { scorer: { ...hook(place, '/score'), minScore: 0.5 } } }],
          [`classified-${place}`, { targets: everywhere(), classifier: hook(place, '/classify') }],
        ]),
      ),
      similar: { targets: everywhere(), cache: { ttl: '1ms', wait: '30s', semantic: { embedder: 'ordered' } } },
      cloud: { targets: [target('us', 'm')] },
      canary: {
        targets: [
          target('us', 'old', { weight: 90 }),
          target('eu', 'new', { weight: 10 }),
          target('us', 'dark', { weight: 0 }),
        ],
      },
      retiring: {
        targets: [
          target('us', 'gone', { retiresAt: inDays(-1) }),
          target('us', 'going', { retiresAt: inDays(9.5) }),
          target('eu', 'next'),
        ],
      },
      retired: { targets: [target('us', 'last', { retiresAt: inDays(-2) })] },
      picky: {
        targets: [
          target('local', 'small', { contextTokens: 2_000, supports: { images: false, tools: false } }),
          target('us', 'wide', { contextTokens: 8_000 }),
        ],
      },
      guessed: {
        targets: [target('local', 'small', { contextTokens: 2_000, tokenizer: 'none' }), target('us', 'wide')],
      },
    },
    admins: { finance: { secret: 'finance-secret-0123456789', role: 'reader' } },
    tenants: {
      acme: {
        keys: {
          app: key('app'),
          europe: key('europe', { regions: ['eu', 'local'] }),
          vault: key('vault', { tags: { data: 'secret' } }),
        },
      },
    },
  };
}

beforeAll(async () => {
  for (const place of PLACES)
    servers[place] = await startMockProvider((request, response) => behave(place)(request, response));
  gateway = await startGateway({ config: configOf() });
});

function reset(): void {
  behave = () => healthy;
  for (const place of PLACES) servers[place].requests.length = 0;
}

beforeEach(reset);
afterAll(() => Promise.all([gateway?.close(), ...PLACES.map((place) => servers[place].close())]));

const reached = () => PLACES.filter((place) => servers[place].requests.length > 0);

function ask(model: string, headers: Record<string, string> = {}, fields: object = {}, key = 'app') {
  return gateway.post(CHAT, keyOf('acme', key), chatBody(model, fields), headers);
}

async function servedBy(...request: Parameters<typeof ask>): Promise<string> {
  const reply = await ask(...request);
  return reply.status === 200
    ? `${reply.headers.get('x-tollgate-provider')}/${reply.headers.get('x-tollgate-model')}`
    : outcomeOf(reply);
}

async function pinOf(model: string, id: string): Promise<Record<string, string>> {
  const { data } = (await gateway.admin('/admin/pins', { body: { model } })).body;
  return { 'x-tollgate-pin': data.find(({ target }: Json) => target === id).pin };
}

describe('a routing rule', () => {
  const BEHAVIOURS: Script[] = [
    healthy,
    answer({ finishReason: 'length' }),
    answer({ toolCalls: PLACES.map((name) => ({ id: name, name, arguments: '{}' })) }),
    ...[400, 401, 408, 429, 500, 503].map((status) => failWith(status, { 'retry-after': '0' })),
    (_, response) => response.destroy(),
    sendPieces(['data: {"choices":[{"delta":{"content":"cut']),
    (_, response) => sendJson(response, 200, { target: 'us/m', score: 0, input_tokens: 5 }),
  ];
  const RESTRICTIONS = [
    { key: 'app', tags: 'data=confidential', allowed: ['local'] },
    { key: 'app', tags: 'x=1, DATA=Secret', allowed: ['local'] },
    { key: 'vault', tags: 'data=public', allowed: ['local'] },
    { key: 'app', tags: 'team=legal,live=true', allowed: ['local', 'eu'] },
    { key: 'europe', tags: '', allowed: ['local', 'eu'] },
    { key: 'europe', tags: 'data=confidential', allowed: ['local'] },
  ];
  const scenario = fc.record({
    restriction: fc.constantFrom(...RESTRICTIONS),
    model: fc.constantFrom(
      'ordered',
      'weighted',
      'counted',
      'cloud',
      'similar',
      'scored-local',
      'scored-us',
      'classified-local',
      'classified-us',
    ),
    path: fc.constantFrom(CHAT, CHAT, '/v1/responses', '/v1/messages', '/v1/messages/count_tokens', '/v1/embeddings'),
    stream: fc.boolean(),
    tool: fc.constantFrom('', '', '', 'local', 'local', 'eu', 'us'),
    pin: fc.option(fc.nat(), { freq: 2 }),
    // The allowed places fail in any mix. The others are always well, and so always tempting.
    failures: fc.array(fc.nat(BEHAVIOURS.length - 1), { minLength: 1, maxLength: 6 }),
  });

  it('is never crossed, whatever fails', async () => {
    const outcomes = new Set<number>();
    const property = fc.asyncProperty(scenario, async ({ restriction, model, path, stream, tool, pin, failures }) => {
      reset();
      let turn = 0;
      behave = (place) =>
        (restriction.allowed.includes(place) ? BEHAVIOURS[failures[turn++ % failures.length] ?? 0] : healthy) as Script;
      const pins = pin === null || pin % 2 ? [] : (await gateway.admin('/admin/pins', { body: { model } })).body.data;
      const headers = {
        'x-tollgate-tags': restriction.tags,
        'x-tollgate-tools': tool,
        'x-tollgate-session': String(failures),
        'x-tollgate-pin': pins[((pin ?? 0) >> 1) % pins.length]?.pin ?? '',
      };
      const isInput = path.endsWith('responses') || path.endsWith('embeddings');
      const body = isInput ? { model, input: 'Hello', stream } : chatBody(model, { stream, max_tokens: 20 });
      outcomes.add((await gateway.post(path, keyOf('acme', restriction.key), body, headers)).status);
      expect(restriction.allowed).toEqual(expect.arrayContaining(reached()));
    });
    await fc.assert(property, { seed: 9, numRuns: byTier({ quick: 100, slow: 300 }) });
    expect([...outcomes]).toEqual(expect.arrayContaining([200, 400, 403, 429, 503]));
    expect(outcomes).not.toContain(500);
  });

  it('binds only the requests that have all its tags', async () => {
    expect(await servedBy('ordered', { 'x-tollgate-tags': 'team=legal' })).toBe('unlabelled/m');
    expect(await servedBy('ordered', { 'x-tollgate-tags': 'team=legal,live=true' })).toBe('eu/m');
    expect(await servedBy('ordered', CONFIDENTIAL)).toBe('local/m');
  });

  it('is named when it leaves no target, no pinned target or no tool', async () => {
    const replies = [
      await ask('cloud', CONFIDENTIAL),
      await ask('ordered', { ...CONFIDENTIAL, ...(await pinOf('ordered', 'us/m')) }),
      await ask('ordered', { ...CONFIDENTIAL, 'x-tollgate-tools': 'unlabelled' }),
    ];
    for (const { body } of replies)
      expect(body.error).toMatchObject({
        code: 'region_not_allowed',
        message: expect.stringContaining('"confidential"'),
      });
    expect(reached()).toEqual([]);
  });

  it('leaves a key with regions its tools that name none', async () => {
    expect(await servedBy('ordered', { 'x-tollgate-tools': 'unlabelled' }, {}, 'europe')).toBe('eu/m');
  });
});

describeQuick('routing by need', () => {
  const saying = (content: unknown, max_tokens: number | null = 100) => ({
    messages: [{ role: 'user', content }],
    max_tokens,
  });
  const words = (count: number) => 'information '.repeat(count);

  it('passes over a target that lacks images or tools', async () => {
    expect(await servedBy('picky', {}, saying('Hello'))).toBe('local/small');
    expect(
      await servedBy('picky', {}, saying([{ type: 'image_url', image_url: { url: 'data:image/png;base64,AA' } }])),
    ).toBe('us/wide');
    expect(await servedBy('picky', { 'x-tollgate-tools': 'us' }, saying('Hello'))).toBe('us/wide');
  });

  it('goes by a real count where the bytes would not fit', async () => {
    expect(await servedBy('picky', {}, saying(words(1_500)))).toBe('local/small');
    expect(await servedBy('picky', {}, saying(words(1_500), 600))).toBe('us/wide');
    expect(await servedBy('picky', {}, saying(words(7_000)))).toBe('us/wide');
  });

  it('chooses an output limit that fits the context', async () => {
    const limit = Number(
      (await ask('picky', {}, saying(words(1_500), null))).headers.get('x-tollgate-max-output-tokens'),
    );
    expect(limit).toBeGreaterThan(300);
    expect(limit).toBeLessThanOrEqual(500);
  });

  it('refuses what fits nowhere, and says why', async () => {
    const { body } = await ask('picky', CONFIDENTIAL, saying(words(3_000)));
    expect(body.error.message).toMatch(/local\/small holds 2000 tokens, and this needs 30\d\d in and 100 out/);
    expect(reached()).toEqual([]);
  });

  it("only demotes a target on another tokenizer's estimate", async () => {
    expect(await servedBy('guessed', {}, saying(words(1_500)))).toBe('local/small');
    expect(await servedBy('guessed', {}, saying(words(3_000)))).toBe('us/wide');
    expect(await servedBy('guessed', CONFIDENTIAL, saying(words(3_000)))).toBe('local/small');
  });
});

describeQuick('a classifier', () => {
  it.each([
    [{ target: 'eu/m' }, 'eu/m', 'eu/m'],
    [{ target: null }, 'unlabelled/m', 'no-choice'],
    [{ target: 'elsewhere/m' }, 'unlabelled/m', 'failed'],
    ['nonsense', 'unlabelled/m', 'failed'],
  ])('that answers %j leads to %s', async (advice, served, header) => {
    behave = (place) => (place === 'local' ? (_, response) => sendJson(response, 200, advice) : healthy);
    const { headers } = await ask('classified-local');
    expect([headers.get('x-tollgate-trail'), headers.get('x-tollgate-classifier')]).toEqual([`${served}=ok`, header]);
    expect(servers.local.requests[0]?.body).toMatchObject({
      request: chatBody('classified-local'),
      targets: ['unlabelled/m', 'us/m', 'eu/m', 'local/m'],
    });
  });
});

function round(count: number, header = 'x-tollgate-session'): Promise<string[]> {
  return times(count, (index) => servedBy('canary', { [header]: `s${index}` }), 32);
}

describeQuick('a canary', () => {
  it('keeps its sessions, which leave their target only while that fails', async () => {
    const first = await round(100);
    expect(new Set(first)).toEqual(new Set(['us/old', 'eu/new']));
    behave = (place) => (place === 'eu' ? failWith(503) : healthy);
    expect(new Set(await round(100))).toEqual(new Set(['us/old']));
    reset();
    expect(await round(100)).toEqual(first);
  });

  it('keeps a user that names no session', async () => {
    const first = await round(100, 'x-tollgate-user');
    expect(first).toContain('eu/new');
    expect(await round(100, 'x-tollgate-user')).toEqual(first);
  });

  it('of weight 0 is reached only by a pin, which only an admin can give', async () => {
    const pin = await pinOf('canary', 'us/dark');
    expect(await servedBy('canary', pin)).toBe('us/dark');
    expect(await servedBy('ordered', pin)).toBe('403 forbidden');
    expect(await servedBy('canary', { 'x-tollgate-pin': 'us/dark' })).toBe('403 forbidden');
    expect(await servedBy('canary', { 'x-tollgate-pin': `9${pin['x-tollgate-pin']}` })).toBe('403 forbidden');
    expect((await gateway.post('/admin/pins', 'finance-secret-0123456789', { model: 'canary' })).status).toBe(403);
    behave = () => failWith(503);
    expect((await ask('canary')).headers.get('x-tollgate-trail')).not.toContain('dark');
  });

  it.each([false, true])('leaves the version that the vendor reports in the ledger, stream %s', async (stream) => {
    const requestId = (await ask('cloud', {}, { stream })).headers.get('x-tollgate-request-id') ?? '';
    expect(await gateway.calls({ requestId })).toMatchObject([{ providerModel: 'm', reportedModel: 'mock' }]);
  });

  it('is compared with its rival by a command', async () => {
    await round(100);
    const { stdout } = await gateway.cli('models', 'compare', 'canary');
    expect(stdout).toMatch(/canary +eu\/new +[\d,]+ +[\d.]+% +[\d.]+%/);
    expect(stdout).toMatch(/canary +us\/old /);
  });
});

describeQuick('retiresAt', () => {
  it('takes a target out, unless it is the last, and lists the keys that still call it', async () => {
    expect(await servedBy('retiring')).toBe('us/going');
    expect(await servedBy('retiring', {}, {}, 'europe')).toBe('eu/next');
    expect(await servedBy('retiring', await pinOf('retiring', 'us/gone'))).toBe('us/gone');
    expect(await servedBy('retired')).toBe('us/last');
    expect((await gateway.admin('/admin/retirements?model=retiring')).body.data).toMatchObject([
      { providerModel: 'gone', daysLeft: -1, keys: [] },
      { providerModel: 'going', daysLeft: 10, keys: [{ tenant: 'acme', key: 'app', calls: 1 }] },
    ]);
    expect((await gateway.cli('models', 'retiring')).stdout).toMatch(
      /us\/going retires in 10 days.*\n.*\nacme +app +1 /,
    );
    expect((await gateway.cli('check')).stderr).toContain('"going" retires in 10 days');
  });
});
