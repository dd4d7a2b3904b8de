import Anthropic from '@anthropic-ai/sdk';
import { describe, expect, it } from 'vitest';
import { configSchema } from '../../packages/config/schema/config.ts';
import type { CaseClient } from '../support/case-client.ts';
import { type Json, streamEvents } from '../support/json.ts';
import { after, answer, chunks, DONE, failWith, inTurn, sendPieces, sse } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { messagesEvents, QUESTION, textOf } from '../support/streams.ts';
import { gate, until } from '../support/waiting.ts';
import { AS_CODEX, at, CALLS, DIALECTS, type Dialect, named, stepsOf } from './error-cases.ts';

const BEAT = /^(?:: keepalive|event: (?:ping|keepalive)\n.*)\n\n/gm;

const settings = { heartbeat: '10ms', tools: {} };
const scene = new Scene({ settings });

// The tool is served by the mock, whose address is known only once the scene starts.
scene.add((mock) => {
  settings.tools.lookup = { url: `${mock.origin}/lookup` };
  return {};
});

/** A stream that is read as it comes. */
async function listen({ gateway, key, name }: CaseClient, dialect: Dialect, headers = {}) {
  const [path, fields] = CALLS[dialect];
  const response = await gateway.open(path, { key, headers, body: { model: name, stream: true, ...fields } });
  let text = '';
  const whole = (async () => {
    for await (const piece of response.body.pipeThrough(new TextDecoderStream())) text += piece;
    return text;
  })();
  const beatAfter = (words: string) =>
    until(
      `a heartbeat after "${words}"`,
      () => text.includes(words) && text.slice(text.indexOf(words)).match(BEAT),
      undefined,
      2,
    );
  return { headers: response.headers, status: response.status, whole, beatAfter };
}

/** A provider's stream that stops before its first content, and after it. */
function pausing(events: string[], opening: number) {
  const [first, second] = [gate(), gate()];
  const pieces = [
    ...events.slice(0, opening),
    first.opened,
    events[opening],
    second.opened,
    ...events.slice(opening + 1),
  ];
  return { first, second, script: sendPieces(pieces) };
}

const CLAUDE = messagesEvents(['Hello', ' there']);

const READ_BY_SDK: Record<Dialect, (client: CaseClient, fetch: typeof globalThis.fetch) => Promise<Json>> = {
  chat: ({ sdk, name }, fetch) =>
    sdk.withOptions({ fetch }).chat.completions.stream({ model: name, messages: QUESTION }).finalContent(),
  responses: async ({ sdk, name }, fetch) =>
    (await sdk.withOptions({ fetch }).responses.stream({ model: name, input: 'Hi' }).finalResponse()).output_text,
  messages: ({ gateway, key, name }, fetch) =>
    new Anthropic({ baseURL: gateway.url, apiKey: key, maxRetries: 0, fetch }).messages
      .stream({ model: name, max_tokens: 20, messages: QUESTION })
      .finalText(),
};

/** A `fetch` that opens the gate once the response has begun, which only a heartbeat can cause. */
function openingAtHead(held: ReturnType<typeof gate>): typeof fetch {
  return (...request) => fetch(...request).finally(held.open);
}

describe.each(DIALECTS)('V10: a quiet %s stream', (dialect) => {
  scene.it('gets heartbeats while Claude only pings, and between its tokens', at('anthropic'), async (client) => {
    const { first, second, script } = pausing(CLAUDE.toSpliced(2, 0, named('ping')), 3);
    client.script(script);
    const stream = await listen(client, dialect);
    await stream.beatAfter('');
    first.open();
    await stream.beatAfter('"Hello"');
    second.open();
    expect(await stream.whole).toContain('" there"');
    expect(await client.rows()).toMatchObject([{ status: 'ok', costMicros: 3_000 }]);
  });

  scene.it(
    'still fails over after a heartbeat, and its SDK reads the answer',
    at('anthropic', { backup: { target: { endpoint: 'chat' } } }),
    async (client) => {
      const held = gate();
      client.script(after(held.opened, failWith(529)));
      expect(await READ_BY_SDK[dialect](client, openingAtHead(held))).toBe('Hello there');
      expect(await client.rows()).toMatchObject([{ status: 'failed' }, { status: 'ok' }]);
    },
  );

  scene.it('makes its SDK throw an error that comes after a heartbeat', at('anthropic'), async (client) => {
    const held = gate();
    client.script(after(held.opened, failWith(400, {}, 'Not like that.')));
    await expect(READ_BY_SDK[dialect](client, openingAtHead(held))).rejects.toThrow('Not like that.');
  });
});

describe('V10: a heartbeat', () => {
  it('is due within 15 s by default', () => {
    expect(configSchema.parse({ ...scene.config, heartbeat: undefined }).heartbeat).toBeLessThan(15_000);
  });

  scene.it(
    'sends the headers of the attempt under way, and the final ones follow as a comment',
    { backup: {} },
    async (client) => {
      const held = gate();
      client.script(after(held.opened, failWith(503)));
      const { status, headers, whole } = await listen(client, 'chat');
      held.open();
      // On a busy machine the first heartbeat may come before the attempt is sent.
      expect([status, headers.get('x-tollgate-provider') ?? client.name, stepsOf({ headers })]).toEqual([
        200,
        client.name,
        'pending',
      ]);
      expect(await whole).toContain(`\n: x-tollgate-provider: ${client.name}-backup\n`);
      expect(await whole).toMatch(/\n: x-tollgate-trail: \S+=503,\S+=ok\n/);
    },
  );

  scene.it(
    'is all that is added to a stream that passes through, and is not cached',
    { alias: { cache: { ttl: '10m', wait: '30s' } } },
    async (client) => {
      const events = [...chunks({}, false).map((each) => sse(each)), DONE];
      const { first, second, script } = pausing(events, 1);
      client.script(script);
      const stream = await listen(client, 'chat');
      first.open();
      await stream.beatAfter('"Hello"');
      second.open();
      const withoutComments = (text: string): string => text.replace(/^(?::.*\n)+\n/gm, '');
      expect(withoutComments(await stream.whole)).toBe(events.join(''));
      // A stored answer is sent in one piece, so any heartbeat of its own comes before it.
      expect((await client.ask({ stream: true })).text.endsWith(events.join(''))).toBe(true);
      expect(client.seen).toHaveLength(1);
    },
  );

  scene.it('goes out while the gateway runs a tool', { key: { tools: ['lookup'] } }, async (client) => {
    const held = gate();
    client.mock.on(
      undefined,
      after(held.opened, (_, response) => response.end('found')),
    );
    client.script(
      inTurn(answer({ text: 'Looking', toolCalls: [{ id: 'call_1', name: 'lookup', arguments: '{}' }] }), answer()),
    );
    const stream = await listen(client, 'chat', { 'x-tollgate-tools': 'lookup' });
    await stream.beatAfter('"Looking"');
    held.open();
    expect(textOf(await stream.whole)).toBe('Looking\n\nHello there');
  });

  const roomForOne = {
    tenant: { maxWait: '1m' },
    limits: [{ window: 'total', usd: 0.06 }],
    target: { endpoint: 'chat' },
  };
  scene.it('goes out while the call waits in the queue, as an event for Codex', roomForOne, async (client) => {
    const held = gate();
    client.script(after(held.opened));
    const running = client.ask({ max_tokens: 4_000 });
    await until('the first call to arrive', () => client.seen.length === 1);
    const [path, fields] = CALLS.responses;
    const body = { model: client.name, stream: true, max_output_tokens: 4_000, ...fields };
    const waiting = await client.gateway.open(path, { key: client.key, headers: AS_CODEX, body });
    expect([waiting.headers.get('x-tollgate-trail'), client.seen.length]).toEqual(['pending', 1]);
    held.open();
    const types = streamEvents(await waiting.text()).map(({ type }) => type);
    expect([types[0], types.includes('response.completed'), (await running).status]).toEqual(['keepalive', true, 200]);
  });

  scene.it('never enters an unstreamed answer', {}, async (client) => {
    const held = gate();
    client.script(after(held.opened));
    const whole = client.ask();
    await until('the first call to arrive', () => client.seen.length === 1);
    const stream = await listen(client, 'chat');
    held.open();
    expect([(await whole).body.object, textOf(await stream.whole)]).toEqual(['chat.completion', 'Hello there']);
  });
});
