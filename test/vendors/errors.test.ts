import { brotliCompressSync, createGzip, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import Anthropic from '@anthropic-ai/sdk';
import { describe, expect } from 'vitest';
import type { CaseClient } from '../support/case-client.ts';
import { outcomeOf } from '../support/cases.ts';
import { streamEvents } from '../support/json.ts';
import {
  answer,
  chunk,
  chunks,
  completion,
  DONE,
  failWith,
  inTurn,
  type Script,
  STREAM_HEADERS,
  sendJson,
  sendPieces,
  sse,
} from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { messagesEvents, QUESTION, readWithSdk, textOf } from '../support/streams.ts';
import { gate } from '../support/waiting.ts';
import { AS_CODEX, at, call, DIALECTS, named, refuseWith, stepsOf } from './error-cases.ts';
import {
  anthropic,
  bedrock,
  CLAUDE_TOO_LONG,
  LOW_BALANCE,
  MODEL_ERROR,
  OPENAI_TOO_LONG,
  OVERLOADED,
  openAi,
  openRouter,
  RETIRED,
  SPEND_LIMIT,
} from './vendor-errors.ts';

// No test calls the tool.
const scene = new Scene({ settings: { tools: { lookup: { url: 'http://127.0.0.1:9/lookup' } } } });
const COUNT = '/v1/messages/count_tokens';

function claudeSdk({ gateway, key }: CaseClient): Anthropic {
  return new Anthropic({ baseURL: gateway.url, apiKey: key, maxRetries: 0 });
}

function thrownBySdk(client: CaseClient) {
  return claudeSdk(client)
    .messages.create({ model: client.name, max_tokens: 20, messages: QUESTION })
    .catch((error) => error);
}

function count({ gateway, key, name }: CaseClient) {
  return gateway.post(COUNT, key, { model: name, messages: QUESTION });
}

describe('V1: the second target answers, and only it is paid, after', () => {
  for (const [what, error] of Object.entries({
    "Anthropic's low balance": LOW_BALANCE,
    "Anthropic's spend limit": SPEND_LIMIT,
    "Anthropic's 402": anthropic(402, 'billing_error', 'There is an issue with your billing.'),
    "Bedrock's 424": MODEL_ERROR,
    'a retired model': RETIRED,
  })) {
    scene.it(what, at(error.api, { backup: {} }), async (client) => {
      refuseWith(client, error);
      for (const stream of [false, true]) expect(stepsOf(await client.ask({ stream }))).toBe(`${error.status},ok`);
      expect((await client.rows()).map(({ costMicros }) => costMicros)).toEqual([0, 3_000, 0, 3_000]);
    });
  }
});

describe('V1: a count', () => {
  const twoClaudes = (mock) =>
    at('anthropic', { backup: { provider: { api: 'anthropic', baseUrl: mock.origin } } })(mock);

  scene.it('goes to the second target too', twoClaudes, async (client) => {
    client.scriptBackup((_, response) => sendJson(response, 200, { input_tokens: 77 }));
    for (const error of [LOW_BALANCE, RETIRED]) {
      refuseWith(client, error);
      expect((await count(client)).body).toEqual({ input_tokens: 77 });
    }
  });

  scene.it('with no other target is estimated, unless the model is gone', at('anthropic'), async (client) => {
    refuseWith(client, LOW_BALANCE);
    expect((await count(client)).headers.get('x-tollgate-adjusted')).toBe('estimated-count');
    refuseWith(client, RETIRED);
    expect((await count(client)).status).toBe(404);
  });

  scene.it(
    'that Bedrock does not offer for a model it serves stays there',
    at('bedrock', { backup: {} }),
    async (client) => {
      refuseWith(client, bedrock(400, 'Validation', "The provided model doesn't support counting tokens."));
      const { status, headers } = await count(client);
      expect([status, headers.get('x-tollgate-provider')]).toEqual([400, client.name]);
    },
  );

  // The prompt's bytes would cost more than the cap, and its tokens much less.
  const nearCap = (mock) => ({ ...twoClaudes(mock), limits: [{ window: 'total', usd: 0.01 }] });
  scene.it('for a hold moves on from an empty account, and does not call the budget spent', nearCap, async (client) => {
    refuseWith(client, LOW_BALANCE);
    client.scriptBackup(
      inTurn((_, response) => sendJson(response, 200, { input_tokens: 2_000 }), sendPieces(messagesEvents(['Hi']))),
    );
    const reply = await client.ask({
      stream: true,
      max_tokens: 100,
      messages: [{ role: 'user', content: 'word '.repeat(2_000) }],
    });
    expect([textOf(reply.text), stepsOf(reply)]).toEqual(['Hi', 'overloaded,ok']);
  });
});

describe('V11: a prompt that is too long', () => {
  const LONG = [{ role: 'user', content: 'word '.repeat(3_000) }];
  const counted = { target: { contextTokens: 1_000, tokenizer: 'o200k_base' } };

  scene.it("for `contextTokens` is refused in each dialect's form", counted, async (client) => {
    const { status, body } = await call(client, 'messages', { messages: LONG });
    expect([status, body.error.code]).toEqual([400, 'invalid_request']);
    expect(body.error.message).toMatch(/^prompt is too long: 30\d\d tokens > 1000 maximum$/);
    expect(outcomeOf(await call(client, 'chat', { messages: LONG }))).toBe('400 context_length_exceeded');
    expect(outcomeOf(await call(client, 'responses', { input: LONG }))).toBe('400 context_length_exceeded');
    expect(client.seen).toEqual([]);
  });

  scene.it(
    'for Claude is final, and reaches Codex as `response.failed`',
    at('anthropic', { backup: {} }),
    async (client) => {
      refuseWith(client, CLAUDE_TOO_LONG);
      expect(outcomeOf(await call(client, 'responses', { stream: true }))).toBe('400 context_length_exceeded');
      const { status, text } = await call(client, 'responses', { stream: true }, AS_CODEX);
      const failed = { type: 'response.failed', response: { error: { code: 'context_length_exceeded' } } };
      expect([status, streamEvents(text).at(-1)]).toMatchObject([200, failed]);
      expect((await call(client, 'messages')).body.error.message).toBe(CLAUDE_TOO_LONG.body.error.message);
      expect(client.seenByBackup).toEqual([]);
    },
  );

  scene.it(
    'for a vendor that gives no figures gets estimated ones',
    { target: { profile: { contextTokens: 1_000 } } },
    async (client) => {
      refuseWith(client, OPENAI_TOO_LONG);
      const { body } = await call(client, 'messages', { messages: LONG });
      expect(body.error.message).toMatch(/^prompt is too long: \d{4} tokens > 1000 maximum$/);
    },
  );

  scene.it(
    'is recognised inside a stream, before and after its first content',
    { target: { endpoint: 'chat' } },
    async (client) => {
      const error = { message: 'the request exceeds the available context size', n_prompt_tokens: 9_000, n_ctx: 8_192 };
      const message = 'prompt is too long: 9000 tokens > 8192 maximum';
      client.script(sendPieces([sse({ error })]));
      expect((await call(client, 'messages', { stream: true })).body.error.message).toBe(message);
      client.script(sendPieces([sse(chunk({ content: 'half' }), { error })]));
      const lastOf = async (dialect) => streamEvents((await call(client, dialect, { stream: true })).text).at(-1);
      expect((await lastOf('messages')).error.message).toBe(message);
      expect((await lastOf('chat')).error.code).toBe('context_length_exceeded');
      expect((await lastOf('responses')).response.error.code).toBe('context_length_exceeded');
    },
  );
});

describe('V12: what a client acts on survives:', () => {
  scene.it("Anthropic's details, as its SDK's typed errors", at('anthropic'), async (client) => {
    for (const [status, error_code, name] of [
      [400, 'inference_geo_required', 'InferenceGeoRequiredError'],
      [403, 'organization_media_urls_disabled', 'OrganizationMediaURLsDisabledError'],
      [503, 'storage_not_ready', 'StorageNotReadyError'],
      [429, 'ramp_limit_exceeded', 'RampLimitExceededError'],
    ] as const) {
      refuseWith(client, anthropic(status, 'invalid_request_error', 'No.', { error_code, workspace_name: 'Blue Sky' }));
      const thrown = await thrownBySdk(client);
      expect([thrown.name, thrown.details]).toEqual([name, { error_code }]);
    }
  });

  scene.it('no detail of an account that is on hold', at('anthropic'), async (client) => {
    refuseWith(client, anthropic(400, 'invalid_request_error', 'No.', { error_code: 'organization_on_hold' }));
    expect(await thrownBySdk(client)).toMatchObject({ status: 503, details: null });
  });

  scene.it("OpenRouter's reason, in every dialect", at('openai-compatible'), async (client) => {
    const upstream = { error: { message: 'At most 1 image per prompt.' } };
    refuseWith(client, openRouter(400, upstream));
    for (const dialect of DIALECTS) {
      const { message, metadata } = (await call(client, dialect)).body.error;
      expect([message, JSON.parse(metadata.raw)]).toEqual([expect.stringContaining(upstream.error.message), upstream]);
    }
  });

  scene.it('`overloaded_error`, whole and in a stream', at('anthropic'), async (client) => {
    refuseWith(client, OVERLOADED);
    expect(await thrownBySdk(client)).toMatchObject({ status: 503, type: 'overloaded_error' });
    client.script(sendPieces([...messagesEvents(['half']).slice(0, 3), named('error', OVERLOADED.body)]));
    const stream = claudeSdk(client).messages.stream({ model: client.name, max_tokens: 20, messages: QUESTION });
    await expect(stream.finalMessage()).rejects.toMatchObject({
      type: 'overloaded_error',
      error: { error: { code: 'provider_stream_failed' } },
    });
  });

  scene.it("a policy's code in mid-stream, which Codex does not retry", {}, async (client) => {
    const failed = named('response.failed', { response: { error: { code: 'cyber_policy', message: 'Flagged.' } } });
    client.script(sendPieces([named('response.output_text.delta', { delta: 'half' }), failed]));
    const events = streamEvents((await call(client, 'responses', { stream: true })).text);
    expect(events.at(-1).response.error).toMatchObject({ code: 'cyber_policy', message: 'Flagged.' });
  });

  scene.it(
    "a type and a code in mid-stream, with the gateway's tools too",
    { key: { tools: ['lookup'] } },
    async (client) => {
      for (const [error, kept] of [
        [{ type: 'overloaded_error' }, { type: 'overloaded_error', code: 'provider_stream_failed' }],
        [{ code: 'cyber_policy' }, { type: 'invalid_request_error', code: 'cyber_policy' }],
      ]) {
        client.script(sendPieces([sse(chunk({ content: 'half' }), { error: { message: 'No.', ...error } })]));
        const { text } = await client.ask({ stream: true }, { 'x-tollgate-tools': 'lookup' });
        expect(streamEvents(text).at(-1).error).toMatchObject(kept);
      }
    },
  );

  scene.it('`x-should-retry`, which the gateway obeys too', { alias: { retries: 2 } }, async (client) => {
    const adviceAfter = async (status: number, advice: string) => {
      refuseWith(client, { ...openAi(status, 'mock'), headers: { 'x-should-retry': advice } });
      const reply = await client.ask();
      return [stepsOf(reply), reply.headers.get('x-should-retry')];
    };
    expect(await adviceAfter(500, 'false')).toEqual(['500', 'false']);
    expect(await adviceAfter(409, 'true')).toEqual(['409', 'true']);
  });
});

describe('V17: a compressed answer', () => {
  const packed =
    (encoding: string, bytes: Buffer, status = 200): Script =>
    (_, response) =>
      response.writeHead(status, { 'content-encoding': encoding }).end(bytes);

  for (const [what, encoding, pack] of [
    ['gzip', 'gzip', gzipSync],
    ['deflate', 'deflate', deflateSync],
    ['deflate without its header', 'deflate', deflateRawSync],
    ['brotli', 'br', brotliCompressSync],
  ] as const) {
    scene.it(`in ${what} is read whole, streamed and as an error`, {}, async (client) => {
      client.script(packed(encoding, pack(JSON.stringify(completion()))));
      expect((await client.ask()).text).toBe(JSON.stringify(completion()));
      client.script(packed(encoding, pack(sse(...chunks()) + DONE)));
      expect(textOf((await client.ask({ stream: true })).text)).toBe('Hello there');
      client.script(packed(encoding, pack(JSON.stringify(OPENAI_TOO_LONG.body)), 400));
      expect(outcomeOf(await client.ask())).toBe('400 context_length_exceeded');
      expect(await client.spentMicros()).toBe(6_000);
    });
  }

  scene.it('to a count is read', at('anthropic'), async (client) => {
    client.script(packed('gzip', gzipSync('{"input_tokens":77}')));
    expect((await count(client)).body).toEqual({ input_tokens: 77 });
  });

  scene.it('is not asked for', {}, async (client) => {
    await client.ask({}, { 'accept-encoding': 'br' });
    expect(client.seen[0].headers['accept-encoding']).toBe('identity');
  });

  scene.it('that is corrupt or cut short fails over', { backup: {} }, async (client) => {
    const whole = gzipSync(JSON.stringify(completion()));
    for (const bytes of [Buffer.from('not gzip at all'), whole.subarray(0, -20)]) {
      client.script(packed('gzip', bytes));
      expect(stepsOf(await client.ask())).toBe('dropped,ok');
    }
  });

  scene.it('flows as it is flushed, and keeps what came before its connection dropped', {}, async (client) => {
    const seen = gate();
    client.script(async (_, response) => {
      const gzip = createGzip().on('data', (bytes) => response.write(bytes));
      const send = (content: string) =>
        new Promise<void>((resolve) => gzip.write(sse(chunk({ content })), () => gzip.flush(resolve)));
      response.writeHead(200, { ...STREAM_HEADERS, 'content-encoding': 'gzip' });
      await send('one');
      await seen.opened;
      await send(' two');
      setImmediate(() => response.socket.end());
    });
    expect(await readWithSdk(client, () => seen.open())).toMatchObject({
      text: 'one two',
      error: { code: 'provider_stream_failed' },
    });
  });
});

describe("An alias with retries waits out another call's cooling", () => {
  scene.it('if it is short', { alias: { retries: 1 } }, async (client) => {
    // The first call gives up at once, as its provider says.
    client.script(inTurn(failWith(429, { 'retry-after-ms': '400', 'x-should-retry': 'false' }), answer()));
    expect(stepsOf(await client.ask())).toBe('429');
    expect(stepsOf(await client.ask())).toMatch(/^(?:cooling,)?ok$/);
  });

  scene.it('but not a long one', { alias: { retries: 1 } }, async (client) => {
    client.script(failWith(429, { 'retry-after': '30' }));
    await client.ask();
    const reply = await client.ask();
    expect([outcomeOf(reply), stepsOf(reply)]).toEqual(['429 provider_rate_limited', 'cooling']);
  });
});
