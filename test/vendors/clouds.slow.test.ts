import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { describe, expect, it } from 'vitest';
import { DIALECT_NAMES, DIALECTS, KEY, Rig, targetOf } from '../dialects/rig.ts';
import { CHAT, chatBody, outcomeOf, STANDARD_PRICE } from '../support/cases.ts';
import { eventFrame } from '../support/vendors/aws.ts';
import { CLOUD_KINDS, inPieces, type Script } from '../support/vendors/server.ts';
import { jsonWire, vectorOf } from '../support/vendors/vendor.ts';
import { gate, until } from '../support/waiting.ts';

const MESSAGES = DIALECTS.messages.path;
const EMBEDDINGS = '/v1/embeddings';

/** These have no price and no profile of their own, as an operator would write them. */
const CLAUDES = {
  aws: { provider: 'bedrock', model: 'global.anthropic.claude-opus-5-5' },
  google: { provider: 'vertexClaude', model: 'claude-opus-5-5' },
  microsoft: { provider: 'foundry', model: 'claude-opus-5-5' },
};
const EMBEDDERS = {
  titan: { provider: 'bedrock', model: 'amazon.titan-embed-text-v2:0' },
  cohere: { provider: 'bedrock', model: 'eu.cohere.embed-v4:0', price: { input: 2 } },
  predict: { provider: 'vertex', model: 'text-embedding-005', price: { input: 2 } },
  single: { provider: 'vertex', model: 'gemini-embedding-001' },
  content: { provider: 'vertex', model: 'gemini-embedding-2' },
};

const rig = new Rig({
  providers: ({ vertexClaude }) => ({ regional: { ...vertexClaude, location: 'us-east5' } }),
  aliases: {
    ...CLAUDES,
    ...EMBEDDERS,
    regional: { ...CLAUDES.google, provider: 'regional' },
    flash: { provider: 'vertex', model: 'gemini-3-flash-preview' },
    older: targetOf('vertex', { model: 'gemini-2.5-flash' }),
    fixed: { provider: 'bedrock', model: 'cohere.embed-english-v3', price: { input: 2 } },
    dear: { ...EMBEDDERS.titan, price: { input: STANDARD_PRICE.input } },
    'aws+backup': [CLAUDES.aws, targetOf('compatible')],
    'missing+backup': [targetOf('vertexClaude', { model: 'claude-missing' }), targetOf('compatible')],
  },
});

describe.each(Object.keys(CLAUDES))('V16: Claude at %s', (model) => {
  const client = () => new Anthropic({ baseURL: rig.gateway.url, apiKey: KEY, maxRetries: 0 });

  /** The shape of Claude Code 2.1.358's request in auto mode. */
  const betas = `claude-code-20250219 interleaved-thinking-2025-05-14 context-management-2025-06-27
    per-turn-control-2026-07-01 mid-conversation-tool-changes-2026-07-01 thinking-token-count-2026-05-13
    advanced-tool-use-2025-11-20 effort-2025-11-24 dangerous-tool-use-2026-09-03 afk-mode-2026-01-31`.split(/\s+/);
  const marked = (text: string) => [{ type: 'text', text, cache_control: { type: 'ephemeral' } }];
  const request = {
    model,
    messages: [
      { role: 'user', content: 'Paris' },
      { role: 'system', content: marked('Environment'), output_config: { effort: 'medium' } },
    ],
    system: marked('You are an agent.'),
    tools: [{ name: 'weather', input_schema: { type: 'object' } }],
    metadata: { user_id: 'ada' },
    max_tokens: 16_000,
    thinking: { type: 'adaptive', display: 'omitted' },
    context_management: { edits: [{ type: 'clear_thinking_20251015', keep: 'all' }] },
    safeguards: [{ type: 'dangerous_tool_use', classifier_context: { v: 1, permission_mode: 'auto' } }],
    output_config: { effort: 'medium' },
  };

  it("gets the safeguards of Claude Code's auto mode, with their flags", async () => {
    const answer = await client()
      .beta.messages.stream({ ...request, betas } as never)
      .finalMessage();
    expect(answer.content).toMatchObject([{ type: 'tool_use', input: { city: 'Paris' } }]);
    const { body, headers } = rig.vendors.last;
    expect(body).toMatchObject({ safeguards: request.safeguards, messages: request.messages, system: request.system });
    expect(String(body.anthropic_beta ?? headers['anthropic-beta'])).toMatch(/^(?=.*dangerous-tool-use)(?=.*afk-mode)/);
  });

  it('gives its verdicts back', async () => {
    const verdicts = [{ type: 'dangerous_tool_use', status: { type: 'available', tool_uses: {} } }];
    const usage = { input_tokens: 1, output_tokens: 1 };
    const answer = { type: 'message', content: [], stop_reason: 'end_turn', usage, safeguard_results: verdicts };
    rig.vendors.next({ wire: jsonWire(answer) });
    expect(await client().beta.messages.create({ ...request, betas } as never)).toMatchObject(answer);
  });

  it('does not get a flag that it refuses, and the caller is told', async () => {
    const reply = await rig.post(MESSAGES, chatBody(model, { max_tokens: 64 }), {
      'anthropic-beta': 'advisor-tool-2026-03-01',
    });
    expect([outcomeOf(reply), reply.headers.get('x-tollgate-adjusted')]).toEqual(['ok', 'anthropic-beta']);
  });

  it("is charged at the catalogue's price", async () => {
    await rig.ask('messages', { model, stream: true });
    expect(await rig.rows()).toMatchObject([{ costMicros: 1_000 * 4 + 100 * 20, estimated: false }]);
  });
});

it.each([
  ['regional', 1.1 * (1_000 * 4 + 100 * 20)],
  ['flash', 1_000 * 0.5 + 100 * 3],
])("charges %s on Vertex at the catalogue's price", async (model, costMicros) => {
  await rig.ask('chat', { model });
  expect(await rig.rows()).toMatchObject([{ costMicros: Math.round(costMicros) }]);
});

it.each([...CLOUD_KINDS, 'aws'])('V16: counts at %s', async (model) => {
  const tools = [{ name: 'now', input_schema: { type: 'object' } }];
  const fields = { system: 'Be brief.', tools, tool_choice: { type: 'auto' } };
  const reply = await rig.post(`${MESSAGES}/count_tokens`, chatBody(model, fields));
  expect([reply.body, rig.vendors.rejections]).toEqual([{ input_tokens: 1_000 }, []]);
});

it('counts a request with a thinking budget at Bedrock', async () => {
  const thinking = { type: 'enabled', budget_tokens: 2_000 };
  const reply = await rig.post(`${MESSAGES}/count_tokens`, chatBody('bedrockInvoke', { thinking }));
  expect(reply.body).toEqual({ input_tokens: 1_000 });
});

it('finishes a tool loop with a Gemini that takes no call ids on Vertex', async () => {
  const tools = [{ name: 'weather', parameters: { type: 'object' } }];
  const first = await rig.ask('chat', { model: 'older', text: 'Paris', tools });
  expect((await first.follow('sunny')).text).toBe('Results: sunny');
});

it("moves on from a model that Vertex lacks, and keeps the project's name from the tenant", async () => {
  const reply = await rig.post(CHAT, chatBody('missing+backup'));
  expect([outcomeOf(reply), rig.vendors.last.kind]).toEqual(['ok', 'compatible']);
  rig.vendors.next({ wire: jsonWire({ error: { code: 400, message: 'No such thing in mock-project' } }, 400) });
  expect((await rig.post(CHAT, chatBody('vertex'))).body.error.message).toBe('No such thing in [redacted]');
});

describe.each(DIALECT_NAMES)("V16: InvokeModel's stream, to %s", (dialect) => {
  const overloaded = eventFrame('serviceUnavailableException', { message: 'Overloaded' }, 'exception');
  const ask = { model: 'bedrockInvoke', stream: true };

  it('arrives whole from single bytes', async () => {
    rig.vendors.next({ reply: { text: ['ñ語🦉'] }, send: inPieces(1) });
    expect(await rig.ask(dialect, ask)).toMatchObject({ text: 'ñ語🦉', usage: { input: 1_000, output: 100 } });
  });

  it('makes the SDK throw if it fails after its first content', async () => {
    const received = gate();
    const send: Script['send'] = async (frames, response) => {
      response.write(Buffer.concat(frames.slice(0, 3)));
      await received.opened;
      response.end(overloaded);
    };
    rig.vendors.next({ send });
    await expect(rig.ask(dialect, { ...ask, onText: received.open })).rejects.toThrow(/failed part-way/);
    expect(await rig.rows()).toMatchObject([{ estimated: true, inputTokens: 1_000 }]);
  });
});

it('V16: fails over from an exception before the first content of InvokeModel', async () => {
  const throttled = eventFrame('throttlingException', { message: 'Too many requests' }, 'exception');
  rig.vendors.next({ send: (frames, response) => response.end(Buffer.concat([frames[0], throttled])) });
  expect((await rig.ask('messages', { model: 'aws+backup', stream: true })).text).toBe('You said: Hello');
  expect(rig.vendors.requests.map(({ kind }) => kind)).toEqual(['bedrock', 'compatible']);
});

describe('Embeddings', () => {
  /** The mocks count a token for each character. */
  const input = Array.from({ length: 100 }, (_, index) => 'a'.repeat(index + 1));
  const TOKENS = 5_050;

  it.each([
    ['titan', 100],
    ['cohere', 2],
    ['predict', 1],
    ['single', 100],
    ['content', 100],
  ])("come from %s in order, in %i requests, with the provider's own count", async (model, requests) => {
    const client = new OpenAI({ baseURL: `${rig.gateway.url}/v1`, apiKey: KEY, maxRetries: 0 });
    const { data, response } = await client.embeddings.create({ model, input, dimensions: 256 }).withResponse();
    expect(data.data.map(({ embedding }) => [...embedding])).toEqual(input.map((text) => vectorOf(text, 256)));
    expect([data.usage.prompt_tokens, rig.vendors.requests.length]).toEqual([TOKENS, requests]);
    rig.headers = response.headers;
    expect(await rig.rows()).toMatchObject([{ estimated: false, inputTokens: TOKENS }]);
  });

  it('give Cohere the purpose that the caller names', async () => {
    await rig.post(EMBEDDINGS, { model: 'fixed', input: 'a', input_type: 'search_query' });
    expect([rig.vendors.last.body.input_type, rig.vendors.rejections]).toEqual(['search_query', []]);
  });

  it.each([
    [{ model: 'fixed', input: 'a', dimensions: 256 }, 'takes no `dimensions`'],
    [{ model: 'titan', input: Array(257).fill('a') }, 'at most 256 inputs'],
    [{ model: 'cohere', input: Array(1_025).fill('a') }, 'at most 1024 inputs'],
    [{ model: 'titan', input: [[1, 2]] }, 'not arrays of tokens'],
  ])('are refused with the cause, case %#', async (body, cause) => {
    const reply = await rig.post(EMBEDDINGS, body);
    expect([reply.status, reply.text, rig.vendors.requests]).toEqual([400, expect.stringContaining(cause), []]);
  });

  it('cost nothing if the first request is refused, and send no other', async () => {
    expect((await rig.post(EMBEDDINGS, { model: 'dear', input: ['', ...input] })).status).toBe(400);
    expect([await rig.rows(), rig.vendors.requests.length]).toMatchObject([[{ costMicros: 0 }], 1]);
  });

  it('cost an estimate of the input if a later request is refused', async () => {
    expect((await rig.post(EMBEDDINGS, { model: 'dear', input: [...input, ''] })).status).toBe(400);
    const [row] = await rig.rows();
    expect(row).toMatchObject({ status: 'failed', estimated: true });
    expect(row.costMicros).toBeGreaterThan(0);
  });

  it('are sent eight at a time, and all stop when one breaks', async () => {
    const waiting: Parameters<Script['send']>[1][] = [];
    rig.vendors.always = ({ body }) =>
      body.inputText === 'a' ? {} : { send: (_, response) => waiting.push(response) };
    const reply = rig.post(EMBEDDINGS, { model: 'dear', input });
    await until('eight requests', () => waiting.length === 8);
    rig.vendors.always = undefined;
    waiting[3].flushHeaders();
    waiting[3].socket.end();
    expect((await reply).status).toBe(503);
    await until('the others to close', () => waiting.every(({ closed }) => closed));
    expect(rig.vendors.requests).toHaveLength(9);
  });
});
