import { describe, expect, it } from 'vitest';
import { MAX_CHAIN_LENGTH } from '../../packages/features/policy/history/store.ts';
import { queryDatabase } from '../cache/support.ts';
import type { Answer } from '../dialects/callers/caller.ts';
import { targetOf } from '../dialects/rig.ts';
import { keyOf, outcomeOf } from '../support/cases.ts';
import { describeBothWays } from '../support/deployments.ts';
import type { Json } from '../support/json.ts';
import { jsonWire } from '../support/vendors/vendor.ts';
import { until } from '../support/waiting.ts';
import { ConversationSite, saying, WEATHER } from './conversation-site.ts';

const KEEPING = { retention: { ttl: '1h', content: true } };
const PNG = `data:image/png;base64,${Buffer.alloc(90, 7).toString('base64')}`;
const TRANSLATED = ['anthropic', 'gemini', 'bedrock', 'compatible'] as const;

const resultsOf = ({ calls }: Answer) =>
  calls.map(({ id }) => ({ type: 'function_call_output', call_id: id, output: 'sunny' }));

/** The Vercel AI SDK names reasoning and text by id, and sends calls whole. */
function referencesTo({ raw }: Answer): object[] {
  return raw.output.map(({ id, type, call_id, name, arguments: text }: Json) =>
    type === 'function_call' ? { type, call_id, name, arguments: text } : { type: 'item_reference', id },
  );
}

describeBothWays('Responses that a request only names', (newCluster) => {
  const site = new ConversationSite({
    newCluster,
    aliases: {
      ...Object.fromEntries(TRANSLATED.map((kind) => [kind, [kind]])),
      openai: ['openai'],
      strict: [targetOf('openai', { provider: 'strict' })],
      openaiFirst: ['openai', 'anthropic'],
      claudeFirst: ['anthropic', 'openai'],
      twoAccounts: ['openai', 'azure'],
      dear: [targetOf('anthropic', { price: { input: 100, output: 1 }, tokenizer: 'none' })],
    },
    providers: ({ openai }) => ({ strict: { ...openai, foreignIds: 'refuse' } }),
    tenants: {
      acme: KEEPING,
      other: KEEPING,
      plain: {},
      sparing: { ...KEEPING, limits: [{ provider: 'openai', window: 'total', usd: 0.004 }] },
      brief: { retention: { ttl: '3s', content: true } },
      swapping: { ...KEEPING, redaction: { action: 'swap' } },
      capped: { ...KEEPING, limits: [{ window: 'total', usd: 3 }] },
      cappedToo: { limits: [{ window: 'total', usd: 3 }] },
    },
  });
  const say = (tenant: string, model: string, input: Json, fields: object = {}) =>
    site.post(tenant, { model, input, max_output_tokens: 100, ...fields });
  const follow = (tenant: string, model: string, { body }: { body: Json }, input: Json = 'Go on') =>
    say(tenant, model, input, { previous_response_id: body.id });

  const STYLES = {
    previous_response_id: (_: object[], last: Answer, added: object[]) => ({
      input: added,
      fields: { previous_response_id: last.raw.id },
    }),
    item_reference: (input: object[], last: Answer, added: object[]) => ({
      input: [...input, ...referencesTo(last), ...added],
      fields: {},
    }),
  };

  /** A question, a tool's result and a follow-up. Gives the vendor that answered each. */
  async function converse(style: string, model: string, stream: boolean, beforeTurn = (_turn: number) => {}) {
    const ask = { model, stream, think: true, tools: [WEATHER] };
    let next = { input: [saying('Weather in Paris?')], fields: {} };
    const served: string[] = [];
    for (let turn = 0; turn < 3; turn++) {
      beforeTurn(turn);
      const answer = await site.ask('acme', 'responses', { ...ask, fields: next.fields }, next.input);
      served.push(site.vendors.last.kind);
      if (turn > 0)
        expect(answer.text).toContain(site.vendors.last.body.previous_response_id && turn === 2 ? 'Thanks' : 'sunny');
      expect(answer.raw.previous_response_id).toBe((next.fields as Json).previous_response_id ?? null);
      next = STYLES[style](next.input, answer, turn === 0 ? resultsOf(answer) : [saying('Thanks')]);
    }
    expect(site.vendors.rejections).toEqual([]);
    return served;
  }

  it.each([false, true])('V14: a translated answer says whether it is stored, with stream %s', async (stream) => {
    const storeFor = async (tenant: string, store: boolean | undefined) =>
      (await site.ask(tenant, 'responses', { model: 'anthropic', stream, fields: { store } }, [saying('Hi')])).raw
        .store;
    expect([await storeFor('acme', undefined), await storeFor('acme', false), await storeFor('plain', true)]).toEqual([
      true,
      false,
      false,
    ]);
  });

  describe.each(Object.keys(STYLES))('V14: %s', (style) => {
    it.each(TRANSLATED)('continues a tool loop at %s, streamed or not', async (model) => {
      for (const stream of [false, true]) {
        await converse(style, model, stream);
        expect(site.vendors.last.prompt).toMatchObject({ texts: ['Weather in Paris?', 'Thanks'], results: ['sunny'] });
      }
    });

    it.each([
      ['openaiFirst', 'openai', 'anthropic'],
      ['claudeFirst', 'anthropic', 'openai'],
      ['twoAccounts', 'openai', 'azure'],
    ] as const)('survives a failover between the turns of %s', async (model, first, second) => {
      for (const stream of [false, true]) {
        const served = await converse(style, model, stream, (turn) => {
          site.down = turn === 1 ? { [first]: 503 } : turn === 2 ? { [second]: 503 } : {};
        });
        expect(served).toEqual([first, second, first]);
        expect(site.vendors.last.prompt).toMatchObject({ texts: ['Weather in Paris?', 'Thanks'], results: ['sunny'] });
      }
    });

    it('reaches the provider that keeps it as it was written', async () => {
      expect(await converse(style, 'openaiFirst', false)).toEqual(['openai', 'openai', 'openai']);
      expect(site.vendors.last.text).toContain(`"${style}"`);
    });

    it('names the setting to a tenant that stores nothing', async () => {
      for (const firstModel of ['anthropic', 'openai']) {
        const first = await site.ask('plain', 'responses', { model: firstModel }, [saying('Hello')]);
        const { input, fields } = STYLES[style]([], first, [saying('Go on')]);
        const refused = await say('plain', 'anthropic', input, fields);
        expect(outcomeOf(refused)).toBe(firstModel === 'openai' ? '400 invalid_request' : '404 not_found');
        expect(refused.body.error.message).toContain('`retention.content: true`');
      }
    });

    it('is no use to another tenant, who cannot tell it from an id that never existed', async () => {
      const first = await site.ask('acme', 'responses', { model: 'anthropic' }, [saying('Hello')]);
      const { input, fields } = STYLES[style]([], first, [saying('Go on')]);
      const refused = await say('other', 'anthropic', input, fields);
      expect(refused.body.error.message).toMatch(/^This tenant has no stored (response|item) /);
      expect(site.vendors.requests).toHaveLength(1);
    });
  });

  it("V14: gives Claude its signed thinking back, and names the keeper's failure in the trail", async () => {
    await converse('item_reference', 'anthropic', true);
    expect(site.vendors.last.body.messages[1].content[0]).toMatchObject({ type: 'thinking', thinking: 'Let me see.' });
    const first = await say('acme', 'openaiFirst', 'Hello');
    site.down = { openai: 429 };
    const second = await follow('acme', 'openaiFirst', first);
    expect(second.headers.get('x-tollgate-trail')).toMatch(/^openai.*, ?anthropic.*=ok$/);
  });

  it("V14: without a copy, the keeper's failure is the answer", async () => {
    const first = await say('plain', 'openaiFirst', 'Hello');
    site.down = { openai: 503 };
    expect(outcomeOf(await follow('plain', 'openaiFirst', first))).toBe('503 no_provider_available');
  });

  it('V14: a provider that has forgotten a response is sent the copy, with no id to look up', async () => {
    const first = await say('acme', 'openai', 'Hello');
    const error = {
      code: 'previous_response_not_found',
      message: `Previous response with id '${first.body.id}' not found.`,
    };
    site.vendors.next({ wire: jsonWire({ error }, 400) });
    expect(outcomeOf(await follow('acme', 'openai', first))).toBe('ok');
    expect(site.vendors.last.prompt?.texts).toEqual(['Hello', 'Go on']);
    expect(site.vendors.last.text).not.toMatch(/"id"|previous_response_id/);
  });

  it('V14: a limit on the keeper alone leaves the other targets open', async () => {
    const second = await follow('sparing', 'openaiFirst', await say('sparing', 'openaiFirst', 'Hello'));
    expect([outcomeOf(second), ...site.vendors.requests.map(({ kind }) => kind)]).toEqual([
      'ok',
      'openai',
      'anthropic',
    ]);
  });

  it('V14: stores nothing under `store: false`', async () => {
    const first = await say('acme', 'anthropic', 'Hello', { store: false });
    expect((await follow('acme', 'anthropic', first)).body.error.message).toContain('made with `store: false`');
  });

  it('V14: restores only what the data policy lets be stored, and says so', async () => {
    const content = [
      { type: 'input_text', text: 'Grüße from ada@example.com' },
      { type: 'input_image', image_url: PNG },
    ];
    const second = await follow('acme', 'anthropic', await say('acme', 'anthropic', [{ role: 'user', content }]));
    expect(site.vendors.last.prompt).toMatchObject({ texts: ['Grüße from [EMAIL]', '[MEDIA]', 'Go on'], media: [] });
    expect(second.headers.get('x-tollgate-adjusted')).toContain('input.masked');
    await follow('swapping', 'anthropic', await say('swapping', 'anthropic', 'I am ada@example.com'));
    expect(site.vendors.last.text).not.toContain('ada@');
    expect(site.vendors.last.prompt?.texts[0]).toMatch(/^I am \[EMAIL_\w+\]$/);
  });

  it("V14: erasing a user ends each conversation that holds the user's words", async () => {
    const first = await say('acme', 'anthropic', 'Hello', { user: 'ada' });
    const second = await follow('acme', 'anthropic', first);
    const kept = await say('acme', 'anthropic', 'Hello', { user: 'bob' });
    await site.gateways[0].admin('/admin/erasures', { body: { tenant: 'acme', user: 'ada' } });
    for (const reply of [first, second])
      expect(outcomeOf(await follow('acme', 'anthropic', reply))).toBe('404 not_found');
    expect(outcomeOf(await follow('acme', 'anthropic', kept))).toBe('ok');
  });

  it('V14: the hold covers the restored history', async () => {
    site.model = () => ({ text: ['word '.repeat(8_000)] });
    const first = await say('capped', 'anthropic', 'Hello');
    expect((await follow('capped', 'dear', first)).status).toBe(429);
    expect(outcomeOf(await say('capped', 'dear', 'Go on'))).toBe('ok');
  });

  it('V14: refuses a history that is too large, however it was reached', async () => {
    site.model = () => ({ text: ['word '.repeat(20_000)] });
    const { body } = await say('acme', 'anthropic', 'Hello');
    const repeats = Array(50).fill({ type: 'item_reference', id: body.output.at(-1).id });
    expect((await say('acme', 'anthropic', repeats)).body.error.message).toContain('more than 4194304 bytes');
  });

  it("V20: a conversation passes through, and is the first tenant's that uses it", async () => {
    for (const stream of [false, true]) {
      const conversation = `conv_${stream}`;
      site.down = { openai: 503 };
      expect(outcomeOf(await say('plain', 'twoAccounts', 'Hello', { conversation, stream }))).toBe('ok');
      site.mend();
      expect(outcomeOf(await say('other', 'twoAccounts', 'Hello', { conversation: { id: conversation } }))).toBe(
        '404 not_found',
      );
      expect(outcomeOf(await say('plain', 'twoAccounts', 'Go on', { conversation }))).toBe('ok');
      expect(site.vendors.last).toMatchObject({ kind: 'azure', body: { conversation } });
    }
  });

  it('V20: a conversation was made outside the gateway, so `foreignIds: refuse` refuses it', async () => {
    expect(outcomeOf(await say('plain', 'strict', 'Hello', { conversation: 'conv_new' }))).toBe('404 not_found');
  });

  it('V20: naming a shared file as a conversation does not take it from the other tenants', async () => {
    expect(outcomeOf(await say('plain', 'openai', 'Hello', { conversation: 'file-shared' }))).toBe('ok');
    await say('other', 'openai', [{ role: 'user', content: [{ type: 'input_file', file_id: 'file-shared' }] }]);
    expect(site.vendors.last.text).toContain('input_file');
  });

  it('V20: gateway tools cannot add hidden turns to a conversation', async () => {
    const body = { model: 'openai', input: 'Hello', conversation: 'conv_tools' };
    const refused = await site.gateways[0].post('/v1/responses', keyOf('plain'), body, {
      'x-tollgate-tools': 'forecast',
    });
    expect(refused.body.error.message).toContain('x-tollgate-tools cannot be used with `conversation`');
  });

  it("V20: a conversation cannot carry another tenant's response", async () => {
    const { body } = await say('other', 'openai', 'Hello');
    const refused = await say('plain', 'openai', 'Go on', { conversation: 'conv_mine', previous_response_id: body.id });
    expect([outcomeOf(refused), site.vendors.requests.length]).toEqual(['400 invalid_request', 1]);
  });

  it("V20: the hold covers a conversation's known size", async () => {
    site.model = () => ({ text: ['Done'], usage: { input_tokens: 800_000, output_tokens: 1, total_tokens: 800_001 } });
    const ask = () => say('cappedToo', 'openai', 'Go on', { conversation: 'conv_long' });
    expect(outcomeOf(await ask())).toBe('ok');
    expect(outcomeOf(await ask())).toBe('429 budget_exceeded');
    expect(outcomeOf(await say('cappedToo', 'openai', 'Hello'))).toBe('ok');
  });

  it('V14: a response past its time is not restored', async () => {
    const first = await say('brief', 'anthropic', 'Hello');
    site.clock.advance(3_001);
    expect((await follow('brief', 'anthropic', first)).body.error.message).toContain('older than `retention.ttl`');
  });

  it('V14: expired and erased responses leave the database, and a chain has a longest length', async ({ skip }) => {
    const url = site.cluster?.databaseUrl ?? skip('only PostgreSQL can be read beside a running gateway');
    const isStored = async ({ body }: Json) =>
      (await queryDatabase(url, `SELECT FROM policy_responses WHERE response_id = '${body.id}'`)).length > 0;
    const expiring = await say('brief', 'anthropic', 'Hello');
    const erased = await say('acme', 'anthropic', 'Hello', { user: 'cy' });
    expect([await isStored(expiring), await isStored(erased)]).toEqual([true, true]);
    await site.gateways[0].admin('/admin/erasures', { body: { tenant: 'acme', user: 'cy' } });
    expect(await isStored(erased)).toBe(false);
    site.clock.advance(3_001);
    await until('the sweep', async () => !(await isStored(expiring)));
    await queryDatabase(
      url,
      `INSERT INTO policy_responses SELECT 'acme', 'resp_tg' || lpad(turn::text, 24, '0'),
       'resp_tg' || lpad(nullif(turn - 1, 0)::text, 24, '0'), '{}', NULL, now(), 'infinity', '[]', '[]', false
       FROM generate_series(1, ${MAX_CHAIN_LENGTH + 1}) turn`,
    );
    const after = (turn: number) =>
      follow('acme', 'anthropic', { body: { id: `resp_tg${String(turn).padStart(24, '0')}` } });
    expect(outcomeOf(await after(MAX_CHAIN_LENGTH))).toBe('ok');
    expect((await after(MAX_CHAIN_LENGTH + 1)).body.error.message).toContain('more than 1000 responses');
  });
});
