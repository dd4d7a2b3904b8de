import { describe, expect, it } from 'vitest';
import { DIALECT_NAMES, type DialectName, targetOf } from '../dialects/rig.ts';
import { keyOf, outcomeOf } from '../support/cases.ts';
import type { Json } from '../support/json.ts';
import { ConversationSite, saying, turnOf, WEATHER } from './conversation-site.ts';
import { DIALECTS } from './openai-style.ts';

const GPT = { model: 'gpt-6.2-sol' };
const CLAUDES = {
  opus: targetOf('anthropic', { model: 'claude-opus-5-6' }),
  converse: targetOf('bedrock', { model: 'eu.anthropic.claude-opus-5-5' }),
  byBudget: targetOf('anthropic', { model: 'claude-haiku-4-5' }),
};
const PATHS = { chat: '/v1/chat/completions', messages: '/v1/messages', responses: '/v1/responses' };

const site = new ConversationSite({
  aliases: {
    ...Object.fromEntries(Object.entries(CLAUDES).map(([name, target]) => [name, [target]])),
    gpt: [targetOf('openai', GPT)],
    azure: [targetOf('azure', GPT)],
    compatible: [targetOf('compatible', { endpoint: 'responses' })],
    // An output token costs a cent.
    dear: [targetOf('openai', { ...GPT, price: { input: 0.001, output: 10_000 } })],
  },
  tenants: {
    acme: {},
    fifteenCents: { limits: [{ window: 'total', usd: 0.15 }] },
    seventeenCents: { limits: [{ window: 'total', usd: 0.17 }] },
    terse: { keys: { app: { secret: keyOf('terse'), maxOutputTokens: 8 } } },
  },
});

describe('V2: an output limit under 16, at a Responses target', () => {
  function probe(tenant: string, dialect: DialectName, model: string, limit = 1) {
    const { history, tool } = DIALECTS[dialect];
    const field = dialect === 'responses' ? 'max_output_tokens' : 'max_tokens';
    const body = { model, [field]: limit, [history]: [saying('Hello')], tools: [tool('weather')] };
    return site.post(tenant, body, PATHS[dialect]);
  }

  it.each(DIALECT_NAMES)('is raised and named, from %s', async (dialect) => {
    for (const model of ['gpt', 'azure']) {
      const reply = await probe('acme', dialect, model);
      expect([outcomeOf(reply), site.vendors.last.body.max_output_tokens]).toEqual(['ok', 16]);
      expect(reply.headers.get('x-tollgate-adjusted')).toBe('max_output_tokens');
      expect(reply.headers.get('x-tollgate-max-output-tokens')).toBe('16');
      expect((await probe('acme', dialect, model, 16)).headers.get('x-tollgate-adjusted')).toBeNull();
    }
  });

  it('is held at 16', async () => {
    expect((await probe('fifteenCents', 'messages', 'dear')).status).not.toBe(200);
    expect(site.vendors.requests).toEqual([]);
    expect(outcomeOf(await probe('seventeenCents', 'messages', 'dear'))).toBe('ok');
  });

  it("is not raised at a compatible server, or above a key's maximum", async () => {
    await probe('acme', 'messages', 'compatible');
    await probe('terse', 'messages', 'gpt');
    expect(site.vendors.requests.map(({ text }) => JSON.parse(text).max_output_tokens)).toEqual([1, 8]);
  });
});

describe("Claude's thinking in a conversation that the gateway has to fit", () => {
  const adjusted = () => site.headers.get('x-tollgate-adjusted') ?? '';
  const signaturesSent = () => site.vendors.last.text.split('"signature":').length - 1;
  const BOUND = DIALECT_NAMES.flatMap((dialect) => ['opus', 'converse'].map((model) => ({ dialect, model })));

  /** Gives a function that adds messages to one conversation, and then the answer. */
  function talkTo(dialect: DialectName, model: string) {
    const history: Json[] = [];
    return async (added: object[], fields: object = {}) => {
      history.push(...added);
      const answer = await site.ask('acme', dialect, { model, tools: [WEATHER], fields }, history);
      history.push(...turnOf(dialect, answer));
      return answer.text;
    };
  }

  it.each(Object.keys(CLAUDES).flatMap((model) => [false, true].map((stream) => ({ model, stream }))))(
    'V5: a Chat client that drops `thinking_blocks` finishes a tool loop on $model, with stream $stream',
    async ({ model, stream }) => {
      const history = [saying('Weather in Paris?')];
      for (const next of [[], [saying('Thanks')], []]) {
        const answer = await site.ask('acme', 'chat', { model, stream, think: true, tools: [WEATHER] }, history);
        const [said, ...results] = turnOf('chat', answer);
        history.push({ ...said, thinking_blocks: undefined, reasoning_content: site.thought }, ...results, ...next);
        // Only a model that thinks by budget refuses a tool loop without its thinking.
        const stopsThinking = model === 'byBudget' && next.length > 0;
        expect([signaturesSent(), adjusted()]).toEqual([0, stopsThinking ? 'thinking' : '']);
      }
      expect(site.vendors.last.prompt?.results).toEqual(['sunny']);
      expect(site.vendors.rejections).toEqual([]);
    },
  );

  it.each(BOUND)('V3: a tool that is forced in one turn only is answered, from $dialect on $model', async (way) => {
    const turn = talkTo(way.dialect, way.model);
    await turn([saying('Weather in Paris?')], { tool_choice: DIALECTS[way.dialect].choose('weather') });
    expect(await turn([])).toBe('Results: sunny');
    expect(adjusted()).toContain('reasoning.history');
    await turn([saying('Thanks')]);
    expect([signaturesSent(), site.vendors.rejections.length]).toEqual([1, 1]);
  });

  it.each(BOUND)('V3: a turn after a prefill is answered, from $dialect on $model', async (way) => {
    const turn = talkTo(way.dialect, way.model);
    site.model = () => ({ text: ['green.'] });
    await turn([saying('Name a colour.'), { role: 'assistant', content: 'It is' }]);
    expect(adjusted()).toContain('prefill');
    expect(await turn([saying('Another.')])).toBe('green.');
    expect(adjusted()).toContain('reasoning.history');
    await turn([saying('Thanks')]);
    expect([signaturesSent(), site.vendors.rejections.length]).toEqual([1, 1]);
  });
});
