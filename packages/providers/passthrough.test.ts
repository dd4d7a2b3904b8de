import { describe, expect, it } from 'vitest';
import { plan, sent, targetOf } from '../../test/support/exchanges.ts';

const limitsOf = ({ json }) => Object.fromEntries(Object.entries(json).filter(([name]) => /^max_|predict/.test(name)));

describe('a request that passes through', () => {
  it('changes only in its model, its output limit and its usage flag', async () => {
    const body = (model, limit, flag) =>
      `{ "seed":9007199254740993, "model" : ${model},"x":{"z":1.0,"10":"ñ\\u00f1","model":"a"},\n"max_tokens":${limit},"stream":true,` +
      `"stream_options":{"include_obfuscation":false${flag}},"messages":[{"role":"user","content":"語"}]}`;
    const { text } = await sent('chat', body('"alias"', 999, ''), 'openai', 64);
    expect(text).toBe(body('"real"', 64, ',"include_usage":true'));
  });

  it('cannot switch usage off with a second spelling', async () => {
    const { json } = await sent(
      'chat',
      { stream: true, stream_options: { include_usage: true, Include_Usage: false } },
      'openai',
    );
    expect(json.stream_options).toEqual({ include_usage: true });
  });

  it.each([
    [targetOf('openai'), { max_tokens: 99 }, { max_tokens: 64 }],
    [targetOf('openai'), { max_tokens: null }, { max_completion_tokens: 64 }],
    [targetOf('openai'), { max_tokens: 99, max_completion_tokens: 98 }, { max_completion_tokens: 64 }],
    [targetOf('openai', { model: 'o3' }), { max_tokens: 99 }, { max_completion_tokens: 64 }],
    [targetOf('openai-compatible'), { max_completion_tokens: 99, n_predict: -1 }, { max_tokens: 64, n_predict: 64 }],
    [
      targetOf('azure', { outputLimitField: 'max_completion_tokens' }),
      { max_tokens: 64 },
      { max_completion_tokens: 64 },
    ],
    [targetOf('azure', {}, { apiVersion: '2024-06-01' }), {}, { max_tokens: 64 }],
  ])('has the output limit in the one field that the target honours (%#)', async (target, fields, expected) => {
    expect(limitsOf(await sent('chat', fields, target, 64))).toEqual(expected);
  });

  it('cannot name another model to fall back on', async () => {
    const chat = await sent('chat', { models: ['dear'] }, 'openai-compatible');
    const messages = await sent('messages', { fallbacks: [{ model: 'dear' }] }, 'anthropic');
    expect(chat.text + messages.text).not.toContain('dear');
    expect([chat.adjustments, messages.adjustments]).toEqual([['models'], ['fallbacks']]);
  });

  it('has its thinking fitted to a lowered output limit', async () => {
    const fields = {
      max_tokens: 32_000,
      thinking: { type: 'enabled', budget_tokens: 31_999 },
      context_management: { edits: [{ type: 'clear_thinking_20251015' }] },
    };
    expect((await sent('messages', fields, 'anthropic', 32_000)).json.thinking.budget_tokens).toBe(31_999);
    expect((await sent('messages', fields, 'anthropic', 5000)).json.thinking.budget_tokens).toBe(4000);
    const tiny = await sent('messages', fields, 'anthropic', 1024);
    expect([tiny.json.thinking, tiny.json.context_management.edits, tiny.adjustments]).toEqual([
      { type: 'disabled' },
      [],
      ['thinking'],
    ]);
  });

  it('is counted without the fields that the count endpoint refuses', async () => {
    const count = plan('messages', { stream: true, metadata: { user_id: 'u' } }, 'anthropic').countExchange();
    const { url, body } = await count.request();
    expect([url, Object.keys(JSON.parse(body))]).toEqual([
      'http://provider.test/v1/messages/count_tokens',
      ['model', 'messages'],
    ]);
    expect(count.readCount(Buffer.from('{"input_tokens":12}'))).toBe(12);
  });
});

describe('the address and headers', () => {
  const callers = {
    authorization: 'Bearer caller',
    'x-api-key': 'caller',
    cookie: 'caller',
    'anthropic-beta': 'known-1, future-2',
  };

  it('hold only the configured credential', async () => {
    const keyless = targetOf('openai-compatible', {}, { apiKey: undefined });
    expect((await sent('chat', {}, keyless, 1, callers)).headers).toEqual({ 'content-type': 'application/json' });
    expect((await sent('messages', {}, 'anthropic', 1, callers)).headers).toEqual({
      'content-type': 'application/json',
      'x-api-key': 'provider-secret',
      'anthropic-version': '2023-06-01',
      'anthropic-beta': 'known-1,future-2',
    });
  });

  it("carry the caller's version, and the beta flags that the target allows", async () => {
    const { headers } = await sent('messages', {}, targetOf('anthropic', { betas: ['known-1'] }), 1, {
      ...callers,
      'anthropic-version': '2026-10-21',
    });
    expect(headers).toMatchObject({
      'anthropic-version': '2026-10-21',
      'anthropic-beta': 'known-1',
      authorization: 'Bearer provider-secret',
    });
  });

  it.each([
    ['chat', {}, '/openai/v1/chat/completions'],
    ['embeddings', { baseUrl: 'http://provider.test/openai/v1/' }, '/openai/v1/embeddings'],
    ['messages', { apiVersion: '2024-10-21' }, '/openai/deployments/real/chat/completions?api-version=2024-10-21'],
    ['responses', { apiVersion: '2025-04-01-preview' }, '/openai/responses?api-version=2025-04-01-preview'],
  ])('follow either of the styles of Azure (%s)', async (dialect, provider, path) => {
    const { url, headers } = await sent(dialect, {}, targetOf('azure', {}, provider));
    expect([url, headers['api-key']]).toEqual([`http://provider.test${path}`, 'provider-secret']);
  });
});

describe('a failure', () => {
  const failure = (status, headers, body) => plan('chat', {}, 'openai').readFailure(status, headers, Buffer.from(body));

  it('is bounded and holds no credential', () => {
    const { message } = failure(
      400,
      {},
      JSON.stringify({ error: { message: `provider-secret, sk-ab***yz ${'x'.repeat(9000)}` } }),
    );
    expect(message).toMatch(/^\[redacted\], \[redacted\] x{1,2000}$/);
  });

  it('gives the true wait', () => {
    expect(failure(429, { 'retry-after': '7', 'retry-after-ms': '0' }, '<html>').retryAfterMs).toBe(7000);
    expect(failure(429, { 'retry-after': 'soon' }, '').retryAfterMs).toBeUndefined();
  });

  it.each([
    ['{"error":{"code":"insufficient_quota","message":"m"}}', 429, true],
    ['<html>', 502, false],
    ['{}', 502, false],
  ])('is found inside a 200: %s', (body, status, reported) => {
    const expected = expect.objectContaining({ reported, failure: expect.objectContaining({ status }) });
    expect(() => plan('chat', {}, 'openai').readAnswer(Buffer.from(body))).toThrow(expected);
  });
});
