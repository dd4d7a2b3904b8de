import { describe, expect, it } from 'vitest';
import { CALLERS, plan, requestOf, targetOf } from '../../../test/support/exchanges.ts';
import { readRequest } from '../index.ts';

const MESSAGES = '"messages":[{"role":"user","content":"hi"}]';
const user = (content) => ({ messages: [{ role: 'user', content }] });

describe('a bad request', () => {
  it.each([
    ['chat', '', 'must be a JSON object'],
    ['chat', '[]', 'must be a JSON object'],
    ['chat', '{"model":"a" "private words"}', /^The body is not valid JSON( \(at position \d+\))?\.$/],
    ['chat', `{"a":${'['.repeat(100_000)}${']'.repeat(100_000)}}`, 'nested more than 256'],
    ['chat', `{"a":${'['.repeat(300)}${']'.repeat(300)}}`, 'nested more than 256'],
    ['chat', `{"a":[${'{},'.repeat(1_000_000)}1]}`, 'objects and arrays'],
    ['chat', `{${MESSAGES}}`, '`model` is required'],
    ['chat', { messages: 'hi' }, '`messages` must be an array'],
    ['chat', { messages: [] }, 'at least one message'],
    ['chat', user(5), '`messages[0].content` must be a string or an array'],
    ['chat', { max_tokens: '5' }, '`max_tokens` must be a whole number'],
    ['chat', { max_completion_tokens: -1 }, '`max_completion_tokens`'],
    ['chat', { n: 1.5 }, '`n`'],
    ['chat', { stream: 'true' }, '`stream` must be true or false'],
    ['chat', { temperature: 'hot' }, '`temperature` must be a number'],
    ['chat', `{"model":"a",${MESSAGES},"max_tokens":9999,"max_t\\u006fkens":1}`, '`max_tokens` appears more than once'],
    ['chat', { Max_Tokens: 9999 }, 'must be spelled `max_tokens`'],
    ['chat', { 'max_to\u212aen\u017f': 9999 }, 'must be spelled `max_tokens`'],
    ['messages', { max_tokens: undefined }, '`max_tokens` is required'],
    ['responses', { background: 'yes' }, '`background` must be'],
    ['responses', { input: 7 }, '`input`'],
    ['embeddings', { input: [] }, '`input`'],
  ])('is refused by its cause (%#)', (dialect, fields, cause) => {
    expect(() => requestOf(dialect, fields)).toThrow(cause);
    expect(() => requestOf(dialect, fields)).toThrow(expect.objectContaining({ status: 400, code: 'invalid_request' }));
  });

  it('is refused for broken UTF-8', () => {
    expect(() => readRequest('chat', Buffer.from('{"model":"\xff"}', 'latin1'), {})).toThrow('not valid UTF-8');
  });
});

describe('a request', () => {
  it('gives true strings, raw or escaped, after a byte order mark', () => {
    const request = requestOf(
      'chat',
      `\ufeff{"model":"é\\u00e9語",${MESSAGES},"metadata":{"user_id":"\\u00f1🦉"},"n":2,"best_of":3}`,
    );
    expect(request).toMatchObject({ model: 'éé語', user: 'ñ🦉', choices: 3, stream: false, outputLimit: undefined });
  });

  it('needs no output limit to be counted', () => {
    expect(readRequest('messages', Buffer.from(`{"model":"a",${MESSAGES}}`), {}, { counting: true }).model).toBe('a');
  });

  it('names the state that a provider keeps', () => {
    expect(requestOf('responses', { conversation: { id: 'c1' }, previous_response_id: 'resp_1' })).toMatchObject({
      providerState: 'conversation',
      providerStateId: 'c1',
    });
  });

  it('says what can raise its price', () => {
    const request = requestOf('messages', {
      system: [{ type: 'text', text: 's', cache_control: { type: 'ephemeral', ttl: '1h' } }],
      tools: [{ type: 'web_search_20250305', name: 'web_search', max_uses: 3 }],
      ...user([
        {
          type: 'tool_result',
          tool_use_id: 'a',
          content: [{ type: 'image', source: { type: 'url', url: 'https://a.test' } }],
        },
      ]),
    });
    expect(request.priceFactors).toEqual({ cacheWrite: '1h', webSearches: 3 });
    expect(request.needs).toEqual({ images: true, documents: false, tools: true });
  });
});

describe('the input bound', () => {
  const asking = (dialect, text) => (dialect === 'responses' ? { input: text } : user(text));

  it.each(CALLERS)('is tight for a tiny %s prompt, and covers every byte of a large one', (dialect) => {
    expect(plan(dialect, asking(dialect, 'x'.repeat(20)), 'anthropic').inputTokenBound).toBeLessThan(150);
    expect(plan(dialect, asking(dialect, '語'.repeat(1000)), 'openai').inputTokenBound).toBeGreaterThan(3000);
  });

  it('counts a ceiling for an image, but the same characters in full as text', () => {
    const url = `data:image/png;base64,${'A'.repeat(1_000_000)}`;
    const image = { type: 'image_url', image_url: { url } };
    expect(plan('chat', user([image]), 'openai').inputTokenBound).toBeLessThan(6000);
    const both = plan('chat', user([image, { type: 'text', text: url }]), 'openai');
    expect(both.inputTokenBound).toBeGreaterThan(1_000_000);
    expect(both.countable().texts.filter((text) => text === url)).toHaveLength(1);
  });

  it("allows for a server's own system prompt", () => {
    expect(plan('chat', {}, targetOf('openai-compatible', { preambleTokens: 2000 })).inputTokenBound).toBeGreaterThan(
      2000,
    );
  });

  it('covers a stored item whether or not its reference has a type', () => {
    const items = [{ type: 'item_reference', id: 'a' }, { id: 'a' }, { id: 'a', role: 'user', content: 'hi' }];
    const bounds = items.map((item) => plan('responses', { input: [item] }, 'openai').inputTokenBound);
    expect(bounds.map((bound) => bound > 4_000)).toEqual([true, true, false]);
  });

  it('counts fields that it does not know', () => {
    const exchange = plan('chat', { documents: [{ text: 'x'.repeat(5000) }] }, 'openai-compatible');
    expect(exchange.inputTokenBound).toBeGreaterThan(5000);
    expect(exchange.countable().texts.join('').length).toBeGreaterThan(5000);
  });
});
