import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { wrapSignature } from '../../packages/dialects/neutral/signatures.ts';
import type { Ask } from '../dialects/callers/caller.ts';
import { DIALECT_NAMES, type DialectName, targetOf } from '../dialects/rig.ts';
import { keyOf, outcomeOf } from '../support/cases.ts';
import { freshCluster } from '../support/deployments.ts';
import type { Json } from '../support/json.ts';
import { type MockProvider, startMockProvider } from '../support/mock-provider.ts';
import { describeCluster } from '../support/services.ts';
import { answerTo } from '../support/vendors/model.ts';
import type { Kind } from '../support/vendors/server.ts';
import { jsonWire, VENDOR_KEY } from '../support/vendors/vendor.ts';
import { ConversationSite, type Setup, saying, turnOf, WEATHER } from './conversation-site.ts';

const GPT = { model: 'gpt-6.2-sol', endpoint: 'responses' };
const CLAUDE = { model: 'claude-opus-5-5' };
const CLAUDE_ON_AWS = { model: 'eu.anthropic.claude-opus-5-5' };
const UNSTORED = { store: false, include: ['reasoning.encrypted_content'] };
const WITH_TOOL = { 'x-tollgate-tools': 'forecast' };
const RETRIED = 'reasoning.history';
const WAYS = DIALECT_NAMES.flatMap((dialect) => [false, true].map((stream) => ({ dialect, stream })));

const SETUP: Setup = {
  aliases: {
    gpt: [targetOf('openai', GPT), targetOf('azure', GPT)],
    sameAccount: [targetOf('openai', GPT), targetOf('openai', { ...GPT, provider: 'twin' })],
    gemini: ['gemini', 'vertex'],
    claude: [targetOf('anthropic', CLAUDE), targetOf('vertexClaude', CLAUDE)],
    claudeThenConverse: [targetOf('anthropic', CLAUDE), targetOf('bedrock', CLAUDE_ON_AWS)],
    converse: [targetOf('bedrock', CLAUDE_ON_AWS)],
    olderClaude: ['anthropic'],
  },
  providers: ({ openai }) => ({ twin: openai }),
  tenants: { acme: {} },
};

/** A conversation through one dialect's SDK, which keeps every answer whole. */
class Talk {
  readonly history: Json[] = [];
  readonly #send: (headers: object) => ReturnType<ConversationSite['ask']>;
  readonly #dialect: DialectName;

  constructor(site: ConversationSite, dialect: DialectName, ask: Ask, tenant = 'acme') {
    this.#dialect = dialect;
    // Claude 5.5 thinks unasked, and refuses a budget.
    const think = dialect !== 'messages' || !ask.model.startsWith('claude');
    this.#send = (headers) => site.ask(tenant, dialect, { think, ...ask }, this.history, headers);
  }

  /** Without a question, it sends the results of the last answer's calls. */
  async turn(question?: string, headers = {}): Promise<string> {
    if (question !== undefined) this.history.push(saying(question));
    const answer = await this.#send(headers);
    this.history.push(...turnOf(this.#dialect, answer));
    return answer.text;
  }
}

/** The vendors that made the signatures in the latest request, which the site's models name in them. */
function makersSent({ vendors }: ConversationSite): string[] {
  const found = vendors.last.text.matchAll(/"(?:encrypted_content|signature|thoughtSignature)":"([^"]+)"/g);
  return [...found].flatMap(
    ([, value]) => /^(\w+) [\da-f-]{36}$/.exec(Buffer.from(value, 'base64').toString())?.[1] ?? [],
  );
}

/** The first vendor answers, then fails while the second answers twice, and then is back. */
async function expectOwnStateOnly(site: ConversationSite, talk: Talk, first: Kind, second: Kind): Promise<void> {
  await talk.turn('Weather in Paris?');
  site.down = { [first]: 429 };
  expect(await talk.turn()).toBe('Results: sunny');
  expect([site.vendors.last.kind, makersSent(site)]).toEqual([second, []]);
  site.model = (prompt) => answerTo({ ...prompt, results: [], texts: ['Tokyo'] });
  await talk.turn('And Tokyo?');
  await talk.turn();
  expect(new Set(makersSent(site))).toEqual(new Set([second]));
  site.mend();
  await talk.turn();
  expect([site.vendors.last.kind, makersSent(site)]).toEqual([first, [first]]);
  expect(site.vendors.rejections).toEqual([]);
}

describe('Opaque state', () => {
  let shop: MockProvider;
  beforeAll(async () => {
    shop = await startMockProvider((_, response) => void response.end('cloudy'));
  });
  afterAll(() => shop.close());
  const site = new ConversationSite({
    ...SETUP,
    tenants: {
      acme: { keys: { app: { secret: keyOf('acme'), tools: ['forecast'] } } },
      masking: { redaction: { action: 'mask' } },
    },
    settings: () => ({ tools: { forecast: { url: shop.origin, parameters: WEATHER.schema } } }),
  });
  const adjusted = () => site.headers.get('x-tollgate-adjusted') ?? '';

  describe.each(WAYS)('from $dialect, stream: $stream', ({ dialect, stream }) => {
    const talkTo = (model: string, ask: object = {}) => new Talk(site, dialect, { model, stream, ...ask });

    it("V6: OpenAI's encrypted reasoning is not sent to Azure, nor Azure's to OpenAI", async () => {
      const fields = dialect === 'responses' ? UNSTORED : {};
      await expectOwnStateOnly(site, talkTo('gpt', { tools: [WEATHER], fields }), 'openai', 'azure');
    });

    it("V6: Gemini's signatures are not sent to Vertex, nor Vertex's to Gemini", async () => {
      await expectOwnStateOnly(site, talkTo('gemini', { tools: [WEATHER] }), 'gemini', 'vertex');
    });

    it("V6: Claude's thinking goes with the conversation to another cloud", async () => {
      const talk = talkTo('claude', { tools: [WEATHER] });
      await talk.turn('Weather in Paris?');
      site.down = { anthropic: 503 };
      expect(await talk.turn()).toBe('Results: sunny');
      expect([site.vendors.last.kind, makersSent(site)]).toEqual(['vertexClaude', ['anthropic']]);
    });

    it.each(['claude', 'converse'])(
      'V7: %s answers the turns after one with a gateway tool at the first try',
      async (model) => {
        const talk = talkTo(model);
        // By default, Claude 5.5 shows nothing of its thinking but the signature.
        site.thought = '';
        expect(await talk.turn('Weather in Paris?', WITH_TOOL)).toBe('Results: cloudy');
        site.model = () => ({ text: ['Welcome'] });
        expect(await talk.turn('Thanks', WITH_TOOL)).toBe('Welcome');
        const keptBefore = makersSent(site).length;
        expect(await talk.turn('Bye', WITH_TOOL)).toBe('Welcome');
        expect(makersSent(site)).toHaveLength(keptBefore + 1);
        expect(site.vendors.rejections).toEqual([]);
      },
    );

    it('V7: a turn that no longer offers the gateway tool is answered, and later turns keep their new thinking', async () => {
      const talk = talkTo('claude');
      site.thought = '';
      await talk.turn('Hello', WITH_TOOL);
      expect(await talk.turn('Go on')).toContain('Go on');
      expect(adjusted()).toContain(RETRIED);
      expect(site.headers.get('x-tollgate-trail')).toMatch(/=ok$/);
      await talk.turn('Bye');
      expect(makersSent(site)).toEqual(['anthropic']);
      expect(site.vendors.rejections).toEqual([expect.stringContaining('bound to a different conversation')]);
    });
  });

  it.each(WAYS)(
    'V7: thinking that is shown never comes back in a form that is refused: $dialect, stream: $stream',
    async ({ dialect, stream }) => {
      const talk = new Talk(site, dialect, { model: 'claude', stream });
      for (const question of ['Weather in Paris?', 'Thanks', 'Bye']) await talk.turn(question, WITH_TOOL);
      expect(site.vendors.rejections).toEqual([]);
    },
  );

  it('V7: a model that does not bind its thinking gets it back after a gateway tool', async () => {
    const talk = new Talk(site, 'messages', { model: 'olderClaude' });
    await talk.turn('Weather in Paris?', WITH_TOOL);
    await talk.turn('Thanks');
    expect([makersSent(site), site.vendors.rejections]).toEqual([['anthropic'], []]);
  });

  it('V7: a failover to another format is answered', async () => {
    const talk = new Talk(site, 'messages', { model: 'claudeThenConverse', tools: [WEATHER] });
    await talk.turn('Weather in Paris?');
    site.down = { anthropic: 503 };
    expect(await talk.turn()).toBe('Results: sunny');
    site.mend();
    expect(await talk.turn('Thanks')).toBe('Results: sunny');
  });

  it.each(DIALECT_NAMES)(
    "V7: redaction of the model's own words does not end a conversation in %s",
    async (dialect) => {
      const talk = new Talk(site, dialect, { model: 'claude' }, 'masking');
      const reasoning = ['Ask ada@example.com', 'Done'].map((text) => ({
        text,
        signature: `${text.length}${dialect}`,
      }));
      site.model = () => ({ text: ['Write to ada@example.com'], reasoning });
      await talk.turn('Hello');
      site.model = () => ({ text: ['Welcome'] });
      for (const question of ['Thanks', 'Bye']) expect(await talk.turn(question)).toBe('Welcome');
      expect(site.vendors.last.text).not.toContain('ada@');
    },
  );

  it('V7: a caller that asks for the refusal gets it', async () => {
    const talk = new Talk(site, 'messages', { model: 'claude' });
    await talk.turn('Hello');
    const thinking = { type: 'adaptive', block_binding: { prefix_mismatch_behavior: 'error' } };
    const ask = { model: 'claude', system: 'Changed', fields: { thinking } };
    const beta = { 'anthropic-beta': 'thinking-binding-controls-2026-08-01' };
    const asking = site.ask('acme', 'messages', ask, [...talk.history, saying('Go on')], beta);
    await expect(asking).rejects.toThrow('bound to a different conversation');
  });

  it('V6: encrypted content reaches the caller unchanged, and goes to a second provider of the same account', async () => {
    const talk = new Talk(site, 'responses', { model: 'sameAccount', fields: UNSTORED });
    await talk.turn('Hello');
    expect(Buffer.from(talk.history[1].encrypted_content, 'base64').toString()).toMatch(/^openai /);
    site.vendors.next({ wire: jsonWire({}, 503) });
    await talk.turn('Go on');
    expect([site.headers.get('x-tollgate-provider'), makersSent(site)]).toEqual(['twin', ['openai']]);
  });

  it("V6: the ids of another account's items are left out, with its stored reasoning", async () => {
    const talk = new Talk(site, 'responses', { model: 'gpt', tools: [WEATHER] });
    await talk.turn('Weather in Paris?');
    site.down = { openai: 503 };
    expect(await talk.turn()).toBe('Results: sunny');
    expect(site.vendors.last.body.input.map(({ id, type }: Json) => id ?? type)).toEqual([
      undefined,
      'function_call',
      'function_call_output',
    ]);
  });

  it('V6: a compaction waits for its own account, since it is all that is left of the conversation', async () => {
    const compaction = { type: 'compaction', id: 'cmp_1', encrypted_content: 'gAAAAcompacted' };
    site.model = () => ({ text: ['Done'], extra: { output: [compaction] } });
    await site.post('acme', { model: 'gpt', input: 'Hello', store: false });
    site.vendors.reset();
    site.down = { openai: 503 };
    const reply = await site.post('acme', { model: 'gpt', input: [compaction, saying('Go on')], store: false });
    expect(reply.status).not.toBe(200);
    expect(site.vendors.requests.map(({ kind }) => kind)).toEqual(['openai']);
  });

  it('V6: state from before the gateway kept records goes on at its own account, and is left out at another', async () => {
    const direct = await fetch(`${site.vendors.providers.openai.baseUrl}/responses`, {
      method: 'POST',
      headers: { authorization: `Bearer ${VENDOR_KEY}`, 'content-type': 'application/json' },
      body: JSON.stringify({ model: GPT.model, input: 'Hello', ...UNSTORED }),
    });
    const { output }: Json = await direct.json();
    const signature = wrapSignature({ issuer: 'openai', value: output[0].encrypted_content });
    const said = {
      role: 'assistant',
      content: [
        { type: 'thinking', thinking: '', signature },
        { type: 'text', text: 'Hi' },
      ],
    };
    const requests: [string, object][] = [
      ['/v1/responses', { input: [saying('Hello'), ...output, saying('Go on')], ...UNSTORED }],
      ['/v1/messages', { messages: [saying('Hello'), said, saying('Go on')], max_tokens: 100 }],
    ];
    for (const [path, fields] of requests) {
      site.mend();
      expect([outcomeOf(await site.post('acme', { model: 'gpt', ...fields }, path)), makersSent(site)]).toEqual([
        'ok',
        ['openai'],
      ]);
      site.down = { openai: 503 };
      const reply = await site.post('acme', { model: 'gpt', ...fields }, path);
      expect([outcomeOf(reply), site.vendors.last.kind, makersSent(site)]).toEqual(['ok', 'azure', []]);
      expect(reply.headers.get('x-tollgate-adjusted')).toContain(RETRIED);
    }
  });
});

describeCluster('Opaque state, with each turn at another replica', () => {
  const site = new ConversationSite({ ...SETUP, newCluster: freshCluster });

  it.each(WAYS.filter(({ dialect }) => dialect !== 'chat'))(
    'V6: stays with its account, from $dialect, stream: $stream',
    async ({ dialect, stream }) => {
      const fields = dialect === 'responses' ? UNSTORED : {};
      await expectOwnStateOnly(
        site,
        new Talk(site, dialect, { model: 'gpt', stream, tools: [WEATHER], fields }),
        'openai',
        'azure',
      );
    },
  );
});
