import { describe, expect, it } from 'vitest';
import { CALLERS, plan, readBySdk, requestOf, sent, targetOf } from '../../test/support/exchanges.ts';
import { eventsOf, neutralRequest, streamWriter, writeAnswer } from '../dialects/index.ts';
import { UnsupportedError } from '../dialects/wire.ts';

const QUESTION = { role: 'user', content: 'go' };
const CACHED = { cache_control: { type: 'ephemeral' } };
const THINKING = {
  chat: { reasoning_effort: 'low' },
  messages: { thinking: { type: 'enabled', budget_tokens: 2048 } },
  responses: { reasoning: { effort: 'low' } },
};

function chatHistory(ids, content = null, result = 'done') {
  const tool_calls = ids.map((id) => ({ id, type: 'function', function: { name: 'now', arguments: '' } }));
  return {
    messages: [
      QUESTION,
      { role: 'assistant', content, tool_calls },
      ...ids.map((id) => ({ role: 'tool', tool_call_id: id, content: result })),
    ],
  };
}

/** The next request of a client that sends back what its SDK gave it. */
async function followUp(caller, parts, stream) {
  const request = requestOf(caller);
  const finish = { reason: 'stop' };
  const writer = streamWriter(request);
  const body = stream
    ? eventsOf(parts)
        .map((event) => writer.write(event, () => ({})))
        .join('') + writer.close(finish, {})
    : writeAnswer(request, { parts, finish, facts: {} });
  const { answer } = await readBySdk(caller, body, stream);
  if (caller === 'responses') {
    return {
      input: [
        QUESTION,
        ...answer.output,
        { type: 'function_call_output', call_id: answer.output.at(-1).call_id, output: 'done' },
      ],
    };
  }
  if (caller === 'chat') {
    const { message } = answer.choices[0];
    return { messages: [QUESTION, message, { role: 'tool', tool_call_id: message.tool_calls[0].id, content: 'done' }] };
  }
  const result = { type: 'tool_result', tool_use_id: answer.content.at(-1).id, content: 'done' };
  return { messages: [QUESTION, { role: 'assistant', content: answer.content }, { role: 'user', content: [result] }] };
}

describe('a tool history', () => {
  it.each([
    [
      'anthropic',
      /^[\w-]+$/,
      ({ messages }) => [
        messages[1].content.map(({ id }) => id),
        messages[2].content.map((block) => block.tool_use_id),
      ],
    ],
    [
      'openai',
      /^.{1,40}$/,
      ({ messages }) => [
        messages[1].tool_calls.map(({ id }) => id),
        messages.slice(2).map((message) => message.tool_call_id),
      ],
    ],
  ])('gets ids that %s accepts', async (api, accepted, idsOf) => {
    const history = chatHistory(['fn.a:0', 'fn:a.0', 'x'.repeat(300)]);
    const { json } = await sent('chat', history, api);
    const [calls, results] = idsOf(json);
    expect(results).toEqual(calls);
    expect(new Set(calls.filter((id) => accepted.test(id))).size).toBe(3);
    expect((await sent('chat', history, api)).json).toEqual(json);
  });

  it.each(['', null, ' '])('reaches Anthropic without blank text for %j, and OpenAI unchanged', async (content) => {
    const history = chatHistory(['call_1'], content, '');
    expect((await sent('chat', history, 'anthropic')).json.messages.slice(1)).toEqual([
      { role: 'assistant', content: [{ type: 'tool_use', id: 'call_1', name: 'now', input: {} }] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'call_1' }] },
    ]);
    expect((await sent('chat', history, 'openai')).json.messages).toEqual(history.messages);
  });

  it('keeps big integers and key order in both directions', async () => {
    const input = '{"id":12345678901234567891}';
    const schema = '{"type":"object","properties":{"z":{},"10":{},"a":{}}}';
    const history = JSON.stringify(chatHistory(['a']).messages).replace(
      '"arguments":""',
      `"arguments":${JSON.stringify(input)}`,
    );
    const body = `{"model":"a","messages":${history},"tools":[{"type":"function","function":{"name":"now","parameters":${schema}}}]}`;
    const { text } = await sent('chat', body, 'anthropic');
    expect(text).toContain(`"input":${input}`);
    expect(text).toContain(`"input_schema":${schema}`);
    const answer = Buffer.from(`{"content":[{"type":"tool_use","id":"a","name":"now","input":${input}}]}`);
    expect(plan('chat', {}, 'anthropic').readAnswer(answer).body).toContain(JSON.stringify(input));
  });
});

describe.each(
  CALLERS.flatMap((caller) => [
    [caller, false],
    [caller, true],
  ]),
)('signatures through a %s caller (streamed: %s)', (caller, stream) => {
  const call = { type: 'toolCall', id: 'toolu_1', name: 'now', arguments: '{}' };

  it('return to Anthropic unchanged and in order', async () => {
    const parts = [
      { type: 'reasoning', text: 'hm', signature: { issuer: 'anthropic', value: 's1' } },
      { type: 'reasoning', text: '', signature: { issuer: 'anthropic', value: 'r1' }, redacted: true },
      call,
    ];
    const { json } = await sent(
      caller,
      { ...(await followUp(caller, parts, stream)), ...THINKING[caller] },
      'anthropic',
    );
    expect(json.thinking).toEqual({ type: 'enabled', budget_tokens: 2048 });
    expect(json.messages[1].content).toEqual([
      { type: 'thinking', thinking: 'hm', signature: 's1' },
      { type: 'redacted_thinking', data: 'r1' },
      { type: 'tool_use', id: 'toolu_1', name: 'now', input: {} },
    ]);
  });

  it('reach no provider but their issuer', async () => {
    const signature = { issuer: 'gemini', value: 'c2ln+/8=' };
    const parts = [
      { type: 'reasoning', text: 'plain' },
      { type: 'text', text: 'so' },
      { type: 'reasoning', text: 'hm', signature },
      { ...call, signature },
    ];
    const fields = { ...(await followUp(caller, parts, stream)), ...THINKING[caller] };
    expect(neutralRequest(requestOf(caller, fields)).messages[1].parts.at(-1)).toMatchObject({
      id: 'toolu_1',
      signature,
    });
    expect((await sent(caller, fields, 'openai')).text).not.toMatch(/tgsig|c2ln|_tg/);
    const { json, adjustments } = await sent(caller, fields, 'anthropic');
    expect(json.messages[1].content.map(({ type }) => type)).toEqual(['text', 'tool_use']);
    expect([json.thinking?.type ?? 'disabled', adjustments, json.messages[2].content[0].tool_use_id]).toEqual([
      'disabled',
      ['thinking'],
      'toolu_1',
    ]);
  });
});

describe('what a target cannot express', () => {
  it.each([
    ['chat', { n: 2 }, 'anthropic', '`n`'],
    ['chat', { logprobs: true }, 'anthropic', '`logprobs`'],
    ['chat', { web_search_options: {} }, 'anthropic', '`web_search_options`'],
    ['chat', { guided_regex: 'a+' }, 'anthropic', '`guided_regex`'],
    ['chat', { frequency_penalty: 1 }, 'anthropic', '`frequency_penalty`'],
    [
      'chat',
      { messages: [{ role: 'user', content: [{ type: 'input_audio', input_audio: { data: 'AA', format: 'wav' } }] }] },
      'anthropic',
      'audio',
    ],
    ['messages', { tools: [{ type: 'web_search_20250305', name: 'web_search' }] }, 'openai', 'web_search_20250305'],
    ['messages', { stop_sequences: [...'abcde'] }, 'openai', 'stop sequences'],
    ['responses', { previous_response_id: 'r' }, 'openai-compatible', '`previous_response_id`'],
    ['responses', { tools: [{ type: 'web_search' }] }, 'anthropic', 'web_search'],
    ['embeddings', {}, 'anthropic', 'no embeddings'],
  ])('is refused by name (%#)', (caller, fields, api, name) => {
    expect(() => plan(caller, fields, api)).toThrow(UnsupportedError);
    expect(() => plan(caller, fields, api)).toThrow(name);
  });

  it('is reported where it is only a hint', async () => {
    const { json, adjustments } = await sent(
      'chat',
      { seed: 1, temperature: 0, top_p: 0.5, n: 1, logprobs: false },
      'anthropic',
      64,
    );
    expect([json.temperature, json.top_p, json.max_tokens, adjustments]).toEqual([0, undefined, 64, ['seed', 'top_p']]);
  });
});

it("Claude Code's request reaches OpenAI by either route", async () => {
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AA' } };
  const fields = {
    system: [
      { type: 'text', text: 'one' },
      { type: 'text', text: 'two', ...CACHED },
    ],
    messages: [
      QUESTION,
      {
        role: 'assistant',
        content: [
          { type: 'thinking', thinking: 'hm', signature: 's1' },
          { type: 'tool_use', id: 'toolu_1', name: 'Read', input: {} },
        ],
      },
      {
        role: 'user',
        content: [
          { type: 'text', text: 'note' },
          { type: 'tool_result', tool_use_id: 'toolu_1', content: [image], ...CACHED },
        ],
      },
    ],
    tools: [{ name: 'Read', input_schema: { type: 'object' } }],
    metadata: { user_id: 'u'.repeat(150) },
    thinking: { type: 'adaptive' },
    output_config: { effort: 'max' },
    context_management: { edits: [{ type: 'clear_thinking_20251015', keep: 'all' }] },
  };
  const { json, adjustments } = await sent('messages', fields, targetOf('openai', { model: 'gpt-5' }));
  expect(json).toMatchObject({
    reasoning_effort: 'high',
    max_completion_tokens: 4000,
    user: expect.stringMatching(/^.{64}$/),
  });
  expect(json.messages.map(({ role }) => role)).toEqual(['system', 'user', 'assistant', 'tool', 'user']);
  expect(json.messages[4].content[0].image_url.url).toBe('data:image/png;base64,AA');
  expect(adjustments).toEqual(['context_management', 'reasoning_effort']);
  const responses = await sent('messages', fields, targetOf('openai', { endpoint: 'responses' }));
  expect(responses.json).toMatchObject({
    instructions: 'one\n\ntwo',
    store: false,
    tools: [{ name: 'Read', strict: false }],
  });
  expect(responses.json.input.map(({ type, role }) => type ?? role)).toEqual([
    'user',
    'function_call',
    'function_call_output',
    'user',
  ]);
});

it("Codex's request reaches Anthropic, and its tools are called in their own form", async () => {
  const fields = {
    instructions: 'one',
    input: [
      { type: 'message', role: 'developer', content: [{ type: 'input_text', text: 'two' }] },
      QUESTION,
      { type: 'custom_tool_call', call_id: 'c1', name: 'apply_patch', input: 'old' },
      { type: 'custom_tool_call_output', call_id: 'c1', output: 'done' },
    ],
    tools: [
      { type: 'custom', name: 'apply_patch', format: { type: 'grammar', syntax: 'lark', definition: 'start: "x"' } },
      { type: 'namespace', name: 'files', tools: [{ type: 'function', name: 'list' }] },
      { type: 'web_search', external_web_access: false },
    ],
    store: false,
    include: ['reasoning.encrypted_content'],
    prompt_cache_key: 'k',
    parallel_tool_calls: false,
  };
  const { json, adjustments } = await sent('responses', fields, 'anthropic');
  expect(json).toMatchObject({
    system: [{ text: 'one' }, { text: 'two' }],
    tools: [{ name: 'apply_patch' }, { name: 'files__list' }],
    tool_choice: { type: 'auto', disable_parallel_tool_use: true },
  });
  expect([json.messages[1].content[0].input, adjustments]).toEqual([
    { input: 'old' },
    ['tools.format', 'tools.web_search'],
  ]);
  const content = [
    { type: 'tool_use', id: 'a', name: 'apply_patch', input: { input: 'new' } },
    { type: 'tool_use', id: 'b', name: 'files__list', input: {} },
  ];
  const { body } = plan('responses', fields, 'anthropic').readAnswer(Buffer.from(JSON.stringify({ content })));
  expect(JSON.parse(body).output).toMatchObject([
    { type: 'custom_tool_call', name: 'apply_patch', input: 'new' },
    { type: 'function_call', namespace: 'files', name: 'list' },
  ]);
});

it("Codex's search of its own tools works as a function, and adds what it finds", async () => {
  const found = {
    type: 'tool_search_output',
    call_id: 'c1',
    tools: [{ type: 'function', name: 'list', defer_loading: true }],
  };
  const search = { type: 'tool_search_call', call_id: 'c1', execution: 'client', arguments: { query: 'files' } };
  const fields = { tools: [{ type: 'tool_search', execution: 'client' }], input: [QUESTION, search, found] };
  const { json } = await sent('responses', fields, 'anthropic');
  expect(json.tools.map(({ name }) => name)).toEqual(['tool_search', 'list']);
  const { body } = plan('responses', fields, 'anthropic').readAnswer(Buffer.from(JSON.stringify(json.messages[1])));
  expect(JSON.parse(body).output).toMatchObject([search]);
});

it('documents, cache markers and a schema reach Anthropic from a Chat caller', async () => {
  const file = { type: 'file', file: { filename: 'a.pdf', file_data: 'data:application/pdf;base64,AA' }, ...CACHED };
  const schema = { type: 'object', properties: { a: { type: 'string' } }, additionalProperties: false };
  const response_format = { type: 'json_schema', json_schema: { name: 'n', schema } };
  const { json } = await sent('chat', { messages: [{ role: 'user', content: [file] }], response_format }, 'anthropic');
  expect(json.messages[0].content).toEqual([
    {
      type: 'document',
      title: 'a.pdf',
      source: { type: 'base64', media_type: 'application/pdf', data: 'AA' },
      ...CACHED,
    },
  ]);
  expect(json.output_config).toEqual({ format: { type: 'json_schema', schema } });
});
