import { describe, expect, it } from 'vitest';
import { CALLERS, plan, readBySdk, relayed, targetOf } from '../../test/support/exchanges.ts';
import { hasRecordings, recordings, responseBytes } from '../../test/support/recordings.ts';
import { splitBytes } from '../../test/support/split.ts';
import { neutralAnswer, streamDecoder } from '../dialects/index.ts';
import { UnsupportedError } from '../dialects/wire.ts';

const KINDS = {
  'openai-chat': ['chat', targetOf('openai', { endpoint: 'chat' })],
  'openai-compatible': ['chat', targetOf('openai-compatible')],
  'openai-responses': ['responses', targetOf('openai', { endpoint: 'responses' })],
  'anthropic-messages': ['messages', targetOf('anthropic')],
  'openai-embeddings': ['embeddings', targetOf('openai')],
};

/** The SDK's stream helper refuses the vendors that send no role or finish reason, so chunks are joined here. */
function joinChunks(body) {
  const chunks = body
    .split('\n')
    .filter((line) => line.startsWith('data: {'))
    .map((line) => JSON.parse(line.slice(6)));
  const choices = chunks.flatMap((chunk) => chunk.choices);
  const calls = [];
  for (const call of choices.flatMap(({ delta }) => delta.tool_calls ?? [])) {
    if (call.function.name) calls.push([call.function.name, '']);
    calls.at(-1)[1] += call.function.arguments ?? '';
  }
  return {
    text: choices.map(({ delta }) => delta.content ?? '').join(''),
    calls: calls.map(([name, text]) => [name, JSON.parse(text || '{}')]),
    cut: choices.some((choice) => choice.finish_reason === 'length'),
  };
}

function answerOf(exchange, recording, stream, seed) {
  if (!stream) return exchange.readAnswer(responseBytes(recording));
  const { relay, text } = relayed(exchange, splitBytes(responseBytes(recording), seed));
  expect(relay.failure).toBeUndefined();
  return { body: text, facts: relay.facts };
}

describe.skipIf(!hasRecordings).each(Object.entries(KINDS))('recorded %s traffic', (kind, [native, target]) => {
  const all = recordings(kind).filter(
    ({ traits, request }) => !traits.includes('count-tokens') && !request.body.background,
  );
  const answered = all.filter(({ traits }) => !traits.includes('error') && !traits.includes('stream-error'));
  const callers = native === 'embeddings' ? [] : CALLERS;
  const usageFlag = { stream_options: { include_usage: true } };

  it.each(answered)('passes $id through unchanged, within its input bound', (recording) => {
    const stream = recording.traits.includes('stream');
    const exchange = plan(
      native,
      JSON.stringify({ ...recording.request.body, ...(native === 'chat' && stream && usageFlag) }),
      targetOf(target.provider.api, { ...target.target, model: recording.request.body.model }),
    );
    const { body, facts } = answerOf(exchange, recording, stream, 1);
    const normal = (text) => text.toString().replaceAll('\r\n', '\n').replace('data: [DONE]', '').trimEnd();
    expect(normal(body)).toBe(normal(recording.response.body));
    expect(facts.usage === undefined).toBe(recording.traits.includes('no-usage'));
    // The models of the last kind run tools that the request does not name.
    const unseen =
      recording.traits.includes('server-tool') ||
      recording.traits.includes('request-elided') ||
      /compound/.test(facts.model);
    if (!unseen) expect(exchange.inputTokenBound).toBeGreaterThanOrEqual(facts.usage?.inputTokens ?? 0);
  });

  describe.each(callers.filter((caller) => caller !== native))('for a %s caller', (caller) => {
    it.each(answered)('keeps the text, calls, finish and usage of $id', async (recording) => {
      const stream = recording.traits.includes('stream');
      const { body: original } = recording.response;
      const { text, calls, cut } =
        native === 'chat' && stream ? joinChunks(original) : await readBySdk(native, original, stream);
      const { body, facts } = answerOf(
        plan(caller, { stream, ...(caller === 'chat' && usageFlag) }, target),
        recording,
        stream,
        2,
      );
      const output = facts.usage?.outputTokens ?? (caller === 'chat' ? undefined : 0);
      expect(await readBySdk(caller, body, stream)).toMatchObject({ text, calls, cut, output });

      if (stream) {
        let decoded = '';
        const decoder = streamDecoder(caller, (event) => {
          if (event.type === 'text') decoded += event.text;
        });
        decoder.push(Buffer.from(body));
        expect([decoded, decoder.complete, decoder.facts.usage?.outputTokens]).toEqual([
          text,
          true,
          facts.usage?.outputTokens,
        ]);
      } else {
        expect(neutralAnswer(caller, body).parts.filter(({ type }) => type === 'toolCall')).toHaveLength(calls.length);
      }
    });
  });

  it.each(callers.length > 0 ? answered : [])('translates the request of $id or says why not', async ({ request }) => {
    const other = targetOf(native === 'messages' ? 'openai' : 'anthropic');
    try {
      const upstream = await plan(native, JSON.stringify(request.body), other).request(5000);
      expect(JSON.parse(upstream.body).messages.length).toBeGreaterThan(0);
    } catch (error) {
      expect(error).toBeInstanceOf(UnsupportedError);
    }
  });

  it.each(all.filter(({ response }) => response.status >= 400))('reads the failure of $id', (recording) => {
    const { status } = recording.response;
    const failure = plan(native, {}, target).readFailure(status, {}, responseBytes(recording));
    expect(failure).toMatchObject({ status, badCredentials: status === 401 });
    expect(failure.message).toMatch(/^[A-Za-z]/);
    expect(failure.message).not.toContain('***');
  });

  it.each(all.filter(({ traits }) => traits.includes('stream-error')))(
    'makes every SDK throw for $id',
    async (recording) => {
      for (const caller of callers) {
        const { relay, text } = relayed(
          plan(caller, { stream: true }, target),
          splitBytes(responseBytes(recording), 3),
        );
        expect(relay.failure).toMatchObject({ reported: true, failure: { status: 400 } });
        await expect(readBySdk(caller, text, true)).rejects.toThrow('It broke.');
      }
    },
  );
});

describe.skipIf(!hasRecordings)('recorded usage', () => {
  const rows = recordings('usage').filter(({ api, usage }) => api in KINDS && !(usage.iterations?.length > 1));

  it.each(rows)('gives the tokens of $id', ({ api, usage, expected: { tokens } }) => {
    const [native, target] = KINDS[api];
    const answer = JSON.stringify({ choices: [], content: [], output: [], data: [], usage });
    const read = plan(native, {}, target).readAnswer(Buffer.from(answer)).facts.usage ?? {};
    expect([
      read.inputTokens,
      read.outputTokens || undefined,
      read.cacheReadTokens,
      read.cacheWriteTokens,
      read.webSearches,
    ]).toEqual([
      tokens.input_tokens,
      tokens.output_tokens,
      tokens.cache_read_tokens,
      tokens.cache_write_tokens,
      tokens.web_searches,
    ]);
  });
});
