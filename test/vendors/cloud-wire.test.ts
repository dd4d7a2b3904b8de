/* What each cloud is sent, and how its answers are read, without a server. */
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { joinObject, splitObject } from '../../packages/base/json/members.ts';
import { UnsupportedError } from '../../packages/dialects/wire.ts';
import { CALLERS, cutAfter, mockFrames, plan, readBySdk, relayed, sent, targetOf } from '../support/exchanges.ts';
import { hasRecordings, recordings, responseBytes } from '../support/recordings.ts';
import { splitBytes } from '../support/split.ts';
import { eventFrame } from '../support/vendors/aws.ts';
import { invokeFrame } from '../support/vendors/bedrock-invoke.ts';

const KEY = 'provider-secret';
const FOUNDRY = 'https://team.services.ai.azure.com';
const VERTEX = 'https://aiplatform.googleapis.com/v1/projects/my-project/locations/global';
const CLAUDE = 'claude-opus-5-5';

const atBedrock = (model = `eu.anthropic.${CLAUDE}`, { profile = {}, ...settings } = {}) =>
  targetOf(
    'bedrock',
    { model, profile: { bedrockApi: undefined, ...profile }, ...settings },
    { baseUrl: undefined, awsRegion: 'eu-west-1' },
  );
const atVertex = (model = CLAUDE, settings = {}) => targetOf('vertex', { model, ...settings }, { baseUrl: undefined });
const INVOKED = atBedrock(undefined, { profile: { bedrockApi: 'invoke' } });
const STRICT_CLOUDS = Object.entries({ Bedrock: INVOKED, Vertex: atVertex() });

const flagsOf = ({ json, headers }) => json.anthropic_beta ?? headers['anthropic-beta']?.split(',') ?? [];
const flagged = (...flags: string[]) => ({ 'anthropic-beta': flags.join(',') });
const question = [{ role: 'user', content: 'hi' }];

describe("V16: a Messages request goes out as the cloud's own SDK sends it", () => {
  const headers = { 'anthropic-version': '2023-06-01', ...flagged('context-1m-2025-08-07') };
  const json = { 'content-type': 'application/json' };
  const body = { max_tokens: 4000, messages: question };

  it.each([
    [false, 'invoke'],
    [true, 'invoke-with-response-stream'],
  ])('to Bedrock, stream %s', async (stream, action) => {
    const request = await sent('messages', { stream }, atBedrock(), 4000, headers);
    expect([request.url, request.headers, request.json]).toEqual([
      `https://bedrock-runtime.eu-west-1.amazonaws.com/model/eu.anthropic.${CLAUDE}/${action}`,
      { ...json, authorization: `Bearer ${KEY}` },
      { ...body, anthropic_version: 'bedrock-2023-05-31', anthropic_beta: ['context-1m-2025-08-07'] },
    ]);
  });

  it.each([
    [false, 'rawPredict'],
    [true, 'streamRawPredict'],
  ])('to Vertex, stream %s', async (stream, method) => {
    const request = await sent('messages', { stream }, atVertex('claude-haiku-4-5@20251001'), 4000, headers);
    expect([request.url, request.headers, request.json]).toEqual([
      `${VERTEX}/publishers/anthropic/models/claude-haiku-4-5@20251001:${method}`,
      { ...json, authorization: `Bearer ${KEY}`, ...flagged('context-1m-2025-08-07') },
      { ...body, stream, anthropic_version: 'vertex-2023-10-16' },
    ]);
  });

  it('to Vertex with a later version, and with the messages last', async () => {
    const request = await sent('messages', { system: 'Be brief.' }, atVertex(), 4000, {
      'anthropic-version': '2026-10-21',
    });
    expect([request.json.anthropic_version, Object.keys(request.json).at(-1)]).toEqual(['2026-10-21', 'messages']);
  });

  it.each(
    ['azure', 'anthropic'].flatMap((api) =>
      ['', '/anthropic/', '/anthropic/v1/messages', '/openai/v1'].map((path) => [api, FOUNDRY + path]),
    ),
  )('to Foundry as %s at %s', async (api, baseUrl) => {
    const asked = { 'anthropic-version': '2026-10-21', ...flagged('future-1', 'advisor-tool-2026-03-01') };
    const target = targetOf(api, { model: 'chat', profile: { like: CLAUDE } }, { baseUrl });
    const request = await sent('messages', { future_field: 1 }, target, 4000, asked);
    expect([request.url, request.headers, request.json, request.adjustments]).toEqual([
      `${FOUNDRY}/anthropic/v1/messages`,
      { ...json, 'x-api-key': KEY, 'anthropic-version': '2026-10-21', ...flagged('future-1') },
      { ...body, model: 'chat', future_field: 1 },
      ['anthropic-beta'],
    ]);
  });
});

describe.each(STRICT_CLOUDS)('V16: Claude on %s', (_, target) => {
  const SAFEGUARDS = 'dangerous-tool-use-2026-09-03';
  const safeguards = [{ type: 'dangerous_tool_use', classifier_context: { v: 1, permission_mode: 'auto' } }];
  const withBetas = (...betas: string[]) => ({ ...target, target: { ...target.target, betas } });

  it('gets safeguards and the flags that it knows, by its own names', async () => {
    const flags = flagged('oauth-2025-04-20', 'advanced-tool-use-2025-11-20', SAFEGUARDS, 'afk-mode-2026-01-31');
    const request = await sent('messages', { safeguards }, target, 4000, flags);
    expect(request.json.safeguards).toEqual(safeguards);
    expect(flagsOf(request)).toEqual(['tool-search-tool-2025-10-19', 'afk-mode-2026-01-31', SAFEGUARDS]);
    expect(request.adjustments).toEqual(['anthropic-beta']);
  });

  it('gets the flag of safeguards exactly when it gets the field', async () => {
    expect(flagsOf(await sent('messages', {}, target, 4000, flagged(SAFEGUARDS)))).toEqual([]);
    expect(flagsOf(await sent('messages', { safeguards }, target))).toEqual([SAFEGUARDS]);
    const barred = await sent('messages', { safeguards }, withBetas(), 4000, flagged(SAFEGUARDS));
    expect([flagsOf(barred), barred.json.safeguards, barred.adjustments]).toEqual([
      [],
      undefined,
      ['anthropic-beta', 'safeguards'],
    ]);
  });

  it('gets a field that is not known only with a new flag that the target names', async () => {
    const fields = { future_field: 1, anthropic_beta: ['smuggled'] };
    const plain = await sent('messages', fields, target, 4000, flagged('future-1'));
    expect([plain.text.match(/future|smuggled/), plain.adjustments]).toEqual([
      null,
      ['anthropic-beta', 'future_field', 'anthropic_beta'],
    ]);
    const named = await sent('messages', fields, withBetas('future-1'), 4000, flagged('future-1'));
    expect([named.json.future_field, flagsOf(named)]).toEqual([1, ['future-1']]);
  });

  it('gets no tier, cache scope or older output format', async () => {
    const format = { type: 'json_schema', schema: { type: 'object', description: 'é', additionalProperties: false } };
    const system = [{ type: 'text', text: 'Be brief.', cache_control: { type: 'ephemeral', scope: 'global' } }];
    for (const output_config of [undefined, null, {}, { effort: 'low' }]) {
      const fields = { system, service_tier: 'auto', output_format: format, output_config };
      const { json, adjustments } = await sent('messages', fields, target);
      expect([json.system[0].cache_control, json.output_config]).toEqual([
        { type: 'ephemeral' },
        { ...output_config, format },
      ]);
      expect([json.service_tier, json.output_format, adjustments]).toEqual([
        undefined,
        undefined,
        ['cache_control.scope', 'service_tier'],
      ]);
    }
  });

  const url = 'https://example.com/a.png';
  const image = { type: 'image', source: { type: 'url', url } };
  it.each([
    ['messages', { messages: [{ role: 'user', content: [image] }] }],
    [
      'messages',
      { messages: [{ role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', content: [image] }] }] },
    ],
    ['messages', { tools: [{ type: 'code_execution_20250825', name: 'code_execution' }] }],
    ['messages', { mcp_servers: [{ type: 'url', url, name: 'a' }] }],
    ['chat', { messages: [{ role: 'user', content: [{ type: 'image_url', image_url: { url } }] }] }],
  ])('is skipped for %s with %j', (dialect, fields) => {
    expect(() => plan(dialect, fields, target)).toThrow(UnsupportedError);
  });

  it("keeps the bytes of a caller's values", async () => {
    const messages = '[ {"role":"user", "content":"é \\u00e9 🦉"} ]';
    const tools = '[{"name":"f","input_schema":{"type":"object","maximum":12345678901234567890}}]';
    const { text } = await sent(
      'messages',
      `{"messages":${messages},"max_tokens":9,"tools":${tools},"model":"a"}`,
      target,
    );
    expect([text.includes(messages), text.includes(tools)]).toEqual([true, true]);
  });
});

describe('Bedrock', () => {
  const actionOf = async (dialect, target, fields = {}) => (await sent(dialect, fields, target)).url.split('/').at(-1);
  const ARN = 'arn:aws:bedrock:eu-west-1:111122223333:application-inference-profile/a1';

  it.each([
    ['Claude', atBedrock(), ['converse', 'invoke', 'converse']],
    [
      'Claude, with converse chosen',
      atBedrock(undefined, { profile: { bedrockApi: 'converse' } }),
      ['converse', 'converse', 'converse'],
    ],
    ['Claude, with invoke chosen', INVOKED, ['invoke', 'invoke', 'invoke']],
    ['Nova', atBedrock('eu.amazon.nova-2-lite-v1:0'), ['converse', 'converse', 'converse']],
    ['an ARN', atBedrock(ARN), ['converse', 'converse', 'converse']],
    [
      'an ARN that stands for Claude',
      atBedrock(ARN, { profile: { family: 'claude' } }),
      ['converse', 'invoke', 'converse'],
    ],
  ])('chooses the API for %s', async (_, target, actions) => {
    expect(await Promise.all(CALLERS.map((dialect) => actionOf(dialect, target)))).toEqual(actions);
  });

  const spreadsheet = { type: 'document', source: { type: 'base64', media_type: 'text/csv', data: 'YSxi' } };
  it.each([
    { temperature: 0.5, top_p: 0.9 },
    { temperature: 1.5 },
    { temperature: 0, thinking: { type: 'enabled', budget_tokens: 1_024 } },
    { stop_sequences: ['\n'] },
    {
      messages: [
        {
          role: 'user',
          content: [
            { type: 'text', text: ' ' },
            { type: 'text', text: 'hi' },
          ],
        },
      ],
    },
    { messages: [...question, { role: 'assistant', content: [] }, ...question] },
    { messages: [{ role: 'user', content: [spreadsheet] }] },
  ])('keeps %j on Converse, whose translation mends it, unless it has safeguards', async (fields) => {
    const target = atBedrock('eu.anthropic.claude-haiku-4-5-20251001-v1:0');
    expect(await actionOf('messages', target, fields)).toBe('converse');
    expect(await actionOf('messages', target, { ...fields, safeguards: [] })).toBe('invoke');
  });

  it("keeps a deferred tool on Converse if the target's betas bar its flag", async () => {
    const fields = { tools: [{ name: 'later', input_schema: { type: 'object' }, defer_loading: true }] };
    expect(await actionOf('messages', atBedrock(), fields)).toBe('invoke');
    expect(await actionOf('messages', atBedrock(undefined, { betas: ['context-1m-2025-08-07'] }), fields)).toBe(
      'converse',
    );
  });

  it('takes tools that load on demand to InvokeModel, with their flag', async () => {
    const tools = [{ type: 'tool_search', execution: 'client', description: 'Finds', parameters: { type: 'object' } }];
    const found = { type: 'function', name: 'later', parameters: { type: 'object' }, defer_loading: true };
    const search = { call_id: 'a', execution: 'client' };
    const input = [
      ...question,
      { type: 'tool_search_call', ...search, arguments: {} },
      { type: 'tool_search_output', ...search, tools: [found] },
    ];
    const request = await sent('responses', { tools, input }, atBedrock());
    expect([request.url.split('/').at(-1), flagsOf(request)]).toEqual(['invoke', ['tool-search-tool-2025-10-19']]);
  });

  it.each(['hi', [{ type: 'text', text: 'hi' }]])(
    "moves a request's cache marker to its last block",
    async (content) => {
      const cache_control = { type: 'ephemeral', ttl: '1h' };
      const { json } = await sent('messages', { cache_control, messages: [{ role: 'user', content }] }, INVOKED);
      expect([json.cache_control, json.messages[0].content]).toEqual([
        undefined,
        [{ type: 'text', text: 'hi', cache_control }],
      ]);
    },
  );

  it('gets the context edits that it has', async () => {
    const edits = [{ type: 'clear_thinking_20251015', keep: 'all' }, { type: 'clear_tool_uses_20250919' }];
    const flags = flagged('context-management-2025-06-27');
    const { json } = await sent('messages', { context_management: { edits } }, INVOKED, 4000, flags);
    expect(json.context_management).toEqual({ edits: edits.slice(1) });
  });

  const reply = { text: ['ñ語', '🦉'], calls: [{ name: 'find', arguments: '{"q":"ñ"}' }] };
  const events = mockFrames('anthropic-messages', reply).map(String);
  const frames = events.map((event) => invokeFrame(/^data: (.*)/m.exec(event)[1]));
  const streamed = (dialect) => plan(dialect, { stream: true }, INVOKED);

  it("V16: gives Anthropic's own stream, however its frames are split", () => {
    const property = fc.property(fc.nat(), fc.integer({ min: 1, max: 600 }), (seed, maxBytes) => {
      expect(relayed(streamed('messages'), splitBytes(Buffer.concat(frames), seed, maxBytes)).text).toBe(
        events.join(''),
      );
    });
    fc.assert(property, { seed: 16, numRuns: 20 });
  });

  it.each(CALLERS)('V16: ends a stream for %s that is cut after any frame', async (dialect) => {
    for (let count = 0; count < frames.length - 2; count++) {
      const { text } = cutAfter(streamed(dialect), frames.slice(0, count), { inputTokens: 9, outputTokens: 3 });
      expect(await readBySdk(dialect, text, true, { parsesCalls: false })).toMatchObject({ cut: true });
    }
  });

  it.each(CALLERS)('gives %s what came before a fault in the same read, and then fails', (dialect) => {
    const faults = [
      [eventFrame('throttlingException', { message: 'Slow down' }, 'exception'), 429],
      [Buffer.from(frames[5]).fill(0, 40, 44), 502],
      [invokeFrame('not JSON'), 502],
    ] as const;
    for (const [fault, status] of faults) {
      const { relay, early } = relayed(streamed(dialect), [Buffer.concat([...frames.slice(0, 4), fault])]);
      expect([early.includes('ñ語'), relay.failure?.failure.status]).toEqual([true, status]);
    }
  });
});

describe('Gemini on Vertex', () => {
  it.each([
    ['gemini-3.5-flash', 'publishers/google/models/gemini-3.5-flash'],
    ['google/gemini-3.5-flash', 'publishers/google/models/gemini-3.5-flash'],
    ['endpoints/123', 'endpoints/123'],
  ])('addresses %s', async (model, path) => {
    expect((await sent('chat', {}, atVertex(model))).url).toBe(`${VERTEX}/${path}:generateContent`);
  });

  it('gets the tier in a header', async () => {
    const { headers, json } = await sent('chat', { service_tier: 'flex' }, atVertex('gemini-3.5-flash'));
    expect([headers['x-vertex-ai-llm-shared-request-type'], json.serviceTier]).toEqual(['flex', undefined]);
  });

  it.each([
    ['AIza-key', { 'x-goog-api-key': 'AIza-key' }],
    ['ya29.token', { authorization: 'Bearer ya29.token' }],
  ])('gets %s in its own header', async (apiKey, credential) => {
    const { headers } = await sent('chat', {}, targetOf('vertex', { model: 'gemini-3.5-flash' }, { apiKey }));
    expect(headers).toEqual({ 'content-type': 'application/json', ...credential });
  });
});

it("leaves a cache marker's scope out at Foundry", async () => {
  const system = [{ type: 'text', text: 'Be brief.', cache_control: { scope: 'global', type: 'ephemeral' } }];
  const { json } = await sent('messages', { system }, targetOf('azure', { model: CLAUDE }));
  expect(json.system[0].cache_control).toEqual({ type: 'ephemeral' });
});

it("keeps OpenAI's format at Azure for a target that names an endpoint", async () => {
  const target = targetOf('azure', { model: CLAUDE, endpoint: 'chat' }, { baseUrl: FOUNDRY });
  expect((await sent('messages', {}, target)).url).toBe(`${FOUNDRY}/openai/v1/chat/completions`);
});

it('joins an object that was split without changing a value', () => {
  const property = fc.property(
    fc.dictionary(fc.string({ unit: 'grapheme' }), fc.jsonValue()),
    fc.nat(2),
    (object, indent) => {
      const text = JSON.stringify(object, null, indent);
      expect(JSON.parse(joinObject(splitObject(Buffer.from(text))).toString())).toEqual(JSON.parse(text));
    },
  );
  fc.assert(property, { seed: 16, numRuns: 100 });
});

describe.skipIf(!hasRecordings)('Recorded traffic', () => {
  const line = (name: string, id: string) => recordings(`more/${name}`).find((each) => each.id === `${name}-${id}`);

  it.each([
    ['0d0d5cfe-0', { inputTokens: 16, outputTokens: 21 }],
    ['b9a5b916-0', { inputTokens: 18_135, outputTokens: 50, cacheWriteTokens: 18_131 }],
    ['b9a5b916-1', { inputTokens: 18_135, outputTokens: 50, cacheReadTokens: 18_131 }],
    ['dbddcaa5-0', { inputTokens: 68, outputTokens: 508 }],
  ])('V16: of InvokeModel is written and read again: %s', async (id, usage) => {
    const recording = line('bedrock-invoke', id);
    const { path, body } = recording.request;
    const stream = recording.traits.includes('stream');
    const target = atBedrock(decodeURIComponent(path.split('/')[2]), { profile: { bedrockApi: 'invoke' } });
    const { anthropic_version: _, ...fields } = body;
    const request = await sent('messages', { ...fields, stream }, target, body.max_tokens);
    expect([new URL(request.url).pathname, request.json]).toEqual([path, body]);
    const texts = new Set<string>();
    for (const dialect of CALLERS) {
      const { text, facts } = await readBack(dialect, target, recording);
      expect(facts.usage).toEqual(usage);
      texts.add(text);
    }
    expect([...texts]).toEqual([expect.stringMatching(/^(?:Why did the|I'll )/)]);
  });

  async function readBack(dialect, target, recording) {
    const stream = recording.traits.includes('stream');
    const exchange = plan(dialect, { stream }, target);
    const bytes = responseBytes(recording);
    const relay = stream ? relayed(exchange, splitBytes(bytes, 1, 200)) : undefined;
    const { body, facts } = relay ? { body: relay.text, facts: relay.relay.facts } : exchange.readAnswer(bytes);
    return { facts, text: (await readBySdk(dialect, body.toString(), stream)).text };
  }

  /** The target at which a recording was made. */
  function vertexOf({ request }) {
    const [, , , project, , location, , , , model] = request.path.split(/[/:]/);
    return targetOf('vertex', { model }, { baseUrl: 'http://provider.test/v1beta1', project, location });
  }

  it.each([
    ['ae2aa82f-1', '1, 2, 3', { serviceTier: 'standard', usage: { inputTokens: 7, outputTokens: 32 } }],
    ['28c8be91-0', 'OK', { serviceTier: 'flex', usage: { inputTokens: 5, outputTokens: 101 } }],
    ['58012116-1', '', { usage: undefined }],
  ])('of Gemini on Vertex is written and read again: %s', async (id, text, facts) => {
    const recording = line('vertex', id);
    const { path, body } = recording.request;
    const fields = {
      messages: [{ role: 'user', content: body.contents[0].parts[0].text }],
      stream: path.includes('stream'),
    };
    const request = await sent('chat', fields, vertexOf(recording));
    expect([request.url, request.json.contents]).toEqual([`http://provider.test${path}`, body.contents]);
    for (const dialect of CALLERS)
      expect(await readBack(dialect, vertexOf(recording), recording)).toMatchObject({ text, facts });
  });

  it('of a count on Vertex is written and read again', async () => {
    const recording = line('vertex', '4e507a48-1');
    const messages = [{ role: 'user', content: 'What is the capital of France?' }];
    const count = plan('messages', { messages }, vertexOf(recording)).countExchange();
    const { url, body } = await count.request();
    expect({ method: 'POST', path: new URL(url).pathname, body: JSON.parse(String(body)) }).toEqual(recording.request);
    expect(count.readCount(responseBytes(recording))).toBe(7);
  });

  it.each([
    ['e87b59c8-1', "Ruby is a programmer's best friend", 10, 0.025784462690353394],
    ['97513912-0', 'task: question answering | query: Hello, world!', 11, -0.006532297],
  ])('of embeddings on Vertex is written and read again: %s', async (id, input, tokens, first) => {
    const recording = line('vertex', id);
    const { url, json } = await sent('embeddings', { input }, vertexOf(recording));
    expect({ method: 'POST', path: new URL(url).pathname, body: json }).toEqual(recording.request);
    const batches = Buffer.from(`[{"answer":${recording.response.body}}]`);
    const { data, usage } = JSON.parse(
      String(plan('embeddings', { input }, vertexOf(recording)).readAnswer(batches).body),
    );
    expect([data[0].embedding.length, data[0].embedding[0], usage.prompt_tokens]).toEqual([8, first, tokens]);
  });
});
