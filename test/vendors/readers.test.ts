import { describe, expect, it } from 'vitest';
import { neutralRequest } from '../../packages/dialects/callers.ts';
import { requestOf } from '../support/exchanges.ts';

function read(dialect: string, fields: object) {
  const adjusted: string[] = [];
  return { ...neutralRequest(requestOf(dialect, fields), (name) => adjusted.push(name)), adjusted };
}

const QUESTION = { role: 'user', content: 'hi' };
const OFF = { enabled: false };
const on = (settings: object = {}) => ({ enabled: true, ...settings });

describe('Reading a request', () => {
  it.each<[string, object, object | undefined]>([
    ['chat', {}, undefined],
    ['chat', { reasoning_effort: 'none' }, OFF],
    ['chat', { reasoning_effort: 'xhigh' }, on({ effort: 'xhigh' })],
    ['chat', { thinking: { type: 'disabled' }, reasoning_effort: 'high' }, OFF],
    ['chat', { thinking: { type: 'enabled' }, reasoning_effort: 'max' }, on({ effort: 'max' })],
    ['chat', { reasoning: { enabled: false } }, OFF],
    ['chat', { reasoning: { effort: 'low' } }, on({ effort: 'low' })],
    ['chat', { reasoning: { max_tokens: 2_000 } }, on({ budgetTokens: 2_000 })],
    ['chat', { enable_thinking: false }, OFF],
    ['chat', { enable_thinking: true, thinking_budget: 500 }, on({ budgetTokens: 500 })],
    ['chat', { chat_template_kwargs: { enable_thinking: false } }, OFF],
    ['messages', { thinking: { type: 'disabled' } }, OFF],
    ['messages', { output_config: { effort: 'low' } }, on({ effort: 'low' })],
    [
      'messages',
      { output_config: { effort: 'low' }, messages: [QUESTION, { role: 'system', output_config: { effort: 'max' } }] },
      on({ effort: 'max' }),
    ],
    ['responses', { reasoning: { effort: 'none' } }, OFF],
    [
      'responses',
      {
        reasoning: { effort: 'low' },
        input: [QUESTION, { type: 'configuration_update', reasoning: { effort: 'high' } }],
      },
      on({ effort: 'high' }),
    ],
  ])('V4: %s with %j asks for %j', (dialect, fields, reasoning) => {
    expect(read(dialect, fields).reasoning).toEqual(reasoning);
  });

  it.each<[string, object, string]>([
    ['messages', { thinking: { type: 'disabled' }, output_config: { effort: 'low' } }, 'output_config.effort'],
    ['messages', { output_config: { task_budget: { type: 'tokens', total: 9 } } }, 'output_config.task_budget'],
    [
      'messages',
      { messages: [QUESTION, { role: 'system', content: 'Once', clear_at: 'next_user_message' }] },
      'messages.clear_at',
    ],
    ['responses', { reasoning: { mode: 'pro' } }, 'reasoning.mode'],
    ['responses', { reasoning: { context: 'all_turns' } }, 'reasoning.context'],
  ])('V4: %s with %j names %s', (dialect, fields, name) => {
    expect(read(dialect, fields).adjusted).toEqual([name]);
  });

  it('refuses a reasoning setting of the wrong shape, and a template setting that it cannot translate', () => {
    expect(() => read('chat', { enable_thinking: 'no' })).toThrow('`enable_thinking` must be true or false');
    expect(() => read('chat', { chat_template_kwargs: { tone: 'dry' } })).toThrow('`chat_template_kwargs.tone`');
  });

  it.each([
    ['chat', 'messages'],
    ['messages', 'messages'],
    ['responses', 'input'],
  ])('V8: only the instructions before the first question of %s join the system text', (dialect, field) => {
    const instruction = (content: string) => ({ role: 'system', content });
    const { system, messages } = read(dialect, { [field]: [instruction('First'), QUESTION, instruction('Later')] });
    expect(system).toEqual([{ type: 'text', text: 'First' }]);
    expect(messages[0].parts[1]).toEqual({ type: 'text', text: 'Later', isInstruction: true });
  });

  it("V8: keeps the text that follows Claude Code's billing line", () => {
    const { system } = read('messages', { system: 'x-anthropic-billing-header: cch=1a2b3;\nBe brief' });
    expect(system).toEqual([{ type: 'text', text: 'Be brief' }]);
  });

  it('V8: a system message can add a tool, and one that it removes stays on the list', () => {
    const definition = { name: 'late', input_schema: { type: 'object' } };
    const content = [
      { type: 'tool_addition', tool: { type: 'tool_definition', definition } },
      { type: 'tool_removal', tool: { type: 'tool_reference', name: 'late' } },
    ];
    expect(read('messages', { messages: [QUESTION, { role: 'system', content }] })).toMatchObject({
      tools: [{ name: 'late', isDeferred: true }],
      messages: [{ parts: [{}, { loadsTools: ['late'] }, { text: 'The tool late is no longer available.' }] }],
      adjusted: ['tool_removal'],
    });
  });

  it.each(['chat', 'responses'])('carries the cache key of %s', (dialect) => {
    expect(read(dialect, { prompt_cache_key: 'thread-7' }).promptCacheKey).toBe('thread-7');
  });
});
