import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { sent, targetOf } from '../support/exchanges.ts';
import { call, converse, DIALECTS, WAYS } from './openai-style.ts';

const gpt = (model: string, settings = {}) => targetOf('openai', { model, ...settings });
const withTools = (dialect: keyof typeof DIALECTS) => ({ tools: [DIALECTS[dialect].tool('weather')] });

describe('V2: the route', () => {
  it.each(WAYS)('lets a $dialect caller finish a tool loop on a current model, with stream $stream', async (way) => {
    for (const target of [gpt('gpt-6.2-sol'), targetOf('azure', { model: 'gpt-5.6-luna' })]) {
      const calls = await converse(way, target);
      expect(calls.map(({ route }) => route)).toEqual(['responses', 'responses', 'responses']);
      expect(calls[1].text).toBe('Results: sunny');
    }
  });

  it.each([
    ['gpt-5.2', 'chat'],
    ['gpt-5.4', 'responses'],
    ['gpt-5.5', 'responses'],
    ['gpt-7-nova', 'responses'],
    ['gpt-4.1', 'chat'],
  ])('of Messages with tools to %s is %s', async (model, route) => {
    const fields = { ...withTools('messages'), ...DIALECTS.messages.effort('high') };
    expect(await call('messages', fields, gpt(model))).toMatchObject({ route });
  });

  it.each(['gpt-5.5-pro', 'gpt-5.3-codex', 'o3-pro', 'gpt-6-cyber'])(
    'to %s is Responses for every caller',
    async (model) => {
      for (const dialect of ['chat', 'messages', 'responses'] as const) {
        expect(await call(dialect, {}, gpt(model))).toMatchObject({ route: 'responses', text: 'You said: hi' });
      }
    },
  );

  it.each([
    ['gpt-5.4', undefined, 'chat'],
    ['gpt-5.4', 'low', 'responses'],
    ['gpt-5.5', undefined, 'chat'],
    ['gpt-5.5', 'low', 'responses'],
    ['gpt-6-luna', 'none', 'chat'],
    ['gpt-6.2-sol', 'none', 'responses'],
  ])('of Chat with tools to %s at effort %s is %s', async (model, effort, route) => {
    expect(await call('chat', { ...withTools('chat'), reasoning_effort: effort }, gpt(model))).toMatchObject({ route });
  });

  it.each([
    ['a target that names it', gpt('gpt-6.2-sol', { endpoint: 'chat' })],
    ['a router', targetOf('openai-compatible', { model: 'openai/gpt-6.2-sol' })],
    ['an Azure API from before Responses', targetOf('azure', { model: 'gpt-5.4' }, { apiVersion: '2024-10-21' })],
  ])('stays Chat for %s', async (_, target) => {
    expect((await sent('messages', withTools('messages'), target)).url).toContain('/chat/completions');
  });
});

describe('V2: stop sequences, to a model without them,', () => {
  const reply = { text: ['one E', 'ND two'] };

  it.each([false, true])('end a translated answer, with stream %s', async (stream) => {
    for (const tools of [{}, withTools('messages')]) {
      const made = await call('messages', { stream, stop_sequences: ['END'], ...tools }, gpt('gpt-6-luna'), { reply });
      expect(made).toMatchObject({ text: 'one ', adjusted: ['stop'], usage: { outputTokens: 100 } });
      expect(made.answer).toMatchObject({ stop_reason: 'stop_sequence', stop_sequence: 'END' });
    }
  });

  it('are named in pass-through', async () => {
    for (const target of [gpt('gpt-6-luna'), targetOf('openai-compatible', { model: 'grok-4.7' })]) {
      expect(await call('chat', { stop: ['END'] }, target)).toMatchObject({ adjusted: ['stop'] });
    }
    expect(await call('chat', { stop: ['END'] }, gpt('gpt-4.1'))).toMatchObject({
      sent: { stop: ['END'] },
      adjusted: [],
    });
  });

  it('end a stream where a model would have stopped, however it is split', async () => {
    const word = fc.string({ unit: fc.constantFrom('a', 'b', 'c'), minLength: 1, maxLength: 4 });
    const property = fc.asyncProperty(fc.array(word, { minLength: 1 }), word, async (pieces, stop) => {
      const text = ['x', ...pieces];
      const made = await call('messages', { stream: true, stop_sequences: [stop] }, gpt('gpt-6-luna'), {
        reply: { text },
      });
      expect(made.text).toBe(text.join('').split(stop)[0]);
    });
    await fc.assert(property, { seed: 2, numRuns: 40 });
  });
});

describe("V4: OpenAI's efforts", () => {
  it.each([
    ['gpt-6-luna', 'none', 'none', []],
    ['gpt-6.2-sol', 'none', 'low', ['thinking']],
    ['gpt-5', 'none', 'minimal', ['thinking']],
    ['gpt-5.5', 'xhigh', 'xhigh', []],
    ['gpt-5.5', 'minimal', 'low', ['reasoning_effort']],
    ['gpt-6-luna', 'max', 'xhigh', ['reasoning_effort']],
    ['gpt-4.1', 'high', undefined, ['thinking']],
  ])('give %s, for %s on Chat, the effort %s', async (model, wanted, effort, adjusted) => {
    for (const dialect of ['chat', 'messages'] as const) {
      const made = await call(dialect, DIALECTS[dialect].effort(wanted), gpt(model));
      expect([made.sent.reasoning_effort, made.adjusted]).toEqual([effort, adjusted]);
    }
  });

  it.each(['none', 'max'])('carry %s on Responses', async (effort) => {
    const made = await call(
      'messages',
      { ...withTools('messages'), ...DIALECTS.messages.effort(effort) },
      gpt('gpt-6-luna'),
    );
    expect([made.sent.reasoning, made.adjusted]).toEqual([{ effort }, []]);
  });
});

it.each([false, true])('a tool with a name too long for OpenAI can be called, with stream %s', async (stream) => {
  const { tool, choose, answered } = DIALECTS.messages;
  const name = `mcp__${'server'.repeat(12)}__weather`;
  const question = { role: 'user', content: 'Paris' };
  for (const target of [gpt('gpt-4.1'), gpt('gpt-6-luna')]) {
    const first = await call(
      'messages',
      { stream, messages: [question], tools: [tool(name)], tool_choice: choose(name) },
      target,
    );
    expect(first.calls).toEqual([[name, { city: 'Paris' }]]);
    const second = await call('messages', { messages: [question, ...answered(first.answer)] }, target);
    expect(second.text).toBe('Results: sunny');
  }
});

describe('a translated Responses request', () => {
  it.each(WAYS.filter(({ dialect }) => dialect !== 'responses'))(
    'V5: returns each phase and the encrypted reasoning, for $dialect with stream $stream',
    async (way) => {
      const replies = [
        {
          reasoning: [{ text: '', signature: 'sealed' }],
          text: ['Checking.'],
          calls: [{ name: 'weather', arguments: '{}' }],
        },
        { text: ['Sunny.'] },
      ];
      const { input } = (await converse(way, gpt('gpt-6-luna'), replies))[2].sent;
      expect(input.slice(1, 3)).toMatchObject([
        { encrypted_content: 'sealed' },
        { content: 'Checking.', phase: 'commentary' },
      ]);
      expect(input.at(-2)).toMatchObject({ content: 'Sunny.', phase: 'final_answer' });
    },
  );

  it('V8: adds a deferred tool where it was loaded', async () => {
    const tools = [DIALECTS.messages.tool('search'), { ...DIALECTS.messages.tool('weather'), defer_loading: true }];
    const found = {
      type: 'tool_result',
      tool_use_id: 'c1',
      content: [{ type: 'tool_reference', tool_name: 'weather' }],
    };
    const messages = [
      { role: 'user', content: 'hi' },
      { role: 'assistant', content: [{ type: 'tool_use', id: 'c1', name: 'search', input: {} }] },
      { role: 'user', content: [found] },
    ];
    const made = await call('messages', { tools, messages }, gpt('gpt-6-luna'));
    expect(made.sent.tools.map(({ name }) => name)).toEqual(['search']);
    expect(made.sent.input.at(-1)).toMatchObject({ type: 'additional_tools', tools: [{ name: 'weather' }] });
  });

  it('V9: keeps the cache key, and puts the system text where the model caches it', async () => {
    const messages = [
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: 'hi' },
    ];
    const fields = { ...withTools('chat'), messages, prompt_cache_key: 'thread-1' };
    expect((await call('chat', fields, gpt('gpt-6-luna'))).sent).toMatchObject({
      instructions: 'Be brief.',
      prompt_cache_key: 'thread-1',
    });
    const newer = (await call('chat', fields, gpt('gpt-6.2-sol'))).sent;
    expect([newer.instructions, newer.input[0].role]).toEqual([undefined, 'developer']);
  });
});
