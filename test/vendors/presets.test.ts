import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { causeOf } from '../../packages/dialects/shared/causes.ts';
import { profileOf } from '../../packages/profiles/index.ts';
import { PRESETS, presetOf } from '../../packages/profiles/presets.ts';
import { profileSchema } from '../../packages/profiles/schema.ts';
import { plan, readBySdk, relayed, sent, targetOf } from '../support/exchanges.ts';
import { hasRecordings, recordings, responseBytes } from '../support/recordings.ts';
import { call, converse, DIALECTS, WAYS } from './openai-style.ts';

const server = (model: string, preset?: string) => targetOf('openai-compatible', { model }, { preset });
const answersOf = ({ messages }) => messages.filter(({ role }) => role === 'assistant');
const user = (content: unknown) => ({ role: 'user', content });
const WEATHER = [{ name: 'weather', arguments: '{}' }];
const TRANSLATED = WAYS.filter(({ dialect }) => dialect !== 'chat');

it.each([
  ['openai-compatible', 'high'],
  ['openai', 'original'],
])("Codex's image in its original size goes to %s by Chat with the detail %s", async (api, detail) => {
  const input = [user([{ type: 'input_image', image_url: 'https://example.org/a.png', detail: 'original' }])];
  const { json } = await sent('responses', { input }, targetOf(api, { endpoint: 'chat' }));
  expect(json.messages[0].content[0].image_url.detail).toBe(detail);
});

describe('a preset', () => {
  it.each(Object.entries(PRESETS))(
    '%s is valid, and is recognised by its address unless anything may be there',
    (name, preset) => {
      for (const { profile } of [preset, ...(preset.models ?? [])]) profileSchema.parse(profile);
      const recognised = presetOf({ api: 'openai-compatible', baseUrl: preset.baseUrl });
      expect(recognised).toBe(['vllm', 'llama.cpp'].includes(name) ? undefined : preset);
    },
  );

  it.each([
    ['anthropic', 'https://api.deepseek.com/anthropic'],
    ['openai-compatible', 'https://api.deepseek.com.example.org/v1'],
    ['openai-compatible', 'https://example.org/openrouter.ai'],
  ])('does not apply to %s at %s', (api, baseUrl) => {
    expect(presetOf({ api, baseUrl })).toBeUndefined();
  });

  it('bounds the output by the field that the vendor obeys', () => {
    const field = (provider, model) => profileOf(provider, { model }).outputLimitField;
    expect(field({ api: 'openai', baseUrl: 'http://gpu:11434/v1' }, 'llama4')).toBe('max_tokens');
    expect(field({ api: 'openai-compatible', preset: 'qwen' }, 'qwen3.8-max')).toBe('max_completion_tokens');
  });

  it.each([
    ['kimi', 429, { error: { type: 'exceeded_current_quota_error', message: 'Suspended' } }, 'account'],
    ['qwen', 400, { error: { code: 'Arrearage', message: 'Access denied' } }, 'account'],
    ['qwen', 429, { error: { code: 'insufficient_quota', message: 'Allocated quota exceeded' } }, 'rate_limit'],
    ['groq', 498, { error: { message: 'capacity_exceeded' } }, 'rate_limit'],
    [
      'xai',
      400,
      { code: 'Client specified an invalid argument', error: 'Incorrect API key provided: ab***' },
      'credentials',
    ],
    ['openrouter', 403, { error: { code: 403, message: 'Key limit exceeded (total limit)' } }, 'account'],
    ['llama.cpp', 500, { error: { code: 500, message: 'tools param requires --jinja flag' } }, 'target'],
  ])("V1: tells the cause of %s's %i", (preset, status, body, cause) => {
    const failure = plan('chat', {}, server('m', preset)).readFailure(status, {}, Buffer.from(JSON.stringify(body)));
    expect(causeOf(failure)).toBe(cause);
  });

  it("reads Qwen's cache writes", () => {
    const prompt_tokens_details = {
      cache_creation_input_tokens: 60,
      cache_creation: { ephemeral_5m_input_tokens: 60 },
    };
    const body = { choices: [], usage: { prompt_tokens: 90, completion_tokens: 5, prompt_tokens_details } };
    const { facts } = plan('chat', {}, server('m', 'qwen')).readAnswer(Buffer.from(JSON.stringify(body)));
    expect([facts.usage, facts.fees]).toEqual([{ inputTokens: 90, outputTokens: 5, cacheWriteTokens: 60 }, undefined]);
  });

  it('tells DeepSeek an output schema in words', async () => {
    const text = { format: { type: 'json_schema', name: 'a', schema: { required: ['city'] } } };
    const made = await call('responses', { text }, server('deepseek-v4-pro', 'deepseek'));
    expect(made).toMatchObject({ sent: { response_format: { type: 'json_object' } }, adjusted: ['response_format'] });
    expect(made.sent.messages[0].content).toContain('{"required":["city"]}');
  });

  it.each(WAYS)("fits another vendor's turns to Mistral, for $dialect with stream $stream", async (way) => {
    const reasoning = [{ text: 'Hm.', signature: '' }];
    const calls = await converse(way, server('mistral-medium-latest', 'mistral'), [{ reasoning, calls: WEATHER }]);
    expect(calls[1].text).toBe('Results: sunny');
  });

  it("spells a seed and a prefill in Mistral's way", async () => {
    const target = server('mistral-medium-latest', 'mistral');
    expect((await call('chat', { seed: 7 }, target)).sent.random_seed).toBe(7);
    const messages = [user('hi'), { role: 'assistant', content: 'Well' }];
    expect((await call('messages', { messages, top_k: 4 }, target)).adjusted).toEqual(['top_k']);
  });
});

describe('V4: thinking', () => {
  it.each(WAYS)('off leaves DeepSeek room for text, for $dialect with stream $stream', async ({ dialect, stream }) => {
    const ask = (fields) => call(dialect, { stream, ...fields }, server('deepseek-v4-pro'), { limit: 64 });
    expect(await ask({})).toMatchObject({ text: '', cut: true });
    expect(await ask(DIALECTS[dialect].effort('none'))).toMatchObject({ text: 'You said: hi', adjusted: [] });
  });

  const OFF = { thinking: { type: 'disabled' } };
  it.each([
    ['kimi-k2.6', undefined, 'none', OFF, []],
    ['kimi-k3', 'kimi', 'none', { reasoning_effort: 'low' }, ['thinking']],
    [
      'qwen3.6-plus',
      undefined,
      'none',
      { enable_thinking: false, chat_template_kwargs: { enable_thinking: false } },
      [],
    ],
    ['qwen3.6-plus', 'qwen', 'none', { enable_thinking: false }, []],
    ['qwen3.6-plus', 'qwen', 'high', { enable_thinking: true }, ['reasoning_effort']],
    ['qwen/qwen3.8-27b', 'groq', 'none', { reasoning_effort: 'none' }, []],
    ['mine', 'vllm', 'none', { chat_template_kwargs: { enable_thinking: false } }, []],
    ['deepseek-ai/DeepSeek-V4-Pro', 'vllm', 'none', { chat_template_kwargs: { thinking: false } }, []],
    ['mine', 'llama.cpp', 'none', { chat_template_kwargs: { enable_thinking: false } }, []],
    ['mine', 'ollama', 'none', { reasoning_effort: 'none' }, []],
    ['mine', 'together', 'none', { reasoning: { enabled: false } }, []],
    ['grok-4.7', 'xai', 'max', { reasoning_effort: 'xhigh' }, ['reasoning_effort']],
    ['kimi-k3', undefined, 'max', { reasoning_effort: 'max' }, []],
  ])('on %s at %s, for %s, is %j', async (model, preset, effort, expected, adjusted) => {
    for (const dialect of ['chat', 'messages', 'responses'] as const) {
      const made = await call(dialect, DIALECTS[dialect].effort(effort), server(model, preset));
      const { model: _, messages, max_tokens, max_completion_tokens, ...switches } = made.sent;
      expect([switches, made.adjusted]).toEqual([expected, adjusted]);
    }
  });

  it('has a field of its own at OpenRouter', async () => {
    const ask = async (effort) =>
      (await sent('messages', DIALECTS.messages.effort(effort), server('a/b', 'openrouter'))).json;
    expect((await ask('none')).reasoning).toEqual({ enabled: false });
    expect((await ask('high')).reasoning).toEqual({ effort: 'high' });
  });

  it.each([{ reasoning: { enabled: false } }, { enable_thinking: false }])(
    'off reaches any model as %j',
    async (fields) => {
      expect((await call('chat', fields, server('deepseek-v4-pro'))).sent).toMatchObject(OFF);
      const gpt = targetOf('openai', { model: 'gpt-6-luna' });
      expect((await call('chat', fields, gpt)).sent.reasoning_effort).toBe('none');
    },
  );

  it('off is named where no switch is known', async () => {
    expect(await call('messages', OFF, server('mine'))).toMatchObject({ adjusted: ['thinking'] });
  });

  it.each([OFF, { reasoning_effort: 'max' }, { reasoning_effort: 'turbo' }])('passes through as %j', async (fields) => {
    const body = { model: 'deepseek-flash', messages: [user('hi')], ...fields, max_tokens: 4000 };
    expect((await sent('chat', body, server('deepseek-flash'))).json).toEqual(body);
  });

  it.each(WAYS)(
    'gives way to a forced tool on DeepSeek, for $dialect with stream $stream',
    async ({ dialect, stream }) => {
      const { tool, choose } = DIALECTS[dialect];
      const fields = { stream, tools: [tool('weather')], tool_choice: choose('weather') };
      const made = await call(dialect, fields, server('deepseek-v4-pro'));
      expect(made).toMatchObject({
        sent: { ...OFF, tool_choice: DIALECTS.chat.choose('weather') },
        adjusted: ['thinking'],
      });
    },
  );
});

describe('V5: what a vendor needs back', () => {
  const thought = (text: string) => ({ text, signature: `signed ${text}` });

  it.each(TRANSLATED)("is all of DeepSeek's reasoning, for $dialect with stream $stream", async (way) => {
    const replies = [
      { reasoning: [thought('first')], calls: WEATHER },
      { reasoning: [thought('second')], text: ['Sunny.'] },
    ];
    const calls = await converse(way, server('deepseek-v4-pro'), replies);
    expect(answersOf(calls[2].sent).map((answer) => answer.reasoning_content)).toEqual(['first', 'second']);
  });

  it('is filled in for DeepSeek where a client has dropped it', async () => {
    const messages = [user('hi'), { role: 'assistant', content: 'Hello' }, user('more')];
    const made = await call('chat', { messages, tools: [DIALECTS.chat.tool('weather')] }, server('deepseek-v4-pro'));
    expect(made.sent.messages[1]).toEqual({ ...messages[1], reasoning_content: '' });
  });

  it("is OpenRouter's details, whatever they hold", async () => {
    const text = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 8 });
    const reasoning = fc.array(
      fc.oneof(
        text.map(thought),
        text.map((redacted) => ({ redacted })),
      ),
      { minLength: 1, maxLength: 4 },
    );
    const property = fc.asyncProperty(fc.constantFrom(...TRANSLATED), reasoning, async (way, reasoning) => {
      const replies = [
        { reasoning, calls: WEATHER },
        { reasoning, text: ['Sunny.'] },
      ];
      // The mock refuses a call's details unless they are exactly its own.
      const [beside, closing] = answersOf(
        (await converse(way, server('anthropic/claude-sonnet-5-6'), replies))[2].sent,
      );
      expect(beside.reasoning_details).toHaveLength(reasoning.length);
      expect(closing.reasoning_details).toEqual(beside.reasoning_details);
    });
    await fc.assert(property, { seed: 5, numRuns: 24 });
  });

  it.skipIf(!hasRecordings)('is what OpenRouter accepted in a recorded tool loop', async () => {
    const [first, second] = recordings('openai-compatible').filter(({ id }) => id.includes('1035a9ab'));
    const target = server(first.request.body.model, 'openrouter');
    for (const dialect of ['messages', 'responses'] as const) {
      const { history, answered } = DIALECTS[dialect];
      const { text } = relayed(plan(dialect, { stream: true }, target), [responseBytes(first)]);
      const { answer } = await readBySdk(dialect, text, true);
      const { json } = await sent(dialect, { [history]: [user('hi'), ...answered(answer)] }, target);
      expect(json.messages[1].reasoning_details).toEqual(second.request.body.messages[1].reasoning_details);
    }
  });

  it('is a detail that OpenRouter streams after its call', async () => {
    const target = server('google/gemini-3.8-flash', 'openrouter');
    const detail = { type: 'reasoning.encrypted', data: 'sealed', id: 'c1', format: 'google-gemini-v1', index: 0 };
    const choices = [
      { delta: { tool_calls: [{ index: 0, id: 'c1', function: WEATHER[0] }] } },
      { delta: { reasoning_details: [detail] }, finish_reason: 'tool_calls' },
    ];
    const frames = [...choices.map((choice) => JSON.stringify({ choices: [choice] })), '[DONE]'];
    const { text } = relayed(
      plan('messages', { stream: true }, target),
      frames.map((data) => `data: ${data}\n\n`),
    );
    const { answer } = await readBySdk('messages', text, true);
    const { json } = await sent('messages', { messages: [user('hi'), ...DIALECTS.messages.answered(answer)] }, target);
    expect(json.messages[1].reasoning_details).toEqual([detail]);
  });

  it.each(WAYS)("is Gemini's signature, for $dialect with stream $stream", async (way) => {
    const calls = await converse(way, server('gemini-3.8-flash'), [
      { calls: [{ ...WEATHER[0], signature: 'sealed' }] },
    ]);
    expect(answersOf(calls[2].sent)[0].tool_calls[0].extra_content.google.thought_signature).toBe('sealed');
  });

  it.each(['chat', 'messages', 'responses'] as const)(
    "has a stand-in for another model's call, for %s",
    async (dialect) => {
      const { history, tool, answered } = DIALECTS[dialect];
      const [first] = await converse({ dialect, stream: false }, server('mine'));
      const fields = { tools: [tool('weather')], [history]: [user('hi'), ...answered(first.answer)] };
      expect((await call(dialect, fields, server('gemini-3.8-flash'))).text).toBe('Results: sunny');
    },
  );
});

describe('V8: an instruction in mid-conversation', () => {
  const input = [
    user('hi'),
    { role: 'assistant', content: 'Hello' },
    { role: 'developer', content: 'Be brief.' },
    user('more'),
  ];

  it.each([
    [targetOf('openai', { endpoint: 'chat' }), ['user', 'assistant', 'system', 'user']],
    [server('qwen3.8-27b'), ['user', 'assistant', 'user']],
  ])('stays in its place, in a role that the server takes', async (target, roles) => {
    const { messages } = (await call('responses', { input }, target)).sent;
    expect(messages.map(({ role }) => role)).toEqual(roles);
    expect(JSON.stringify(messages[2])).toContain('Be brief.');
  });
});

describe('V9: Claude behind OpenRouter', () => {
  const claude = server('anthropic/claude-sonnet-5-6', 'openrouter');
  const cache_control = { type: 'ephemeral', ttl: '1h' };
  const marked = {
    system: [{ type: 'text', text: 'Be brief.', cache_control }],
    tools: [{ ...DIALECTS.messages.tool('weather'), cache_control }],
    messages: [
      user('hi'),
      { role: 'assistant', content: [{ type: 'tool_use', id: 'c1', name: 'weather', input: {} }] },
      user([{ type: 'tool_result', tool_use_id: 'c1', content: 'sunny', cache_control }]),
    ],
  };

  it("gets the caller's markers, which other models do not", async () => {
    const { tools, messages } = (await call('messages', marked, claude)).sent;
    expect([tools[0], messages[0].content[0], messages[3].content[0]]).toMatchObject(Array(3).fill({ cache_control }));
    expect((await call('messages', marked, server('deepseek-v4-pro'))).sentText).not.toContain('cache_control');
  });

  it('is asked in words for the forced tool and the prefill that it refuses', async () => {
    const fields = {
      tools: [DIALECTS.messages.tool('weather')],
      tool_choice: { type: 'any' },
      messages: [user('hi'), { role: 'assistant', content: 'Well' }],
    };
    const made = await call('messages', fields, claude);
    expect([made.sent.tool_choice, made.sent.messages.at(-1).role]).toEqual(['auto', 'user']);
    expect(made.adjusted).toEqual(['tool_choice', 'prefill']);
  });

  it('gets markers for a long conversation that has none', async () => {
    const input = [user('word '.repeat(5_000)), { role: 'assistant', content: 'Hello' }, user('more')];
    const { messages } = (await call('responses', { input }, claude)).sent;
    expect(messages.at(-1).content).toEqual([{ type: 'text', text: 'more', cache_control: { type: 'ephemeral' } }]);
  });
});

describe('V20: llama.cpp', () => {
  it.each(WAYS)(
    'calls the named tool, or the caller is told, for $dialect with stream $stream',
    async ({ dialect, stream }) => {
      const { history, tool, choose } = DIALECTS[dialect];
      const fields = {
        stream,
        [history]: [user('Paris')],
        tools: [tool('weather'), tool('clock')],
        tool_choice: choose('clock'),
      };
      const forced = await call(dialect, fields, server('m.gguf', 'llama.cpp'));
      expect([forced.calls[0][0], forced.sent.tool_choice, forced.adjusted]).toEqual(['clock', 'required', []]);
      expect((await call(dialect, fields, server('m.gguf'))).adjusted).toEqual(['tool_choice']);
      expect((await call(dialect, fields, server('other'))).adjusted).toEqual([]);
    },
  );

  it.each([false, true])('is charged for both choices, with stream %s', async (stream) => {
    for (const preset of ['llama.cpp', undefined]) {
      const { usage } = await call('chat', { stream, n: 2 }, server('m.gguf', preset));
      expect(usage).toEqual({ inputTokens: 1_000, outputTokens: 200 });
    }
  });

  it.each([
    ['a choice twice as long, with a margin', 'stop', 10, 36],
    ['a choice that met the limit', 'length', 10, 60],
    ['a build that counts them all', 'stop', 31, 31],
  ])('is charged for %s', async (_, finish_reason, completion_tokens, outputTokens) => {
    const exchange = plan('chat', { n: 2 }, server('m'));
    await exchange.request(50);
    const choices = [
      { message: { content: 'word'.repeat(8) }, finish_reason: 'stop' },
      { message: { content: 'word'.repeat(16) }, finish_reason },
    ];
    const body = { choices, usage: { prompt_tokens: 5, completion_tokens }, timings: { predicted_n: 10 } };
    expect(exchange.readAnswer(Buffer.from(JSON.stringify(body))).facts.usage).toEqual({
      inputTokens: 5,
      outputTokens,
    });
  });

  it('has no usage while a choice has not reported', () => {
    const relay = plan('chat', { stream: true, n: 2 }, server('m', 'llama.cpp')).relay();
    relay.push(Buffer.from('data: {"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":3}}\n\n'));
    expect(relay.facts.usage).toBeUndefined();
  });
});

describe('a Chat answer', () => {
  const url_citation = { url: 'https://example.org', title: 'Ruby', start_index: 2, end_index: 6 };
  const message = { content: 'A fact.', annotations: [{ type: 'url_citation', url_citation }] };

  it.each([false, true])('keeps its citations, with stream %s', async (stream) => {
    const exchange = plan('responses', { stream }, server('mine'));
    const body = JSON.stringify({ choices: [{ message, delta: message, finish_reason: 'stop' }] });
    const text = stream ? relayed(exchange, [`data: ${body}\n\n`]).text : exchange.readAnswer(Buffer.from(body)).body;
    const { answer } = await readBySdk('responses', text, stream);
    expect(answer.output[0].content[0].annotations).toEqual([{ type: 'url_citation', ...url_citation }]);
  });

  it.each([
    [{ finish_reason: 'model_context_window_exceeded' }, 'max_tokens'],
    [{ finish_reason: 'sensitive' }, 'refusal'],
    [{ finish_reason: 'stop', native_finish_reason: 'pause_turn' }, 'pause_turn'],
  ])('V12: that ends with %j is no clean stop', (ending, reason) => {
    const body = Buffer.from(JSON.stringify({ choices: [{ message, ...ending }] }));
    expect(JSON.parse(plan('messages', {}, server('mine')).readAnswer(body).body).stop_reason).toBe(reason);
  });
});
