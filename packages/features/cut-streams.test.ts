import { describe, expect, it } from 'vitest';
import {
  CALLERS,
  cutAfter,
  mockFrames,
  plan,
  readBySdk,
  requestOf,
  STREAM_TARGETS,
} from '../../test/support/exchanges.ts';
import { streamEvents } from '../../test/support/json.ts';
import { streamOf } from '../pipeline/outcome.ts';
import { captured } from './cache/capture.ts';
import { Vault } from './placeholders.ts';
import { StreamRestorer } from './policy/answers/restore-stream.ts';
import { streamedAnswer } from './tools/answer.ts';
import { converse } from './tools/loop.ts';

const APIS = { chat: 'openai-chat', messages: 'anthropic-messages', responses: 'openai-responses' };

/** The caller's stream, cut after the first event that holds `marker`. */
function cutText(caller, reply, marker) {
  const frames = mockFrames(APIS[caller], reply);
  const pieces = frames.slice(0, frames.findIndex((frame) => frame.includes(marker)) + 1);
  const exchange = plan(caller, { stream: true }, STREAM_TARGETS[APIS[caller]]);
  return cutAfter(exchange, pieces, { inputTokens: 10, outputTokens: 5 }).text;
}

async function textOf(stream) {
  let text = '';
  for await (const piece of stream) text += piece;
  return text;
}

/** Runs the tool loop over one cut turn. A second turn, or a run of the gateway's tool `ours`, would throw. */
async function throughToolLoop(caller, text) {
  const request = requestOf(caller, { stream: true });
  const turns = [{ answer: { stream: streamOf([text], { failed: false, wasCut: true }) } }];
  const runner = { tools: new Map([['ours', { name: 'ours', parameters: '{}' }]]), ran: [] };
  const call = {
    request,
    alias: { config: { maxModelCalls: 5 } },
    labels: {},
    incoming: { headers: {}, cancellation: {} },
  };
  const { stream } = await streamedAnswer(
    request,
    converse({}, async () => turns.pop(), call, runner),
  );
  return { stream, text: await textOf(stream) };
}

it.each([
  [true, undefined],
  [false, Buffer.from('answer')],
])('with wasCut %s, a cache is given %s', async (wasCut, expected) => {
  const bodies = [];
  const stream = captured(streamOf(['answer'], { failed: false, wasCut }), async (body) => void bodies.push(body));
  expect([await textOf(stream), bodies, stream.wasCut]).toEqual(['answer', [expected], wasCut]);
});

describe.each(CALLERS)('a %s stream that was cut at a budget', (caller) => {
  it("ends the tool loop as cut, without running the gateway's tool", async () => {
    const reply = { text: ['Looking.'], calls: [{ name: 'ours', arguments: '{"city":"Paris"}' }] };
    const { stream, text } = await throughToolLoop(caller, cutText(caller, reply, 'Paris'));
    expect(await readBySdk(caller, text, true)).toMatchObject({ text: 'Looking.', calls: [], cut: true });
    expect(stream).toMatchObject({ failed: false, wasCut: true });
  });

  it("leaves the tool loop with the caller's call unfinished", async () => {
    const reply = { calls: [{ name: 'theirs', arguments: '{"city":"Paris"}' }] };
    const { text } = await throughToolLoop(caller, cutText(caller, reply, 'theirs'));
    expect(text).toContain('theirs');
    expect(JSON.stringify(streamEvents(text))).not.toMatch(/"arguments":"{}"|content_block_stop|"completed"/);
  });

  it('has its placeholders restored, and loses none of its text', async () => {
    const vault = new Vault(() => 'abcdef0123456789abcdef0123456789');
    const placeholder = vault.placeholderFor('EMAIL', 'ann@example.com');
    const [head, tail] = [placeholder.slice(0, 5), placeholder.slice(5)];
    const restorer = new StreamRestorer(caller, vault, false);
    const cut = cutText(caller, { text: [`To ${head}`, `${tail} and ${head}`, tail] }, ' and ');
    const text = `${restorer.push(cut)}${restorer.end()}`;
    expect(await readBySdk(caller, text, true)).toMatchObject({ text: `To ann@example.com and ${head}`, cut: true });
  });
});
