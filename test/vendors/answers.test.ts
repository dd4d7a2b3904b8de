import { describe, expect, it } from 'vitest';
import { CallError, gatewayError } from '../../packages/base/errors.ts';
import { failedStream, heartbeat } from '../../packages/dialects/index.ts';
import {
  CALLERS,
  MOCK_APIS,
  mockAnswer,
  mockFrames,
  plan,
  readBySdk,
  relayed,
  requestOf,
  STREAM_TARGETS,
} from '../support/exchanges.ts';
import { type Json, streamEvents } from '../support/json.ts';
import { APIS, translated } from './translated.ts';
import { REFUSED } from './written-answers.ts';

const REPLY = { text: ['one ', 'two ', 'three'] };

/** A Responses caller's stream, for which the provider's breaks off after its second piece of text. */
function brokenStream(api: string, last: string[] = []): Json {
  const frames = mockFrames(api, REPLY);
  const sent = frames.slice(0, frames.findIndex((frame: Buffer) => frame.includes('two')) + 1);
  return relayed(plan('responses', { stream: true, instructions: 'Hé' }, STREAM_TARGETS[api]), [...sent, ...last]);
}

describe('V12: a Responses stream that fails', () => {
  it.each(MOCK_APIS)('ends with response.failed, in sequence, from %s', async (api) => {
    const { text } = brokenStream(api);
    const events = streamEvents(text);
    const { id, model, instructions } = events[0].response;
    expect(events.map((event) => event.sequence_number)).toEqual(events.map((_, index) => index));
    expect(events.slice(-2)).toMatchObject([
      { type: 'error', code: 'provider_stream_failed' },
      {
        type: 'response.failed',
        response: { id, model, instructions, status: 'failed', error: { code: 'server_error', message: 'It broke.' } },
      },
    ]);
    await expect(readBySdk('responses', text, true)).rejects.toMatchObject({ code: 'provider_stream_failed' });
  });

  it("continues after a provider's comment, and in place of its own response.failed", () => {
    const response = { status: 'failed', error: { code: 'server_error', message: 'A detail of the account' } };
    const failed = `event: response.failed\ndata: ${JSON.stringify({ type: 'response.failed', response })}\n\n`;
    const { text } = brokenStream('openai-responses', [': ping\n\n', failed]);
    const events = streamEvents(text);
    expect(events.map((event) => event.sequence_number)).toEqual(events.map((_, index) => index));
    expect(events.filter(({ type }) => type === 'response.failed')).toHaveLength(1);
    expect(text).not.toContain('account');
  });

  it.each([
    [new CallError(400, 'invalid_request', 'Long.', { overflow: {} }), 'context_length_exceeded'],
    [new CallError(400, 'cyber_policy', 'No.'), 'cyber_policy'],
    [gatewayError('blocked_by_policy', 'No.'), 'invalid_prompt'],
    [gatewayError('provider_rate_limited', 'Later.'), 'rate_limit_exceeded'],
    [gatewayError('no_provider_available', 'Down.'), 'server_error'],
  ])('gives Codex a code that it acts on for %s', (error, code) => {
    const events = streamEvents(failedStream(requestOf('responses', { stream: true }), error));
    expect(events[0].type).toBe('response.created');
    expect(events.at(-1)).toMatchObject({
      sequence_number: 3,
      response: { id: events[0].response.id, error: { code } },
    });
  });

  it.each(CALLERS)('makes the %s SDK throw before any output too', async (dialect) => {
    const text = failedStream(requestOf(dialect, { stream: true }), gatewayError('overloaded', 'Too busy.'));
    await expect(readBySdk(dialect, text, true)).rejects.toThrow('Too busy.');
  });
});

const ENDINGS: Json = {
  chat: (answer: Json) => answer.choices[0].finish_reason,
  messages: (answer: Json) => answer.stop_reason,
  responses: (answer: Json) => answer.incomplete_details?.reason ?? answer.status,
};

describe.each([false, true])('V12: no other ending reads as a clean stop, stream %s', (stream) => {
  it.each([
    ['messages', 'schema_enforcement_failed', 'content_filter', 'schema_enforcement_failed', 'content_filter'],
    ['messages', 'model_context_window_exceeded', 'length', 'model_context_window_exceeded', 'max_output_tokens'],
    ['messages', 'pause_turn', 'length', 'pause_turn', 'max_output_tokens'],
    ['messages', 'refusal', 'content_filter', 'refusal', 'content_filter'],
    ['messages', 'a_new_reason', 'length', 'a_new_reason', 'max_output_tokens'],
    ['converse', 'schema_enforcement_failed', 'content_filter', 'schema_enforcement_failed', 'content_filter'],
    ['converse', 'model_context_window_exceeded', 'length', 'model_context_window_exceeded', 'max_output_tokens'],
    ['converse', 'malformed_tool_use', 'content_filter', 'refusal', 'content_filter'],
    ['converse', 'a_new_reason', 'length', 'max_tokens', 'max_output_tokens'],
    ['gemini', 'MALFORMED_FUNCTION_CALL', 'content_filter', 'refusal', 'content_filter'],
    ['responses', 'max_messages', 'length', 'max_tokens', 'max_messages'],
  ] as const)('%s with %s', async (format, stopReason, ...expected) => {
    const written = { passages: [{ text: 'Half' }], stopReason };
    const endings = CALLERS.map(async (dialect) =>
      ENDINGS[dialect](await translated(dialect, format, written, stream)),
    );
    expect(await Promise.all(endings)).toEqual(expected);
  });

  it.each(['chat', 'responses'] as const)("a refusal in OpenAI's %s stays one in every dialect", async (format) => {
    const [chat, messages, responses] = await Promise.all(
      CALLERS.map((dialect) => translated(dialect, format, REFUSED, stream)),
    );
    expect([chat.choices[0].message.refusal, chat.choices[0].message.content ?? '']).toEqual(['I cannot help.', '']);
    expect(messages).toMatchObject({ stop_reason: 'refusal', content: [{ text: 'I cannot help.' }] });
    expect(responses.output).toMatchObject([{ content: [{ type: 'refusal', refusal: 'I cannot help.' }] }]);
  });

  it('a half-written call is marked for a Responses caller', async () => {
    const calls = ['{"city":"Oslo"}', '{"city":'].map((text) => ({ name: 'get', arguments: text }));
    const reply = { calls, truncated: true };
    const exchange = plan('responses', { stream }, STREAM_TARGETS[APIS.chat]);
    const body = stream
      ? relayed(exchange, mockFrames(APIS.chat, reply)).text
      : exchange.readAnswer(Buffer.from(mockAnswer(APIS.chat, reply))).body;
    const { answer } = await readBySdk('responses', body, stream, { parsesCalls: false });
    expect(answer.output).toMatchObject([{ status: 'completed' }, { status: 'incomplete' }]);
  });
});

describe('V10: a heartbeat', () => {
  function eventsFor(dialect: string): string[] {
    const exchange = plan(dialect, { stream: true }, STREAM_TARGETS.gemini);
    return relayed(exchange, mockFrames('gemini', REPLY)).text.split(/(?<=\n\n)/);
  }

  it.each(CALLERS)('changes nothing for the %s SDK, before and between any events', async (dialect) => {
    const beat = heartbeat(dialect, false);
    const { text } = await readBySdk(dialect, beat + eventsFor(dialect).join(beat), true);
    expect(text).toBe('one two three');
  });

  it('is an event with data for a client that counts events', async () => {
    const beat = heartbeat('responses', true);
    expect(streamEvents(beat)).toEqual([{ type: 'keepalive' }]);
    expect(await readBySdk('responses', eventsFor('responses').join(beat), true)).toMatchObject({
      text: 'one two three',
    });
  });
});

describe('V13: a translated response', () => {
  function responseTo(fields: object | string): Json {
    const exchange = plan('responses', fields, STREAM_TARGETS.gemini);
    return JSON.parse(exchange.readAnswer(Buffer.from(mockAnswer('gemini', REPLY))).body);
  }

  it("has the fields that Open Responses requires, with OpenAI's defaults", () => {
    expect(responseTo({ tools: [{ type: 'function', name: 'get' }], reasoning: { effort: 'low' } })).toMatchObject({
      ...{ completed_at: expect.any(Number), truncation: 'disabled', service_tier: 'default', background: false },
      ...{ temperature: 1, top_p: 1, presence_penalty: 0, frequency_penalty: 0, top_logprobs: 0 },
      ...{ previous_response_id: null, max_tool_calls: null, safety_identifier: null, prompt_cache_key: null },
      reasoning: { effort: 'low', summary: null },
      tools: [{ name: 'get', description: null, parameters: null, strict: false }],
      usage: { input_tokens_details: { cached_tokens: 0, cache_write_tokens: 0 } },
    });
  });

  it("repeats the caller's settings over them", () => {
    const settings = {
      ...{ temperature: 0, prompt_cache_key: 'one', metadata: { team: 'Hé' } },
      text: { verbosity: 'low', format: { type: 'json_object' } },
      tools: [{ type: 'function', name: 'get', description: 'Get', parameters: { type: 'object' }, strict: true }],
    };
    expect(responseTo(JSON.stringify({ model: 'alias', input: 'hi', ...settings }, null, 2))).toMatchObject(settings);
  });
});
