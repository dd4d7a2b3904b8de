import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { configSchema } from '../../packages/config/schema/config.ts';
import { CHAT, chatBody, FREE_INPUT, outcomeOf } from '../support/cases.ts';
import {
  after,
  answer,
  chunk,
  chunks,
  DONE,
  inTurn,
  STREAM_HEADERS,
  sendJson,
  sendPieces,
  sse,
  stall,
} from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { messagesEvents, QUESTION, readWithSdk } from '../support/streams.ts';
import { gate, times, until } from '../support/waiting.ts';
import { messageStart, named, PacedVendor } from './paced-vendor.ts';

const SHEET_P = { input: 2, output: 10 };
const OPUS = { price: { input: 5, output: 25 }, target: { maxOutputTokens: 128_000 } };
const FOR_EVER = new Promise(() => {});
const scene = new Scene({ hasLogInMemory: true });

const atClaude =
  (given = {}) =>
  (mock) => ({ ...given, provider: { api: 'anthropic', baseUrl: mock.origin, ...given.provider } });

/** Leaves once the provider has had the request for this long. Gives its row. */
async function abandon(client, fields, ms, path = CHAT) {
  const leave = new AbortController();
  const count = client.seen.length;
  const body = chatBody(client.name, { stream: true, ...fields });
  client.gateway.open(path, { key: client.key, body, signal: leave.signal }).catch(() => {});
  await until('the call to reach the provider', () => client.seen.length > count);
  await sleep(ms);
  leave.abort();
  return until('its row', async () => (await client.rows())[0]);
}

describe('A stream that ends without usage', () => {
  const counting = (script) => (request, response) =>
    request.path.endsWith('/count_tokens') ? sendJson(response, 200, { input_tokens: 8 }) : script(request, response);

  scene.it(
    'Q1: costs its input and its time, if the caller leaves before the headers',
    atClaude(OPUS),
    async (client) => {
      client.script(counting(stall));
      const row = await abandon(client, { max_tokens: 128_000 }, 1_000);
      expect(row).toMatchObject({
        status: 'aborted',
        estimated: true,
        inputTokens: 8,
        costMicros: 40 + row.outputTokens * 25,
      });
      expect(row.outputTokens).toBeGreaterThanOrEqual(250);
      expect(row.outputTokens).toBeLessThanOrEqual(row.latencyMs / 4 + 20);
      await until('the connection to close', () => client.seen[0].closed);
    },
  );

  scene.it('Q1: and so if the provider drops the connection', atClaude(OPUS), async (client) => {
    client.script((_, response) => sleep(500).then(() => response.destroy()));
    expect(outcomeOf(await client.ask({ stream: true, max_tokens: 128_000 }))).toBe('503 no_provider_available');
    const [row] = await client.rows();
    expect(row).toMatchObject({ status: 'unconfirmed', estimated: true });
    expect(row.inputTokens).toBeLessThan(120);
    expect(row.outputTokens).toBeGreaterThanOrEqual(125);
    expect(row.outputTokens).toBeLessThanOrEqual(row.latencyMs / 4 + 20);
  });

  const pace = 40_000;
  const capped = {
    price: SHEET_P,
    target: { tokensPerSecond: pace, maxOutputTokens: 30_000 },
    limits: [{ window: 'total', usd: 1 }],
  };
  for (const [when, leave] of [
    ['after the answer has begun', async (response) => (await response).body.cancel()],
    [
      'during the reasoning',
      (response, controller) => Promise.all([response.catch(() => {}), sleep(250).then(() => controller.abort())]),
    ],
  ]) {
    scene.it(
      `Q3: pays for hidden reasoning, and the cap stops 40 callers who leave ${when}`,
      capped,
      async (client) => {
        const vendor = new PacedVendor(pace, () => ({ stretches: [20_000, 1, 9_000] }));
        client.script(vendor.script);
        for (let call = 0; call < 40; call++) {
          const controller = new AbortController();
          const response = client.open({ stream: true, max_tokens: 30_000 }, controller.signal);
          if ((await client.limit()).spent > 700_000) expect((await response).status).toBe(429);
          else await leave(response, controller);
          await until('the hold to end', async () => (await client.limit()).held === 0, undefined, 5);
        }
        expect(vendor.calls.length).toBeGreaterThanOrEqual(3);
        expect(vendor.billMicros(SHEET_P)).toBeLessThanOrEqual(await client.spentMicros());
        expect(await client.spentMicros()).toBeLessThanOrEqual(1_000_000);
      },
    );
  }

  scene.it(
    'Q3: pays for audio by its time, at the rate of audio',
    { price: { ...SHEET_P, audioOutput: 80 } },
    async (client) => {
      client.script((_, response) => {
        const timer = setInterval(() => response.write(sse(chunk({ audio: { data: 'AAAA', transcript: 'a' } }))), 20);
        response.once('close', () => clearInterval(timer)).writeHead(200, STREAM_HEADERS);
      });
      const row = await abandon(client, { modalities: ['text', 'audio'] }, 400);
      expect(row.outputTokens).toBeGreaterThanOrEqual(100);
      expect(row.costMicros).toBe(row.inputTokens * 2 + row.outputTokens * 80);
    },
  );

  scene.it('pays for each choice, and never for more than its limit', { price: FREE_INPUT }, async (client) => {
    client.script(stall);
    expect(await abandon(client, { n: 3, max_tokens: 20 }, 100)).toMatchObject({ outputTokens: 60, costMicros: 600 });
  });

  for (const [how, usd] of [
    ['to fit its cap', 0.5],
    ['only now', 100],
  ]) {
    scene.it(
      `Q4: pays for a prompt of 150,000 tokens that was counted ${how}`,
      { price: SHEET_P, limits: [{ window: 'total', usd }] },
      async (client) => {
        client.script(sendPieces([sse(chunk({ content: 'on' })), FOR_EVER]));
        const row = await abandon(
          client,
          { messages: [{ role: 'user', content: ' international'.repeat(150_000) }] },
          0,
        );
        expect(row.inputTokens).toBeGreaterThanOrEqual(150_000);
        expect(row.inputTokens).toBeLessThan(150_100);
      },
    );
  }

  for (const [when, block, lines] of [
    ['no fee before a tool of the provider has begun', { type: 'text', text: '' }, ['input', 'output']],
    [
      'an advisor by its time',
      { type: 'server_tool_use', id: 'srvtoolu_1', name: 'advisor', input: {} },
      ['input', 'output', 'heldFees'],
    ],
  ]) {
    scene.it(`pays for ${when}`, atClaude(), async (client) => {
      client.script(
        sendPieces([
          named(messageStart(10), { type: 'content_block_start', index: 0, content_block: block }),
          FOR_EVER,
        ]),
      );
      const tools = [{ type: 'advisor_20260301', name: 'advisor', model: 'claude-opus-4-6' }];
      const row = await abandon(client, { max_tokens: 4_000, tools }, 100, '/v1/messages');
      expect(row.lines.map(({ meter }) => meter)).toEqual(lines);
      expect(row.costMicros).toBeLessThan(100 + row.outputTokens * 50);
    });
  }

  scene.it('keeps the input that the provider reported, with its cache reads', atClaude(), async (client) => {
    const start = messageStart(10);
    start.message.usage.cache_read_input_tokens = 90_000;
    client.script(sendPieces([named(start), FOR_EVER]));
    const row = await abandon(client, {}, 100);
    expect(row).toMatchObject({ inputTokens: 90_010, costMicros: 20 + 18_000 + row.outputTokens * 10 });
  });
});

describe('A call whose caller leaves is read on for its usage', () => {
  const EXACT = [{ status: 'aborted', costMicros: 3_000, estimated: false }];

  async function leaveThenAnswer(client, fields, usageSent) {
    const leave = new AbortController();
    client.open(fields, leave.signal).catch(() => {});
    await until('the call to reach the provider', () => client.seen.length === 1);
    await sleep(100);
    leave.abort();
    await sleep(100);
    usageSent.open();
    return until('its row', async () => (await client.rows()).length === 1 && client.rows());
  }

  scene.it('if it is not streamed', {}, async (client) => {
    const usageSent = gate();
    client.script(after(usageSent.opened));
    expect(await leaveThenAnswer(client, {}, usageSent)).toMatchObject(EXACT);
  });

  scene.it('if its answer has finished', {}, async (client) => {
    const usageSent = gate();
    const events = chunks();
    client.script(sendPieces([sse(...events.slice(0, -1)), usageSent.opened, sse(events.at(-1)) + DONE]));
    expect(await leaveThenAnswer(client, { stream: true }, usageSent)).toMatchObject(EXACT);
  });

  scene.it(
    'but not at a target with readOn: false, where it costs its time',
    { target: { readOn: false } },
    async (client) => {
      const usageSent = gate();
      client.script(after(usageSent.opened));
      const [row] = await leaveThenAnswer(client, {}, usageSent);
      expect(row).toMatchObject({ status: 'aborted', estimated: true });
      expect(row.outputTokens).toBeLessThanOrEqual(row.latencyMs / 4 + 20);
    },
  );
});

describe('A connection that the provider resets', () => {
  const reset = (_, response) => response.socket.resetAndDestroy();

  for (const [how, close] of [
    ['reset', reset],
    ['closed', (_, response) => response.socket.end()],
  ]) {
    scene.it(`Q2: is replaced in silence if it is ${how} as it is reused`, {}, async (client) => {
      const sockets = [];
      const script = inTurn(answer(), answer(), close, answer());
      client.script((request, response) => {
        sockets.push(response.socket);
        return script(request, response);
      });
      await times(2, () => client.ask());
      const reply = await client.ask();
      expect(reply.headers.get('x-tollgate-trail')).toBe(`${client.name}/${client.name}=ok`);
      expect(sockets.slice(0, 3)).not.toContain(sockets[3]);
      expect((await client.rows()).map((row) => row.costMicros)).toEqual([3_000, 3_000, 3_000]);
    });
  }

  scene.it('Q2: is replaced only once', {}, async (client) => {
    client.script(inTurn(answer(), reset));
    await client.ask();
    expect(outcomeOf(await client.ask())).toBe('503 no_provider_available');
    expect(client.seen).toHaveLength(3);
  });

  scene.it('later than that costs an unstreamed call its hold', { price: FREE_INPUT }, async (client) => {
    client.script(inTurn(answer(), (request, response) => sleep(400).then(() => reset(request, response))));
    await client.ask();
    expect((await client.ask({ max_tokens: 700 })).headers.get('x-tollgate-cost-micros')).toBe('7000');
    expect(client.seen).toHaveLength(2);
  });
});

describe('A slow answer', () => {
  const timeouts = (given) => ({ provider: { timeouts: given } });

  scene.it(
    'Q5: has `answer` to come in if it is not streamed',
    timeouts({ firstToken: '50ms', answer: '1m' }),
    async (client) => {
      client.script(after(sleep(300)));
      expect(outcomeOf(await client.ask())).toBe('ok');
    },
  );

  scene.it(
    "Q5: is not retried by the caller's SDK once its timeout has been charged",
    timeouts({ answer: '100ms' }),
    async (client) => {
      client.script(stall);
      const call = client.sdk.chat.completions.create({ model: client.name, messages: QUESTION }, { maxRetries: 2 });
      await expect(call).rejects.toMatchObject({ status: 503 });
      expect(await client.rows()).toMatchObject([{ status: 'unconfirmed', errorCode: 'timeout' }]);
    },
  );

  it.each([
    [undefined, { firstToken: 300_000, betweenTokens: 300_000, answer: 600_000 }],
    [{ firstToken: '5s' }, { firstToken: 5_000, betweenTokens: 300_000, answer: 5_000 }],
  ])('Q5, Q6: has time to reason by default, given %j', (given, expected) => {
    const config = configSchema.parse({ providers: { demo: { api: 'demo', timeouts: given } } });
    expect(config.providers.demo.timeouts).toMatchObject(expected);
  });

  scene.it(
    'Q6: is alive while Claude thinks unseen, past firstToken',
    atClaude(timeouts({ firstToken: '1s' })),
    async (client) => {
      const [start, ...rest] = messagesEvents(['Hello']).map((event) => event.replace('"index":0', '"index":1'));
      client.script(async (_, response) => {
        const thinking = {
          type: 'content_block_start',
          index: 0,
          content_block: { type: 'thinking', thinking: '', signature: '' },
        };
        response.writeHead(200, STREAM_HEADERS).write(start + named(thinking));
        for (let ping = 0; ping < 3; ping++) await sleep(450).then(() => response.write(named({ type: 'ping' })));
        response.end(named({ type: 'content_block_stop', index: 0 }) + rest.join(''));
      });
      expect(await readWithSdk(client)).toMatchObject({ text: 'Hello', error: undefined });
    },
  );

  scene.it(
    'Q6: is alive once a Responses stream has opened its reasoning',
    { ...timeouts({ firstToken: '1s' }), target: { endpoint: 'responses' } },
    async (client) => {
      const message = { id: 'msg_1', type: 'message', role: 'assistant', content: [] };
      const response = {
        id: 'resp_1',
        status: 'completed',
        output: [],
        usage: { input_tokens: 1_000, output_tokens: 100 },
      };
      const opening = named({
        type: 'response.output_item.added',
        output_index: 0,
        item: { id: 'rs_1', type: 'reasoning', summary: [] },
      });
      const rest = named(
        { type: 'response.output_item.added', output_index: 1, item: message },
        { type: 'response.output_text.delta', output_index: 1, content_index: 0, item_id: 'msg_1', delta: 'Hello' },
        { type: 'response.completed', response },
      );
      client.script((request, answer) => sendPieces([opening, sleep(1_300), rest])(request, answer));
      expect(await readWithSdk(client)).toMatchObject({ text: 'Hello', error: undefined });
      expect(await client.rows()).toMatchObject([{ costMicros: 3_000, estimated: false }]);
    },
  );

  scene.it('Q6: is not alive by pings alone', atClaude(timeouts({ firstToken: '300ms' })), async (client) => {
    client.script((_, response) => {
      const timer = setInterval(() => response.write(named({ type: 'ping' })), 50);
      response
        .once('close', () => clearInterval(timer))
        .writeHead(200, STREAM_HEADERS)
        .write(named(messageStart(9)));
    });
    expect(outcomeOf(await client.ask({ stream: true }))).toBe('503 no_provider_available');
    expect(await client.rows()).toMatchObject([{ errorCode: 'timeout', inputTokens: 9, estimated: true }]);
  });
});
