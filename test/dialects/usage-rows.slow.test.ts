import { beforeAll, describe, expect, it } from 'vitest';
import type { Call } from '../../packages/ledger/reports/call-row.ts';
import { STANDARD_PRICE } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import type { Json } from '../support/json.ts';
import { hasRecordings, recordings } from '../support/recordings.ts';
import { jsonWire, VENDOR_KEY } from '../support/vendors/vendor.ts';
import { Rig } from './rig.ts';

const rows = recordings<Json>('usage');

const PROVIDERS: Record<string, string> = {
  'anthropic-messages': 'anthropic',
  gemini: 'gemini',
  'bedrock-converse': 'bearer',
};

/** The catalogue's price, except for the models that the recordings' own price list lacks. */
const targetOf = ({ api, model, expected }: Json) => ({
  provider: PROVIDERS[api] ?? 'openai',
  model,
  price: expected.usdNpm ? undefined : STANDARD_PRICE,
});

const rig = new Rig({
  aliases: Object.fromEntries(rows.map((row) => [row.id, targetOf(row)])),
  // A signature made by the test clock would have expired.
  providers: ({ bedrock }) => ({ bearer: { api: 'bedrock', baseUrl: bedrock.baseUrl, apiKey: VENDOR_KEY } }),
  clock: () => testClock(rows[0]?.expected.pricedAt),
});

async function call({ id, api, usage }: Json): Promise<void> {
  if (api === 'openai-embeddings') {
    rig.vendors.next({ wire: jsonWire({ object: 'list', data: [], usage }) });
    await rig.post('/v1/embeddings', { model: id, input: 'Hello' });
    return;
  }
  rig.vendors.next({ reply: { text: ['ok'], usage } });
  await rig.ask(api === 'openai-responses' ? 'responses' : 'chat', { model: id });
}

describe.skipIf(!hasRecordings)('recorded usage', () => {
  const charged = new Map<string, Call | undefined>();

  beforeAll(async () => {
    const requestIds = new Map<string, string>();
    for (const row of rows) {
      await call(row);
      requestIds.set(row.id, rig.requestId);
    }
    const ledger = await rig.ledger();
    for (const [id, requestId] of requestIds) charged.set(id, ledger.get(requestId));
  });

  it.each(rows.filter((row) => !row.usage.iterations))('$id of $model gives its tokens and price', (row) => {
    const ledger = charged.get(row.id);
    const { tokens, usd, usdNpm } = row.expected;
    expect(ledger).toMatchObject({
      inputTokens: tokens.input_tokens,
      outputTokens: tokens.output_tokens ?? 0,
      cacheReadTokens: tokens.cache_read_tokens ?? 0,
      cacheWriteTokens: tokens.cache_write_tokens ?? 0,
      reasoningTokens: tokens.output_reasoning_tokens ?? row.usage.output_tokens_details?.thinking_tokens ?? 0,
      estimated: false,
      unpriced: [],
    });
    if (usdNpm) expect(Math.abs((ledger?.costMicros ?? 0) - (usd ?? usdNpm).total * 1e6)).toBeLessThanOrEqual(1);
  });

  // The recordings' prices leave iterations out.
  it.each(rows.filter((row) => row.usage.iterations))('$id of $model is charged for every iteration', (row) => {
    const ledger = charged.get(row.id);
    const total = (...fields: string[]) =>
      row.usage.iterations
        .flatMap((each: Json) => fields.map((field) => each[field]))
        .reduce((a: number, b: number) => a + b);
    expect(ledger).toMatchObject({
      inputTokens: total('input_tokens', 'cache_read_input_tokens', 'cache_creation_input_tokens'),
      outputTokens: total('output_tokens'),
    });
    const extraMicros = (ledger?.costMicros ?? 0) - row.expected.usdNpm.total * 1e6;
    if (row.usage.iterations.length === 1) expect(Math.abs(extraMicros)).toBeLessThanOrEqual(1);
    else expect(extraMicros).toBeGreaterThan(-1);
  });
});
