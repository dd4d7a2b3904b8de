import Anthropic from '@anthropic-ai/sdk';
import { describe, expect } from 'vitest';
import type { CaseClient } from '../support/case-client.ts';
import { CHAT, chatBody, DEAR_OUTPUT, outcomeOf } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import {
  after,
  answer,
  chunk,
  chunks,
  completion,
  DONE,
  failWith,
  inTurn,
  type Script,
  sendJson,
  sendPieces,
  sse,
  usage,
} from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { gate, times, until } from '../support/waiting.ts';
import { call, DIALECTS } from '../vendors/error-cases.ts';
import { cached, cacheOf, numbered, saying, textOf } from './support.ts';

const READER_KEY = 'reader-key-0123456789';

async function twice(client: CaseClient, fields: object = {}, headers?: Record<string, string>) {
  return [cacheOf(await client.ask(fields, headers)), cacheOf(await client.ask(fields, headers))];
}

async function entriesOf({ gateway, name }: CaseClient): Promise<number> {
  return (await gateway.admin(`/admin/cache?model=${name}`)).body.data[0].entries;
}

describe('The exact cache', () => {
  const clock = testClock();
  const scene = new Scene({
    clock,
    settings: { admins: { finance: { secret: READER_KEY, role: 'reader' } } },
  });
  const neighbour = scene.add({});

  scene.it('answers a repeat for nothing, and counts its tokens apart', cached(), async (client) => {
    client.script(numbered());
    const replies = await times(3, () => client.ask(), 1);
    expect(replies.map(cacheOf)).toEqual(['miss', 'hit', 'hit']);
    expect(replies.map(({ text }) => text)).toEqual(Array(3).fill(replies[0].text));
    expect(Object.fromEntries(replies[1].headers)).toMatchObject({
      'x-tollgate-cost-micros': '0',
      'x-tollgate-model-calls': '0',
      'x-tollgate-provider': client.name,
    });
    expect(client.seen).toHaveLength(1);
    const rows = await client.rows();
    const hit = { status: 'cached', costMicros: 0, inputTokens: 0, savedMicros: 3_000, replayedTokens: 1_100 };
    expect(rows).toMatchObject([{ status: 'ok', costMicros: 3_000 }, hit, hit]);
    expect(rows[1].requestDigest).toBe(rows[0].requestDigest);
    expect((await client.gateway.admin(`/admin/spend?tenant=${client.name}`)).body).toMatchObject({
      data: [{ calls: 1, inputTokens: 1_000, outputTokens: 100, costMicros: 3_000 }],
      savings: { cacheHits: 2, savedMicros: 6_000, replayedTokens: 2_200 },
    });
    expect(await client.limit()).toMatchObject({ spent: 3_000, held: 0 });
  });

  for (const [what, delta, finish] of [
    ['empty', { content: '' }, 'stop'],
    ['blank', { content: ' \n\u00a0' }, 'stop'],
    ['only reasoning', { reasoning_content: 'Let me think' }, 'length'],
    ['filtered', { content: 'Half of' }, 'content_filter'],
    ['refused', { refusal: 'I cannot help with that.' }, 'stop'],
  ] as const) {
    scene.it(
      `V18: keeps no answer that is ${what}, in any dialect`,
      cached({}, { target: { endpoint: 'chat' } }),
      async (client) => {
        const message = { role: 'assistant', ...delta };
        const useless: Script = (request, response) =>
          request.body.stream
            ? sendPieces([sse(chunk(message), chunk({}, finish)), DONE])(request, response)
            : sendJson(response, 200, { ...completion(), choices: [{ index: 0, message, finish_reason: finish }] });
        for (const dialect of DIALECTS) {
          for (const stream of [false, true]) {
            client.script(inTurn(useless, answer()));
            const replies = await times(3, () => call(client, dialect, { stream }), 1);
            expect(replies.map(cacheOf), `${dialect} ${stream}`).toEqual(['miss', 'miss', 'hit']);
            expect(replies[0].status).toBe(200);
          }
        }
      },
    );
  }

  scene.it(
    'V18: keeps an answer that is only a tool call',
    cached({}, { target: { endpoint: 'chat' } }),
    async (client) => {
      client.script(answer({ toolCalls: [{ id: 'call_1', name: 'now', arguments: '' }] }));
      for (const dialect of DIALECTS) {
        for (const stream of [false, true])
          expect((await times(2, () => call(client, dialect, { stream }), 1)).map(cacheOf)).toEqual(['miss', 'hit']);
      }
    },
  );

  scene.it('V18: shares no empty answer with the requests that wait for it', cached(), async (client) => {
    const held = gate();
    client.script(inTurn(after(held.opened, answer({ text: '' })), answer()));
    const replies = times(4, () => client.ask());
    await until('the first call to arrive', () => client.seen.length === 1);
    held.open();
    expect((await replies).map(textOf).sort()).toEqual(['', 'Hello there', 'Hello there', 'Hello there']);
  });

  scene.it('has no part in an alias without one', {}, async (client) => {
    expect(await twice(client)).toEqual([null, null]);
  });

  scene.it('misses when any one thing changes', cached({}, { otherKeys: { other: {} } }), async (client) => {
    const history = (image: string, result: string) => [
      { role: 'user', content: [{ type: 'image_url', image_url: { url: `data:image/png;base64,${image}` } }] },
      { role: 'assistant', tool_calls: [{ id: 'c', type: 'function', function: { name: 'f', arguments: '{}' } }] },
      { role: 'tool', tool_call_id: 'c', content: result },
    ];
    const base = { messages: history('AAAA', 'a b') };
    expect(await twice(client, base)).toEqual(['miss', 'hit']);
    const fields = [
      { reasoning_effort: 'low' },
      { thinking: { type: 'enabled', budget_tokens: 1_024 } },
      { system: 'Be brief' },
      { tools: [{ type: 'function', function: { name: 'f' } }] },
      { response_format: { type: 'json_object' } },
      { seed: 1 },
      { temperature: 0 },
      { never_heard_of: true },
      { user: 'ann' },
      { stream: true },
      { messages: history('AAAB', 'a b') },
      { messages: history('AAAA', 'ab') },
    ];
    for (const changed of fields) {
      expect(await twice(client, { ...base, ...changed }), JSON.stringify(changed)).toEqual(['miss', 'hit']);
    }
    for (const name of ['anthropic-beta', 'anthropic-version', 'x-tollgate-user', 'x-tollgate-data-version']) {
      for (const value of ['1', '2'])
        expect(await twice(client, base, { [name]: value }), name).toEqual(['miss', 'hit']);
    }
    const body = chatBody(client.name, base);
    expect(cacheOf(await client.withKey('other').post(body))).toBe('miss');
    expect(cacheOf(await neighbour().post(body))).toBe('miss');
    expect(cacheOf(await client.post(body, { 'x-tollgate-tags': 'team=a' }))).toBe('hit');
  });

  scene.it('ignores whitespace and top-level order, but not digits or nested order', cached(), async (client) => {
    const rest = `"model":"${client.name}","messages":[{"role":"user","content":"a \\" b"}]`;
    const bodies = [
      `{${rest},"seed":9007199254740992,"x":{"z":1,"10":2}}`,
      `\r\n{ "x" : {\t"z": 1, "10": 2 },\n  "seed": 9007199254740992, ${rest.replace('[{', '[ { ')} }\n`,
      `{${rest},"seed":9007199254740993,"x":{"z":1,"10":2}}`,
      `{${rest},"seed":9007199254740992,"x":{"10":2,"z":1}}`,
    ];
    expect((await times(4, (at) => client.post(bodies[at]), 1)).map(cacheOf)).toEqual(['miss', 'hit', 'miss', 'miss']);
  });

  scene.it('replays a NUL, its escaped spelling and big integers as they came', cached(), async (client) => {
    for (const text of ['a\u0000b ñ語🦉', 'a\\u0000b ñ語🦉']) {
      const body = `{"choices":[{"message":{"content":${JSON.stringify(text)}}}],"n":12345678901234567891}`;
      client.script(sendPieces([body], 200, { 'content-type': 'application/json' }));
      const replies = await times(2, () => client.ask({ ...saying(text), user: text, metadata: { [text]: 'x' } }), 1);
      expect(replies.map((reply) => [cacheOf(reply), reply.text])).toEqual([
        ['miss', body],
        ['hit', body],
      ]);
    }
    expect(await client.rows()).toHaveLength(4);
  });

  scene.it("replays streams that each dialect's SDK reads", cached(), async (client) => {
    const { name: model, sdk: openai } = client;
    client.script(numbered());
    const anthropic = new Anthropic({ baseURL: client.gateway.url, apiKey: client.key });
    const messages = [{ role: 'user' as const, content: 'Hello' }];
    const chat = () => openai.chat.completions.stream({ model, messages }).finalContent();
    const claude = () => anthropic.messages.stream({ model, messages, max_tokens: 200 }).finalText();
    expect([await chat(), await chat(), await claude(), await claude()].join()).toBe(
      'answer 1,answer 1,answer 2,answer 2',
    );
    const hits = (await client.rows()).filter(({ status }) => status === 'cached');
    expect(hits).toMatchObject(Array(2).fill({ savedMicros: 3_000, replayedTokens: 1_100 }));
  });

  scene.it('keeps no error, and no stream that broke or was abandoned', cached(), async (client) => {
    const half = sse(chunk({ content: 'half' }));
    const stalled = sendPieces([half, gate().opened]);
    const inError = sendPieces([sse(...chunks({ finishReason: 'error' })), DONE]);
    client.script(inTurn(failWith(400), sendPieces([half]), inError, stalled, answer()));
    expect((await client.ask({ stream: true })).status).toBe(400);
    expect((await client.ask({ stream: true })).text).toContain('provider_stream_failed');
    await client.ask({ stream: true });
    const abandon = new AbortController();
    await client.open({ stream: true }, abandon.signal);
    abandon.abort();
    expect(await twice(client, { stream: true })).toEqual(['miss', 'hit']);
    expect(client.seen).toHaveLength(5);
  });

  const poor = { price: DEAR_OUTPUT, limits: [{ window: 'total', usd: 0.05 }] };
  scene.it('keeps no answer that a low budget cut short', cached({}, poor), async (client) => {
    client.script(answer({ finishReason: 'length', usage: usage(1, 1) }));
    expect(await twice(client)).toEqual(['miss', 'miss']);
    expect(await twice(client, { stream: true })).toEqual(['miss', 'miss']);
    expect(await twice(client, { max_tokens: 20 })).toEqual(['miss', 'hit']);
    client.script(answer({ usage: usage(1, 1) }));
    expect(await twice(client)).toEqual(['miss', 'hit']);
  });

  scene.it('makes one call for identical requests that overlap', cached(), async (client) => {
    for (const stream of [false, true]) {
      const { opened, open } = gate();
      client.script(after(opened, numbered()));
      const before = client.seen.length;
      const replies = times(12, () => client.ask({ stream }));
      await until('the call', () => client.seen.length > before);
      await client.gateway.admin('/admin/cache');
      open();
      expect((await replies).map(cacheOf).sort()).toEqual([...Array(11).fill('hit'), 'miss']);
      expect(client.seen).toHaveLength(before + 1);
    }
  });

  scene.it('gives those who waited for a failed call an answer of their own', cached(), async (client) => {
    const { opened, open } = gate();
    client.script(inTurn(after(opened, failWith(400)), answer()));
    const replies = times(5, () => client.ask());
    await until('the call', () => client.seen.length > 0);
    open();
    expect((await replies).map(({ status }) => status).sort()).toEqual([200, 200, 200, 200, 400]);
    expect(client.seen).toHaveLength(2);
  });

  scene.it('obeys Cache-Control', cached(), async (client) => {
    client.script(numbered());
    const texts: string[] = [];
    for (const control of ['no-store', '', 'No-Cache', '', 'private, no-store', 'max-age=600', 'max-age=0']) {
      texts.push(textOf(await client.ask({}, { 'cache-control': control })));
    }
    expect(texts.map((text) => text.slice(-1)).join('')).toBe('1233435');
  });

  scene.it('keeps nothing that depends on state at the provider', cached(), async (client) => {
    for (const fields of [{ container: 'c' }, { mcp_servers: [] }, { prompt: { id: 'p' } }]) {
      expect(await twice(client, fields)).toEqual(['miss', 'miss']);
    }
  });

  scene.it('gives a suspended tenant or a revoked key no hit', cached(), async ({ gateway, name }) => {
    const key = 'sk-test-managed-0123456789';
    await gateway.admin('/admin/tenants', { body: { name: 'managed', keys: { app: { secret: key } } } });
    const ask = () => gateway.post(CHAT, key, chatBody(name));
    const suspend = (suspended: boolean) =>
      gateway.admin('/admin/tenants/managed', { method: 'PATCH', body: { suspended } });
    await ask();
    await suspend(true);
    expect(outcomeOf(await ask())).toBe('403 tenant_suspended');
    await suspend(false);
    expect(cacheOf(await ask())).toBe('hit');
    await gateway.admin('/admin/tenants/managed/keys/app', { method: 'DELETE' });
    expect(outcomeOf(await ask())).toBe('401 invalid_api_key');
    expect((await gateway.calls({ tenant: 'managed' })).slice(0, 3).map(({ status }) => status)).toEqual([
      'ok',
      'refused',
      'cached',
    ]);
  });

  scene.it('is purged by entry, tenant or alias', cached(), async (client) => {
    const { gateway, name } = client;
    const askAll = async () => [
      await client.ask(saying('a')),
      await client.ask(saying('b')),
      await neighbour().post(chatBody(name)),
    ];
    const entry = String((await askAll())[0].headers.get('x-tollgate-cache-entry'));
    expect((await gateway.cli('cache', 'purge', '--entry', entry)).stdout).toBe('Purged 1 entry.\n');
    expect((await askAll()).map(cacheOf)).toEqual(['miss', 'hit', 'hit']);
    expect((await gateway.admin('/admin/cache', { method: 'DELETE', body: { tenant: name } })).body.purged).toBe(2);
    expect((await askAll()).map(cacheOf)).toEqual(['miss', 'miss', 'hit']);
    expect((await gateway.admin(`/admin/cache?model=${name}`, { method: 'DELETE' })).body.purged).toBe(3);
    expect((await askAll()).map(cacheOf)).toEqual(['miss', 'miss', 'miss']);

    const refused = [
      await gateway.admin('/admin/cache?tennant=x', { method: 'DELETE' }),
      await gateway.admin('/admin/cache?tenant=', { method: 'DELETE' }),
      await gateway.admin('/admin/cache', { method: 'DELETE', key: READER_KEY }),
      await gateway.admin('/admin/cache/samples', { key: READER_KEY }),
    ];
    expect(refused.map(({ status }) => status)).toEqual([400, 400, 403, 403]);
    expect(await gateway.cli('cache', 'purge')).toMatchObject({ code: 1, stderr: expect.stringContaining('--all') });
    expect((await gateway.cli('cache', 'status', '--model', name)).stdout).toMatch(new RegExp(`${name} +3 `));
  });

  scene.it('keeps no answer that was asked for before a purge', cached(), async (client) => {
    const { opened, open } = gate();
    client.script(after(opened));
    const running = client.ask();
    await until('the call', () => client.seen.length > 0);
    await client.gateway.admin(`/admin/cache?tenant=${client.name}`, { method: 'DELETE' });
    open();
    expect((await running).status).toBe(200);
    expect(await twice(client)).toEqual(['miss', 'hit']);
  });

  for (const bound of [{ maxEntries: 2 }, { maxMegabytes: 0.01 }]) {
    scene.it(`drops the oldest entries beyond ${Object.keys(bound)}`, cached(bound), async (client) => {
      client.script(answer({ text: 'x'.repeat(4_000) }));
      await times(4, (seed) => client.ask({ seed }), 1);
      await until('two entries to be left', async () => (await entriesOf(client)) === 2);
      expect((await times(4, (at) => client.ask({ seed: 3 - at }), 1)).map(cacheOf).join()).toBe('hit,hit,miss,miss');
    });
  }

  scene.it('stores a fresh answer whose entry was evicted meanwhile', cached({ maxEntries: 1 }), async (client) => {
    const { opened, open } = gate();
    client.script(inTurn(answer(), after(opened, answer({ text: 'fresh' })), answer()));
    await client.ask();
    const running = client.ask({}, { 'cache-control': 'no-cache' });
    await until('the call', () => client.seen.length > 1);
    clock.advance(1);
    await client.ask(saying('another'));
    await until('the eviction', async () => (await entriesOf(client)) === 1);
    clock.advance(1);
    open();
    await running;
    expect(textOf(await client.ask())).toBe('fresh');
  });

  const clamped = scene.add(cached());
  scene.it("misses once the pinned model or the key's clamp has changed", cached(), async (client) => {
    const { gateway, name } = client;
    await Promise.all([client.ask(), clamped().ask()]);
    const config = JSON.parse(JSON.stringify(scene.config));
    config.models[name].targets[0].model = 'successor';
    config.tenants[clamped().name].keys.app.maxOutputTokens = 500;
    gateway.rewriteConfig(config);
    await gateway.reload();
    await until('the new model', async () => (await gateway.admin('/admin/models')).text.includes('successor'));
    await until('the clamp', async () =>
      (await gateway.admin(`/admin/tenants/${clamped().name}/keys/app`)).text.includes(':500'),
    );
    expect([await twice(client), await twice(clamped())]).toEqual(Array(2).fill(['miss', 'hit']));
  });

  const brief = scene.add(cached({}, { tenant: { retention: { ttl: '1m' } } }));
  const keepsNothing = scene.add(cached({}, { tenant: { retention: { ttl: '0s' } } }));
  scene.it("forgets after the alias's TTL, or the tenant's if that is shorter", cached(), async (client) => {
    expect(await twice(keepsNothing())).toEqual(['miss', 'miss']);
    await Promise.all([client.ask(), brief().ask()]);
    clock.advance(120_000);
    expect([cacheOf(await client.ask()), cacheOf(await brief().ask())]).toEqual(['hit', 'miss']);
    clock.advance(480_000);
    expect(await twice(client)).toEqual(['miss', 'hit']);
  });
});
