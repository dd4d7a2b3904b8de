import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { FREE_INPUT, outcomeOf } from '../support/cases.ts';
import { streamEvents } from '../support/json.ts';
import { answer, chunk, chunks, DONE, sendPieces, sse, usage } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { readWithSdk, textOf } from '../support/streams.ts';

const scene = new Scene();

describe('A cost', () => {
  for (const [input, output, inputTokens, outputTokens, costMicros] of [
    [0.15, 0.6, 1_000, 500, 450],
    [0.15, 0.6, 1, 1, 1],
    [0.15, 0.6, 7, 3, 3],
    [1.1, 0, 100, 1, 110],
  ]) {
    scene.it(
      `is ${costMicros} µ$ for ${inputTokens} tokens at ${input} and ${outputTokens} at ${output}`,
      { price: { input, output } },
      async (client) => {
        client.script(answer({ usage: usage(inputTokens, outputTokens) }));
        expect((await client.ask()).headers.get('x-tollgate-cost-micros')).toBe(String(costMicros));
        expect(await client.rows()).toMatchObject([{ inputTokens, outputTokens, costMicros, estimated: false }]);
        expect((await client.limit()).spent).toBe(costMicros);
      },
    );
  }

  scene.it(
    'is zero at a price of zero, under a budget too',
    { price: { input: 0, output: 0 }, limits: [{ window: 'total', usd: 1 }] },
    async (client) => {
      expect(outcomeOf(await client.ask())).toBe('ok');
      expect(await client.rows()).toMatchObject([
        { status: 'ok', inputTokens: 1_000, costMicros: 0, estimated: false },
      ]);
    },
  );

  scene.it(
    'is charged in full and marked when the provider ignores the output limit',
    { price: FREE_INPUT },
    async (client) => {
      await client.ask({ max_tokens: 10 });
      expect(await client.rows()).toMatchObject([{ costMicros: 1_000, overrun: true }]);
    },
  );
});

describe('Usage', () => {
  const zeros = chunks({}, false).map((event) => ({ ...event, usage: usage(0, 0) }));

  scene.it('is exact when a stream reports zeros until its last chunk', { price: FREE_INPUT }, async (client) => {
    client.script(sendPieces([sse(...zeros, { ...chunk({}), usage: usage(9, 42) }), DONE]));
    expect(textOf((await client.ask({ stream: true, max_tokens: 200 })).text)).toBe('Hello there');
    expect(await client.rows()).toMatchObject([{ status: 'ok', inputTokens: 9, costMicros: 420, estimated: false }]);
  });

  for (const [what, script, stream] of [
    ['a stream reports zeros for ever', sendPieces([sse(...zeros), DONE]), true],
    ['a stream reports none', answer({ usage: null }), true],
    ['an answer reports zeros', answer({ usage: usage(0, 0) }), false],
    ['an answer reports none', answer({ usage: null }), false],
  ] as const) {
    scene.it(`is estimated from the text and the time when ${what}`, { price: FREE_INPUT }, async (client) => {
      client.script((request, response) => sleep(400).then(() => script(request, response)));
      const startedAt = performance.now();
      expect(outcomeOf(await client.ask({ stream, max_tokens: 4_000 }))).toBe('ok');
      const mostTokens = (performance.now() - startedAt) / 4 + 20;
      const [row] = await client.rows();
      expect(row).toMatchObject({ status: 'ok', costMicros: row.outputTokens * 10, estimated: true });
      // At the default pace, a token takes 4 ms.
      expect(row.outputTokens).toBeGreaterThanOrEqual(100);
      expect(row.outputTokens).toBeLessThanOrEqual(mostTokens);
      const report = await client.gateway.spend({ by: 'tenant' });
      expect(report.find((row) => row.tenant === client.name)).toMatchObject({ estimatedMicros: row.costMicros });
    });
  }

  scene.it('is asked for by the gateway, and read past nulls and with its details', {}, async (client) => {
    const details = {
      prompt_tokens_details: { cached_tokens: 500 },
      completion_tokens_details: { reasoning_tokens: 60 },
    };
    client.script((request, response) => {
      const events = chunks({ usage: usage(1_000, 100, details) }, request.body.stream_options?.include_usage === true);
      return sendPieces([sse(...events.map((event) => ({ usage: null, ...event }))), DONE])(request, response);
    });
    expect(await readWithSdk(client)).toMatchObject({ text: 'Hello there', error: undefined });
    expect(await client.rows()).toMatchObject([
      { cacheReadTokens: 500, reasoningTokens: 60, costMicros: 2_100, estimated: false },
    ]);
  });

  scene.it('reaches only the caller who asked for it, after an opening chunk with no choices', {}, async (client) => {
    client.script((request, response) => {
      const [, ...events] = chunks({ text: 'ok' }, request.body.stream_options?.include_usage === true);
      return sendPieces([sse({ choices: [], prompt_filter_results: [] }, ...events), DONE])(request, response);
    });
    const unasked = await client.ask({ stream: true });
    const asked = await client.ask({ stream: true, stream_options: { include_usage: true } });
    expect([unasked, asked].map((reply) => textOf(reply.text))).toEqual(['ok', 'ok']);
    expect(streamEvents(unasked.text).filter((event) => event.usage)).toEqual([]);
    expect(streamEvents(asked.text).at(-1)).toMatchObject({ choices: [], usage: usage(1_000, 100) });
    expect(await client.rows()).toMatchObject(Array(2).fill({ costMicros: 3_000, estimated: false }));
  });
});
