import { describe, expect, it } from 'vitest';
import {
  CALLERS,
  cutAfter,
  MOCK_APIS,
  mockFrames,
  plan,
  readBySdk,
  STREAM_TARGETS,
  sent,
} from '../../test/support/exchanges.ts';
import { streamEvents } from '../../test/support/json.ts';
import { hasRecordings, recordings, responseBytes } from '../../test/support/recordings.ts';
import { seededRandom, splitBytes } from '../../test/support/split.ts';
import { MAX_BODY_BYTES } from '../dialects/wire.ts';

const USAGE = { inputTokens: 1000, outputTokens: 77 };
const REPLY = {
  reasoning: [{ text: 'Let me think.', signature: 'signed' }],
  text: ['ñ語🦉 "one"', '\ntwo ', 'three'],
  calls: [
    { name: 'get', arguments: '{"city":"Paris"}' },
    { name: 'get', arguments: '{"city":"Tokyo"}' },
  ],
};
const PAIRS = CALLERS.flatMap((caller) => MOCK_APIS.map((api) => [caller, api]));

function exchangeOf(caller, api, fields = {}) {
  const usageFlag = caller === 'chat' && { stream_options: { include_usage: true } };
  return plan(caller, { stream: true, ...usageFlag, ...fields }, STREAM_TARGETS[api]);
}

/** Cuts after the first frame that holds `marker`. */
function cutAt(caller, api, marker, reply = REPLY) {
  const frames = mockFrames(api, reply);
  const last = frames.findIndex((frame) => frame.includes(marker));
  expect(last).not.toBe(-1);
  return cutAfter(exchangeOf(caller, api), frames.slice(0, last + 1), USAGE);
}

const TEXT_OF_EVENT = {
  chat: (event) => event.choices[0]?.delta.content,
  messages: (event) => event.delta?.text,
  responses: (event) => (event.type === 'response.output_text.delta' ? event.delta : ''),
};

const CHECK_ORDER = {
  chat(events, text) {
    expect(text.split('data: [DONE]')).toEqual([expect.any(String), '\n\n']);
    expect(new Set(events.map(({ id }) => id).filter(Boolean)).size).toBe(1);
  },
  messages(events) {
    const types = events.map(({ type }) => type).filter((type) => type !== 'ping');
    expect(types.filter((type) => type.startsWith('message_'))).toEqual([
      'message_start',
      'message_delta',
      'message_stop',
    ]);
    const stopped = events.filter(({ type }) => type === 'content_block_stop').map(({ index }) => index);
    const owed = events.filter(({ content_block: block }) => block && !block.type.endsWith('tool_use'));
    expect(stopped).toEqual(expect.arrayContaining(owed.map(({ index }) => index)));
    expect(new Set(stopped).size).toBe(stopped.length);
  },
  responses(events) {
    const numbers = events.map((event) => event.sequence_number);
    expect(numbers.at(-1)).toBe(numbers.at(-2) + 1);
    expect(numbers).toEqual([...new Set(numbers)].sort((one, other) => one - other));
    const ofType = (name) => events.filter(({ type }) => type === `response.${name}`);
    for (const kind of ['output_item', 'content_part', 'reasoning_summary_part'])
      expect(ofType(`${kind}.done`)).toHaveLength(ofType(`${kind}.added`).length);
    const { response } = events.at(-1);
    expect(response.id).toBe(events[0].response.id);
    const done = ofType('output_item.done').sort((one, other) => one.output_index - other.output_index);
    if (response.status === 'incomplete') expect(response.output).toEqual(done.map(({ item }) => item));
  },
};

async function expectCleanCut(caller, api, bytes, seed) {
  const length = Math.floor(seededRandom(Math.imul(seed, 0x9e3779b1))() * bytes.length);
  const { relay, text } = cutAfter(exchangeOf(caller, api), splitBytes(bytes.subarray(0, length), seed), USAGE);
  const where = `seed ${seed}, after ${length} bytes`;
  const events = streamEvents(text);
  const read = await readBySdk(caller, text, true, { parsesCalls: false });
  expect(read.text, where).toBe(events.map((event) => TEXT_OF_EVENT[caller](event) ?? '').join(''));
  if (!relay.hasFinished) expect(read, where).toMatchObject({ cut: true, output: USAGE.outputTokens });
  CHECK_ORDER[caller](events, text);
}

describe.each(PAIRS)('a cut stream to a %s caller from %s', (caller, api) => {
  it('ends cleanly at any byte', async () => {
    const bytes = Buffer.concat(mockFrames(api, REPLY));
    for (let seed = 1; seed <= 15; seed++) await expectCleanCut(caller, api, bytes, seed);
  });

  it("is an empty answer of the target's model before the first byte", async () => {
    const { text } = cutAfter(exchangeOf(caller, api), [], USAGE);
    const expected = { text: '', calls: [], cut: true, output: 77, answer: { model: 'real' } };
    expect(await readBySdk(caller, text, true)).toMatchObject(expected);
  });

  it('keeps the text so far, and takes nothing more', async () => {
    const { relay, text } = cutAt(caller, api, 'two ');
    expect(await readBySdk(caller, text, true)).toMatchObject({ text: 'ñ語🦉 "one"\ntwo ', cut: true });
    const later = [relay.push(Buffer.concat(mockFrames(api, REPLY))), relay.end(), relay.cut(USAGE)];
    expect(later.join('')).toBe('');
  });

  it('keeps the finish that the provider has given', async () => {
    const marker = /^openai-c/.test(api)
      ? '"finish_reason":"stop"'
      : { gemini: 'STOP', 'openai-responses': 'response.completed' }[api];
    const { relay, text } = cutAt(caller, api, marker ?? 'end_turn', { text: ['whole'] });
    expect(relay.hasFinished).toBe(true);
    expect(await readBySdk(caller, text, true)).toMatchObject({
      text: 'whole',
      cut: false,
      output: expect.any(Number),
    });
  });
});

// Gemini sends each call whole.
describe.each(PAIRS.filter(([, api]) => api !== 'gemini'))('a tool call to a %s caller from %s', (caller, api) => {
  it.each([
    ['in its arguments', '{\\"city\\":', '{"city":'],
    ['before its arguments', '"get"', ''],
  ])('does not look whole when it is cut %s', (_, marker, written) => {
    const events = streamEvents(cutAt(caller, api, marker, { calls: REPLY.calls }).text);
    if (caller === 'responses') {
      expect(events.at(-1).response.output).toMatchObject([{ status: 'incomplete', arguments: written }]);
      return;
    }
    const pieces = events.map(
      (event) => event.delta?.partial_json ?? event.choices?.[0]?.delta.tool_calls?.[0].function.arguments,
    );
    expect(pieces.join('')).toBe(written);
    expect(events.map(({ type }) => type)).not.toContain('content_block_stop');
  });
});

describe('the next turn after a cut', () => {
  const user = (content) => ({ role: 'user', content });

  it.each(['anthropic-messages', 'bedrock-converse'])('sends no unsigned thinking to %s', async (api) => {
    const { answer } = await readBySdk('messages', cutAt('messages', api, 'Let me think.').text, true);
    expect(answer.content).toMatchObject([{ type: 'thinking', thinking: 'Let me think.' }]);
    const messages = [user('hi'), { role: 'assistant', content: answer.content }, user('go on')];
    expect((await sent('messages', { messages }, STREAM_TARGETS[api])).text).not.toContain('Let me think.');
  });

  it('keeps thinking whose signature had come', async () => {
    const { answer } = await readBySdk('messages', cutAt('messages', 'anthropic-messages', 'signed').text, true);
    expect(answer.content).toMatchObject([{ signature: 'signed' }]);
  });

  it('has no empty text block, which Anthropic refuses', async () => {
    const { text } = cutAt('messages', 'anthropic-messages', 'content_block_start', { text: ['a'] });
    expect((await readBySdk('messages', text, true)).answer).toMatchObject({
      id: expect.stringMatching(/^msg_\d+$/),
      content: [],
    });
  });

  it('sends no half of a reasoning item to OpenAI', async () => {
    const { answer } = await readBySdk('responses', cutAt('responses', 'openai-responses', '"rs_').text, true);
    expect(answer.output).toMatchObject([{ type: 'reasoning', status: 'incomplete' }]);
    const input = [user('hi'), ...answer.output, user('go on')];
    expect((await sent('responses', { input }, 'openai')).json.input).toEqual([user('hi'), user('go on')]);
  });
});

describe('a cut Chat stream that passes through', () => {
  const chunk = (index, delta, finish_reason = null) =>
    `data: ${JSON.stringify({ id: 'c', model: 'm', choices: [{ index, delta, finish_reason }] })}\n\n`;
  const pieces = [0, 1].map((index) => chunk(index, { role: 'assistant', content: 'a' })).concat(chunk(0, {}, 'stop'));

  it('ends each unfinished choice, even one that has not begun', async () => {
    const { relay, text } = cutAfter(exchangeOf('chat', 'openai-chat', { n: 3 }), pieces, USAGE);
    const { answer } = await readBySdk('chat', text, true);
    expect(answer.choices.map((choice) => choice.finish_reason)).toEqual(['stop', 'length', 'length']);
    expect([answer.id, answer.model, relay.hasFinished]).toEqual(['c', 'm', false]);
  });

  it('has no usage unless the caller asked for it', () => {
    const exchange = exchangeOf('chat', 'openai-chat', { n: 2, stream_options: undefined });
    expect(cutAfter(exchange, pieces, USAGE).text).not.toContain('usage');
  });

  it('gives an error if its relay was not made ready', async () => {
    const text = exchangeOf('chat', 'openai-chat').relay().cut(USAGE);
    await expect(readBySdk('chat', text, true)).rejects.toThrow('The budget ran out');
  });
});

it('a Responses stream that may be cut remembers only so much', () => {
  const relay = exchangeOf('responses', 'openai-responses').relay({ mayBeCut: true });
  const event = {
    type: 'response.output_item.done',
    output_index: 0,
    item: { result: 'a'.repeat(MAX_BODY_BYTES / 8) },
  };
  const bytes = Buffer.from(`data: ${JSON.stringify(event)}\n\n`);
  for (let count = 0; count < 16; count++) relay.push(bytes);
  expect(relay.failure.message).toContain('too long to remember');
});

describe.skipIf(!hasRecordings).each(Object.keys(STREAM_TARGETS))('recorded %s streams', (api) => {
  const streams = recordings(api).filter(
    ({ traits, request }) =>
      traits.includes('stream') && !traits.some((trait) => /error/.test(trait)) && !request.body.background,
  );

  it.each(CALLERS)('end cleanly at any byte for a %s caller', async (caller) => {
    for (const [index, recording] of streams.entries()) {
      for (let round = 0; round < 2; round++)
        await expectCleanCut(caller, api, responseBytes(recording), 100 * round + index);
    }
  });
});
