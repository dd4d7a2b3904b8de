import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { CALLERS, MOCK_APIS, mockFrames, plan, STREAM_TARGETS, targetOf } from '../../test/support/exchanges.ts';
import { hasRecordings, recordings, responseBytes } from '../../test/support/recordings.ts';
import { splitBytes } from '../../test/support/split.ts';
import { eventFrame } from '../../test/support/vendors/aws.ts';

const data = (fields) => `data: ${JSON.stringify(fields)}\n\n`;
const chunk = (delta, others = {}) => data({ choices: [{ index: 0, delta, ...others }] });
const block = (content_block) => data({ type: 'content_block_start', index: 0, content_block });
const item = (fields) => data({ type: 'response.output_item.added', output_index: 0, item: fields });
const delta = (kind, text) => data({ delta: text, type: `response.${kind}.delta`, output_index: 0 });
const part = (fields) => data({ candidates: [{ content: { parts: [fields] } }] });
const bedrockStart = (toolUse) => eventFrame('contentBlockStart', { contentBlockIndex: 9, start: { toolUse } });

/** Each way of relaying this provider's stream, after these pieces. */
function relaysAfter(api, pieces, target = STREAM_TARGETS[api]) {
  return CALLERS.flatMap((caller) =>
    [false, true].map((mayBeCut) => {
      const relay = plan(caller, { stream: true }, target).relay({ mayBeCut });
      for (const piece of pieces) relay.push(Buffer.from(piece));
      expect(relay.failure).toBeUndefined();
      return relay;
    }),
  );
}

function expectOfAll(relays, expected) {
  for (const relay of relays) expect(relay).toMatchObject(expected);
}

/** The stream up to its first piece of text, which is one token. After it, events may pass unparsed. */
function flowing(api) {
  const frames = mockFrames(api, { text: ['once'] });
  return frames.slice(0, frames.findIndex((frame) => frame.includes('once')) + 1);
}

describe('the output seen', () => {
  const EIGHT = '12345678';

  it.each(MOCK_APIS)('from %s is its text and arguments, with summaries apart', (api) => {
    const reply = {
      reasoning: [{ text: EIGHT, signature: 'a-long-signature' }],
      text: ['12345', '1'],
      calls: [{ name: 'get', arguments: '{"a":12}' }],
    };
    // The text is 3 tokens. The arguments are 5 in Gemini's one piece, and 3 in each of the other mocks' two halves.
    const answer = api === 'gemini' ? 8 : 9;
    // The Responses mock streams no summary.
    const [whole, summary] = { 'openai-chat': [2, 0], 'openai-responses': [0, 0] }[api] ?? [0, 2];
    expectOfAll(relaysAfter(api, mockFrames(api, reply)), {
      outputTokensSeen: answer + whole,
      summaryTokensSeen: summary,
    });
  });

  it.each([
    ['a refusal', 'openai-chat', chunk({ refusal: EIGHT }), 2, 0],
    ["a custom tool's input", 'openai-chat', chunk({ tool_calls: [{ custom: { input: EIGHT } }] }), 2, 0],
    ['audio', 'openai-chat', chunk({ audio: { data: EIGHT, transcript: EIGHT } }), 0, 0],
    ['reasoning in two fields', 'openai-chat', chunk({ reasoning: EIGHT, reasoning_content: EIGHT }), 2, 0],
    [
      'reasoning beside its details',
      'openai-chat',
      chunk({ reasoning: EIGHT, reasoning_details: [{ text: EIGHT }] }),
      2,
      0,
    ],
    [
      "OpenRouter's summary",
      'openai-chat',
      chunk({ reasoning: EIGHT, reasoning_details: [{ type: 'reasoning.summary' }] }),
      0,
      2,
    ],
    ["Perplexity's repeated message", 'openai-chat', chunk({ content: EIGHT }, { message: { content: EIGHT } }), 2, 0],
    ['a cited page', 'openai-chat', chunk({ annotations: [{ url_citation: { content: EIGHT } }] }), 0, 0],
    ["Mistral's thinking", 'openai-chat', chunk({ content: [{ thinking: [{ text: EIGHT }] }] }), 2, 0],
    [
      "a hosted tool's result",
      'anthropic-messages',
      block({ type: 'mcp_tool_result', content: [{ text: EIGHT }] }),
      0,
      0,
    ],
    ['a summary', 'openai-responses', delta('reasoning_summary_text', EIGHT) + delta('reasoning_text', 'a'), 1, 2],
    ['custom input', 'openai-responses', delta('custom_tool_call_input', EIGHT), 2, 0],
    ['speech', 'openai-responses', delta('audio', EIGHT) + delta('audio.transcript', EIGHT), 0, 0],
    ['an image', 'gemini', part({ inlineData: { mimeType: 'image/png', data: EIGHT } }), 0, 0],
    ['Chinese', 'openai-chat', chunk({ content: '今天天气很好' }), 6, 0],
    ['escaped Chinese', 'openai-chat', chunk({ content: '今天' }).replace('今天', '\\u4eca\\u5929'), 2, 0],
  ])('counts %s from %s', (_, api, event, output, summary) => {
    expectOfAll(relaysAfter(api, [...flowing(api), event]), {
      outputTokensSeen: 1 + output,
      summaryTokensSeen: summary,
    });
  });

  it('includes reasoning that Bedrock shows whole', () => {
    const frames = mockFrames('bedrock-converse', { reasoning: [{ text: EIGHT, signature: 's' }] });
    const target = targetOf('bedrock', { model: 'deepseek.r1' }, { region: 'eu-west-1' });
    expectOfAll(relaysAfter('bedrock-converse', frames, target), { outputTokensSeen: 2, summaryTokensSeen: 0 });
  });

  function expectAgreement(api, pieces) {
    const [{ outputTokensSeen, summaryTokensSeen, mayHaveUsedTools }, ...others] = relaysAfter(api, pieces);
    expectOfAll(others, { outputTokensSeen, summaryTokensSeen, mayHaveUsedTools });
  }

  it.each(['openai-chat', 'anthropic-messages', 'openai-responses'])('from %s is the same, parsed or not', (api) => {
    const piece = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('"content":"a"', '\\u', 'thinking_delta'));
    const property = fc.property(fc.array(piece), fc.nat(), (text, seed) =>
      expectAgreement(api, splitBytes(Buffer.concat(mockFrames(api, { text })), seed, 2000)),
    );
    fc.assert(property, { seed: 1, numRuns: 20 });
  });

  it.skipIf(!hasRecordings).each(Object.keys(STREAM_TARGETS))(
    'in recorded %s streams is the same, parsed or not',
    (api) => {
      const streams = recordings(api).filter(({ traits }) => traits.includes('stream') && !/error/.test(traits.join()));
      for (const recording of streams) expectAgreement(api, [responseBytes(recording)]);
    },
  );
});

describe('life', () => {
  const ping = data({ type: 'ping' });

  it.each([
    ['anthropic-messages', ping, block({ type: 'thinking', thinking: '', signature: '' })],
    ['openai-responses', data({ type: 'keepalive' }), item({ type: 'reasoning', summary: [] })],
    ['openai-chat', ': waiting\n\n', chunk({ reasoning_details: [{ type: 'reasoning.encrypted', data: 'a' }] })],
    ['bedrock-converse', '', eventFrame('contentBlockDelta', { delta: { reasoningContent: { text: '' } } })],
    ['gemini', data({ usageMetadata: { promptTokenCount: 9 } }), part({ text: '', thoughtSignature: 'a' })],
  ])('Q6: hidden reasoning from %s is life, and an opening is not', (api, idle, hidden) => {
    const opening = [api === 'gemini' ? '' : flowing(api)[0], idle];
    expectOfAll(relaysAfter(api, opening), { isAlive: false });
    expectOfAll(relaysAfter(api, [...opening, hidden]), { isAlive: true, hasFinished: false, outputTokensSeen: 0 });
  });
});

describe('a hosted tool', () => {
  const call = { id: 'a', call_id: 'a', name: 'get' };

  it.each([
    [
      'anthropic-messages',
      block({ type: 'tool_use', ...call, input: {} }),
      block({ type: 'server_tool_use', ...call }),
    ],
    ['anthropic-messages', '', block({ type: 'mcp_tool_use', ...call })],
    ['openai-responses', item({ type: 'function_call', ...call }), item({ type: 'image_generation_call' })],
    ['openai-responses', item({ type: 'tool_search_call', execution: 'client' }), item({ type: 'web_search_call' })],
    ['gemini', part({ functionCall: call }), part({ executableCode: { code: '1' } })],
    ['bedrock-converse', bedrockStart({ toolUseId: 'a', name: 'get' }), bedrockStart({ type: 'server_tool_use' })],
  ])("from %s is told from a caller's own", (api, own, hosted) => {
    expectOfAll(relaysAfter(api, [...flowing(api), own]), { mayHaveUsedTools: false });
    expectOfAll(relaysAfter(api, [...flowing(api), hosted]), { mayHaveUsedTools: true });
  });

  it('can never be ruled out in a Chat stream', () => {
    expectOfAll(relaysAfter('openai-chat', []), { mayHaveUsedTools: true });
  });
});
