import { describe, expect, it } from 'vitest';
import { CALLERS, plan, readBySdk, relayed } from '../../test/support/exchanges.ts';
import { splitBytes } from '../../test/support/split.ts';

const data = (fields) => `data: ${JSON.stringify(fields)}\n\n`;
const chunk = (delta, finish_reason = null, usage = null) =>
  data({ id: 'c', model: 'real', choices: [{ index: 0, delta, finish_reason }], usage });
const call = (index, id, name, text) =>
  chunk({ tool_calls: [{ index, id, type: id && 'function', function: { name, arguments: text } }] });
const event = (type, fields) => `event: ${type}\n${data({ type, ...fields })}`;
const block = (index, content_block, ...deltas) =>
  event('content_block_start', { index, content_block }) +
  deltas.map((delta) => event('content_block_delta', { index, delta })).join('') +
  event('content_block_stop', { index });

const CHAT_USAGE = { prompt_tokens: 30_100, completion_tokens: 200, prompt_tokens_details: { cached_tokens: 20_000 } };
const CLAUDE_USAGE = {
  input_tokens: 100,
  cache_read_input_tokens: 20_000,
  cache_creation_input_tokens: 10_000,
  cache_creation: { ephemeral_5m_input_tokens: 4000, ephemeral_1h_input_tokens: 6000 },
  output_tokens: 1,
};

const PROVIDERS = {
  azure: {
    opening: data({ choices: [], prompt_filter_results: [] }) + chunk({ role: 'assistant', content: '' }),
    text: (content) => chunk({ content }),
    call: (text) => call(0, 'a', 'get', text),
    closing: (cut) =>
      `${chunk({}, cut ? 'length' : 'stop')}${data({ id: 'c', choices: [], usage: CHAT_USAGE })}data: [DONE]\n\n`,
    error: data({ error: { type: 'overloaded_error', message: 'busy' } }),
  },
  anthropic: {
    opening:
      event('message_start', { message: { id: 'm', role: 'assistant', content: [], usage: CLAUDE_USAGE } }) +
      event('ping'),
    text: (text) => block(0, { type: 'text', text: '' }, { type: 'text_delta', text }),
    call: (partial_json) =>
      block(1, { type: 'tool_use', id: 'a', name: 'get', input: {} }, { type: 'input_json_delta', partial_json }),
    closing: (cut) =>
      event('message_delta', {
        delta: { stop_reason: cut ? 'max_tokens' : 'end_turn' },
        usage: { output_tokens: 200 },
      }) + event('message_stop'),
    error: event('error', { error: { type: 'overloaded_error', message: 'busy' } }),
  },
};

const ROUTES = CALLERS.flatMap((caller) => Object.keys(PROVIDERS).map((api) => [caller, api]));

function run(caller, api, pieces, fields = {}) {
  // Azure would pass a Responses request through.
  return relayed(
    plan(caller, { stream: true, ...fields }, caller === 'responses' && api === 'azure' ? 'openai-compatible' : api),
    pieces,
  );
}

describe.each(ROUTES)('a stream to a %s caller from %s', (caller, api) => {
  const { opening, text, call: toolCall, closing, error } = PROVIDERS[api];
  const whole = opening + text('ñ語🦉') + toolCall('{"q":"ñ語🦉"}') + closing();

  it.each([
    ['LF', whole],
    ['CRLF', whole.replaceAll('\n', '\r\n')],
    ['CR', whole.replaceAll('\n', '\r')],
    ['no spaces', whole.replaceAll('data: ', 'data:')],
    ['two data lines', whole.replaceAll('"usage":', '"usage"\ndata: :')],
  ])('survives single bytes with %s', async (_, stream) => {
    const { relay, text: body } = run(caller, api, splitBytes(stream, 1, 1));
    expect(await readBySdk(caller, body, true)).toMatchObject({ text: 'ñ語🦉', calls: [['get', { q: 'ñ語🦉' }]] });
    expect(relay.facts.usage).toMatchObject({ inputTokens: 30_100, cacheReadTokens: 20_000, outputTokens: 200 });
    expect(relay.facts.usage.cacheWrite1hTokens).toBe(api === 'anthropic' ? 6000 : undefined);
  });

  it('sends content at once, and its end only after the settlement', () => {
    const ending = /"finish_reason":"|\[DONE\]|message_delta|message_stop|response\.completed/;
    const { early, text: body } = run(caller, api, [whole]);
    expect(early).toContain('ñ語🦉');
    expect(early).not.toMatch(ending);
    expect(body).toMatch(ending);
  });

  it('sends nothing when the provider fails after its opening', () => {
    const { relay, early } = run(caller, api, [opening, error]);
    expect([early, relay.started, relay.failure.reported, relay.failure.failure.status]).toEqual([
      '',
      false,
      true,
      529,
    ]);
  });

  it.each([
    ['an error', error],
    ['nothing', ''],
    ['half an event', 'data: {"cho'],
    ['a bare end', 'data: [DONE]\n\n'],
  ])('makes the SDK throw when content is followed by %s', async (_, rest) => {
    const { relay, early, text: body } = run(caller, api, [opening + text('half of it') + rest]);
    expect([early.includes('half of it'), relay.started, relay.complete, relay.outputTokensSeen]).toEqual([
      true,
      true,
      false,
      3,
    ]);
    await expect(readBySdk(caller, body, true)).rejects.toThrow('It broke.');
  });

  it('reports an answer that reached its limit', async () => {
    expect((await readBySdk(caller, run(caller, api, [opening, text('half'), closing(true)]).text, true)).cut).toBe(
      true,
    );
  });

  it('completes an empty answer', async () => {
    const { relay, text: body } = run(caller, api, [opening, closing()]);
    expect([relay.complete, (await readBySdk(caller, body, true)).text]).toEqual([true, '']);
  });
});

describe('usage', () => {
  const { opening, text, closing } = PROVIDERS.azure;
  const stream = [opening, text('ok'), closing()];

  it('reaches a Chat caller only if it asked', () => {
    expect(run('chat', 'azure', stream).text).not.toContain('prompt_tokens');
    expect(run('chat', 'azure', stream, { stream_options: { include_usage: true } }).text).toBe(stream.join(''));
  });

  it('leaves cached tokens out of the input that a Messages caller sees', async () => {
    const { answer } = await readBySdk('messages', run('messages', 'azure', stream).text, true);
    expect(answer.usage).toMatchObject({ input_tokens: 10_100, cache_read_input_tokens: 20_000, output_tokens: 200 });
  });

  it('is missing while it is all zero', () => {
    const zeros = { prompt_tokens: 0, completion_tokens: 0 };
    const start = chunk({ content: 'a' }, null, zeros);
    expect(run('chat', 'azure', [start, chunk({}, 'stop', zeros)]).relay.facts.usage).toBeUndefined();
    expect(run('chat', 'azure', [start, chunk({}, 'stop', CHAT_USAGE)]).relay.facts.usage.outputTokens).toBe(200);
  });
});

it('a stream of two choices is whole only when both have ended', () => {
  const first = [chunk({ content: 'a' }), chunk({}, 'stop')];
  expect(run('chat', 'azure', first, { n: 2 }).relay.complete).toBe(false);
  expect(
    run('chat', 'azure', [...first, chunk({}, 'stop').replace('"index":0', '"index":1')], { n: 2 }).relay.complete,
  ).toBe(true);
});

describe.each(['messages', 'responses'])('tool calls streamed to a %s caller', (caller) => {
  it.each([
    [
      'interleaved',
      [
        call(0, 'a', 'get', '{"k"'),
        call(1, 'b', 'put', '{"k"'),
        call(0, undefined, undefined, ':1}'),
        call(1, undefined, undefined, ':2}'),
      ],
    ],
    ['under one index', [call(0, 'a', 'get', '{"k":1}'), call(0, 'b', 'put', '{"k":2}')]],
  ])('stay apart when they come %s', async (_, chunks) => {
    const { calls } = await readBySdk(caller, run(caller, 'azure', [...chunks, chunk({}, 'stop')]).text, true);
    expect(calls).toEqual([
      ['get', { k: 1 }],
      ['put', { k: 2 }],
    ]);
  });
});

it('a call without arguments reaches a Chat caller with an empty object', async () => {
  const { opening, call: toolCall, closing } = PROVIDERS.anthropic;
  const { answer, calls } = await readBySdk(
    'chat',
    run('chat', 'anthropic', [opening, toolCall(''), closing()]).text,
    true,
  );
  expect([calls, answer.choices[0].finish_reason]).toEqual([[['get', {}]], 'tool_calls']);
});

it.each(['messages', 'responses'])(
  "a %s caller gets the name of a call that was streamed after the call's id",
  async (caller) => {
    const pieces = [
      call(0, 'a', undefined, ''),
      call(1, 'b', '', undefined),
      call(0, undefined, 'get', '{"city":'),
      call(0, undefined, undefined, '"Oslo"}'),
      call(1, 'b', 'put', '{}'),
      PROVIDERS.azure.closing(false),
    ];
    const { calls } = await readBySdk(caller, run(caller, 'azure', pieces).text, true);
    expect(calls).toEqual([
      ['get', { city: 'Oslo' }],
      ['put', {}],
    ]);
  },
);
