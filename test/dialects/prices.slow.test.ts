import { describe, expect, it } from 'vitest';
import { STANDARD_PRICE } from '../support/cases.ts';
import { gate, until } from '../support/waiting.ts';
import type { Ask } from './callers/caller.ts';
import { type DialectName, KEY, Rig, routes, targetOf } from './rig.ts';

const longContext = { above: 200_000, input: 4, cacheRead: 0.4, output: 15 };
const rig = new Rig({
  aliases: {
    sonnet: targetOf('anthropic', { price: { input: 3, cacheRead: 0.3, cacheWrite: 3.75, output: 15 } }),
    long: targetOf('anthropic', { price: { ...STANDARD_PRICE, longContext } }),
    tiered: targetOf('openai', { price: { ...STANDARD_PRICE, tiers: { flex: 0.5, priority: 2 } } }),
    'tiered-bedrock': targetOf('bedrock', { price: { ...STANDARD_PRICE, tiers: { flex: 0.5, priority: 2 } } }),
  },
});

async function charge(dialect: DialectName, ask: Ask, usage?: object, extra?: object) {
  rig.vendors.next({ reply: { text: ['ok'], usage, extra } });
  const answer = await rig.ask(dialect, ask);
  const [row, ...others] = await rig.rows();
  expect(others).toEqual([]);
  return { ...answer, row };
}

/** What is held while the provider works. */
async function holdOf(ask: Ask): Promise<number> {
  const answer = gate();
  rig.vendors.next({ send: (frames, response) => answer.opened.then(() => response.end(Buffer.concat(frames))) });
  const call = rig.ask('chat', ask);
  const held = await until('a hold', async () => (await rig.gateway.limits(KEY))[0]?.held);
  answer.open();
  await call;
  return held;
}

const anthropicUsage = (fresh: number, read: number, written: number, output: number) => ({
  input_tokens: fresh,
  cache_read_input_tokens: read,
  cache_creation_input_tokens: written,
  output_tokens: output,
});

describe('prompt-cache tokens', () => {
  it('count as input, each kind at its own rate', async () => {
    const { row } = await charge('messages', { model: 'sonnet' }, anthropicUsage(12, 10_000, 2_000, 100));
    expect(row).toMatchObject({ inputTokens: 12_012, costMicros: 12_036 });
  });

  const anthropic = anthropicUsage(100, 20_000, 10_000, 200);
  const bedrock = { inputTokens: 100, cacheReadInputTokens: 20_000, cacheWriteInputTokens: 10_000, outputTokens: 200 };
  const split = { ephemeral_5m_input_tokens: 4_000, ephemeral_1h_input_tokens: 6_000 };
  const cacheDetails = [
    { ttl: '1h', inputTokens: 6_000 },
    { ttl: '5m', inputTokens: 4_000 },
  ];
  const cases = [
    { kind: 'anthropic', usage: anthropic, costMicros: 31_200 },
    { kind: 'anthropic', usage: { ...anthropic, cache_creation: split }, costMicros: 40_200 },
    { kind: 'bedrock', usage: bedrock, costMicros: 31_200 },
    { kind: 'bedrock', usage: { ...bedrock, cacheDetails }, costMicros: 40_200 },
    {
      kind: 'compatible',
      usage: { prompt_tokens: 30_100, prompt_tokens_details: { cached_tokens: 20_000 }, completion_tokens: 200 },
      costMicros: 26_200,
    },
    {
      kind: 'gemini',
      usage: { promptTokenCount: 30_100, cachedContentTokenCount: 20_000, candidatesTokenCount: 200 },
      costMicros: 26_200,
    },
  ];

  it.each(cases.flatMap((each) => routes([each.kind]).map((route) => ({ ...each, ...route }))))(
    'cost $costMicros from $model to $dialect, stream $stream',
    async ({ dialect, model, stream, usage, costMicros }) => {
      const answer = await charge(dialect, { model, stream }, usage);
      expect(answer.usage).toEqual({ input: 30_100, cached: 20_000, output: 200 });
      expect(answer.row).toMatchObject({ inputTokens: 30_100, cacheReadTokens: 20_000, costMicros });
    },
  );
});

describe('reasoning tokens', () => {
  const usages: Record<string, object> = {
    gemini: { promptTokenCount: 1_000, candidatesTokenCount: 50, thoughtsTokenCount: 950, totalTokenCount: 2_000 },
    openai: { prompt_tokens: 1_000, completion_tokens: 1_000, completion_tokens_details: { reasoning_tokens: 950 } },
  };

  it.each(routes(Object.keys(usages)).filter(({ dialect }) => dialect === 'chat'))(
    'of $model are counted once, stream $stream',
    async ({ model, stream }) => {
      const { raw, row } = await charge('chat', { model, stream }, usages[model]);
      expect(raw.usage).toMatchObject({
        completion_tokens: 1_000,
        completion_tokens_details: { reasoning_tokens: 950 },
      });
      expect(row).toMatchObject({ outputTokens: 1_000, reasoningTokens: 950, costMicros: 12_000 });
    },
  );
});

describe('the long-context tier', () => {
  it.each([
    [200_000, 0, 410_000],
    [200_001, 0, 815_004],
    [150_000, 60_000, 639_000],
  ])('prices %i fresh and %i cached tokens at %i', async (fresh, read, costMicros) => {
    const { row } = await charge('chat', { model: 'long' }, anthropicUsage(fresh, read, 0, 1_000));
    expect(row).toMatchObject({ costMicros });
  });

  it('is held for a prompt that is plainly over the threshold', async () => {
    const text = 'a '.repeat(210_000);
    expect(await holdOf({ model: 'long', text })).toBeGreaterThanOrEqual(text.length * 4 + 4_000 * 15);
  });
});

describe('the service tier', () => {
  const cases = [
    { asked: 'flex', answered: 'flex', costMicros: 1_500 },
    { asked: 'priority', answered: 'priority', costMicros: 6_000 },
    { asked: 'priority', answered: 'default', costMicros: 3_000 },
  ];

  it.each(
    cases.flatMap((each) =>
      routes(['tiered', 'tiered-bedrock'])
        .filter(({ dialect }) => dialect !== 'messages')
        .map((route) => ({ ...each, ...route })),
    ),
  )(
    'is charged as answered: $asked, $answered from $model to $dialect, stream $stream',
    async ({ dialect, model, stream, asked, answered, costMicros }) => {
      const tierField = (tier: string) =>
        model === 'tiered' ? { service_tier: tier } : { serviceTier: { type: tier } };
      const { row } = await charge(
        dialect,
        { model, stream, fields: { service_tier: asked } },
        undefined,
        tierField(answered),
      );
      expect(rig.vendors.last.body).toMatchObject(tierField(asked));
      expect(row).toMatchObject({ costMicros, serviceTierAsked: asked, serviceTier: answered });
    },
  );

  it('is held as asked', async () => {
    const standard = await holdOf({ model: 'tiered', fields: { service_tier: 'default' } });
    const priority = await holdOf({ model: 'tiered', fields: { service_tier: 'priority' } });
    expect(priority / standard).toBeCloseTo(2, 1);
  });
});
