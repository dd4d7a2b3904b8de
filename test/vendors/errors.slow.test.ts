import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { createGzip, gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import type { Cause } from '../../packages/dialects/shared/causes.ts';
import { MAX_BODY_BYTES } from '../../packages/dialects/wire.ts';
import type { CaseClient } from '../support/case-client.ts';
import { testClock } from '../support/clock.ts';
import { chunk, STREAM_HEADERS, sse } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { until } from '../support/waiting.ts';
import { at, call, DIALECTS, refuseWith, stepsOf } from './error-cases.ts';
import { BY_CAUSE, TOO_LONG } from './vendor-errors.ts';

const clock = testClock();
const scene = new Scene({ clock });

const APIS = ['openai', 'openai-compatible', 'anthropic', 'gemini', 'bedrock'] as const;
const given = { backup: { target: { endpoint: 'chat' } }, provider: { breaker: { window: 10_000, minCalls: 10_000 } } };
const clients = Object.fromEntries(APIS.map((api) => [api, scene.add(at(api, given), `at-${api}`)]));

const EFFECTS: Record<Cause, { movesOn: boolean; failures: number; cools: boolean }> = {
  request: { movesOn: false, failures: 0, cools: false },
  target: { movesOn: true, failures: 0, cools: false },
  account: { movesOn: true, failures: 1, cools: false },
  credentials: { movesOn: false, failures: 0, cools: false },
  rate_limit: { movesOn: true, failures: 0, cools: true },
  outage: { movesOn: true, failures: 1, cools: false },
};

async function providerOf({ gateway, name }: CaseClient) {
  return (await gateway.admin('/admin/providers')).body.data.find((row) => row.name === name);
}

describe.each(Object.entries(BY_CAUSE))('V1: through the gateway, the cause %s', (cause, errors) => {
  const rows = Object.entries(errors).map(([what, error], index) => ({ what, error, index }));

  it.each(rows)('$what', async ({ error, index }) => {
    const client = clients[error.api]();
    clock.advance(60_000);
    refuseWith(client, error);
    const before = await providerOf(client);
    const reply = await call(client, DIALECTS[index % DIALECTS.length], { stream: index % 2 === 0 });
    const after = await providerOf(client);
    const { movesOn, ...effects } = EFFECTS[cause];
    expect([reply.status === 200, stepsOf(reply)]).toEqual([movesOn, `${error.status}${movesOn ? ',ok' : ''}`]);
    expect({ failures: after.failures - before.failures, cools: after.cooling.length > 0 }).toEqual(effects);
  });
});

it.each(Object.entries(TOO_LONG))('V11: through the gateway, "too long" from %s', async (_, [error]) => {
  const client = clients[error.api]();
  refuseWith(client, error);
  for (const stream of [false, true]) {
    const [chat, messages, responses] = await Promise.all(DIALECTS.map((dialect) => call(client, dialect, { stream })));
    expect([chat.status, messages.status, responses.status]).toEqual([400, 400, 400]);
    expect([chat.body.error.code, responses.body.error.code]).toEqual(Array(2).fill('context_length_exceeded'));
    expect(messages.body.error.message).toMatch(/^prompt is too long: |^input length and `max_tokens` exceed/);
  }
});

describe('V17: a compressed answer', () => {
  scene.it('is dropped once it has grown past the size bound', { backup: {} }, async (client) => {
    const member = gzipSync(Buffer.alloc(MAX_BODY_BYTES, ' '));
    client.script((_, response) =>
      response.writeHead(200, { 'content-encoding': 'gzip' }).end(Buffer.concat(Array(64).fill(member))),
    );
    expect(stepsOf(await client.ask())).toBe('too_large,ok');
  });

  scene.it('is held back while its caller does not read, and then comes whole', {}, async (client) => {
    const event = sse(chunk({ content: 'word '.repeat(13_000) }));
    const count = 600;
    let sent = 0;
    function* events() {
      for (; sent < count; sent++) yield event;
      yield sse(chunk({}, 'stop'));
    }
    client.script((_, response) => {
      response.writeHead(200, { ...STREAM_HEADERS, 'content-encoding': 'gzip' });
      // Without compression, the sockets' buffers hold only a small part of the stream.
      return pipeline(Readable.from(events()), createGzip({ level: 0 }), response);
    });
    const response = await client.open({ stream: true });
    await until('the provider to be held back', async () => {
      const earlier = sent;
      await sleep(300);
      return sent === earlier;
    });
    expect(sent).toBeLessThan(count);
    expect((await response.text()).split(event).length - 1).toBe(count);
  });
});
