import { randomBytes } from 'node:crypto';
import { findProvider } from '@pydantic/genai-prices';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { catalogueOf, recordOf } from '../../packages/cell-client/recorded-prices.ts';
import { BUNDLED_AS_OF, BUNDLED_CATALOGUE, Catalogue } from '../../packages/pricing/catalogue.ts';
import { priceSheetFor, targetProfile } from '../../packages/pricing/index.ts';
import { planUpdate } from '../../packages/pricing/tables/update.ts';
import { genaiModel, genaiTable, liteEntry } from './price-tables.ts';

const NOW = Date.parse(`${BUNDLED_AS_OF}T12:00:00Z`);
const OPENAI = { api: 'openai' };
const SOL = 'gpt-6.2-sol';
const NEW = genaiModel('gpt-new', 3, 9);

function load(table: unknown, present = BUNDLED_CATALOGUE, options = {}) {
  const defaults = { source: 'test', asOf: BUNDLED_AS_OF, nowMs: NOW, force: false, replace: false };
  return planUpdate(table, present, { ...defaults, ...options });
}

function ratesOf(catalogue, model, { provider = OPENAI as object, inputTokens = 1, tier = undefined, at = NOW } = {}) {
  const sheet = priceSheetFor(provider as never, { model }, () => at, catalogue);
  return sheet?.chargedRates({ inputTokens, outputTokens: 1 }, tier);
}

describe("V19: a table in genai-prices' format", () => {
  it.each([
    ['a list', (table) => table],
    ['an object with units', (providers) => ({ units: {}, providers })],
  ])('is read as %s, with its dates, long contexts and tiers', async (_form, wrap) => {
    const long = { base: 3, tiers: [{ start: 1_000, price: 6 }] };
    const model = genaiModel('gpt-new', 0, 0, {
      context_window: 5_000,
      prices: [
        { prices: { input_mtok: long, output_mtok: 9 } },
        { constraint: { start_date: '2090-01-01' }, prices: { input_mtok: 4, output_mtok: 12 } },
        { constraint: { start_time: '01:00:00Z', end_time: '02:00:00Z' }, prices: { input_mtok: 1, output_mtok: 2 } },
      ],
      price_variants: [
        { when: { service_tier: 'flex', route: 'eu' }, prices: { output_mtok: 1 } },
        { when: { service_tier: 'flex' }, prices: { output_mtok: 4.5 } },
        { when: { speed: 'fast' }, prices: { output_mtok: 27 } },
      ],
    });
    const catalogue = catalogueOf(recordOf((await load(wrap(genaiTable([model])))).catalogue).packed);
    const rates = (options) => ratesOf(catalogue, 'gpt-new', options);
    expect(rates({})).toEqual({ input: 3, output: 9 });
    expect(rates({ inputTokens: 1_001 })).toEqual({ input: 6, output: 9 });
    expect(rates({ at: Date.parse('2090-01-01') })).toEqual({ input: 4, output: 12 });
    expect(rates({ at: Date.parse(`${BUNDLED_AS_OF}T01:30:00Z`) })).toEqual({ input: 1, output: 2 });
    expect([rates({ tier: 'flex' }).output, rates({ tier: 'fast' }).output]).toEqual([4.5, 27]);
    expect(targetProfile(OPENAI, { model: 'gpt-new' }, catalogue).contextTokens).toBe(5_000);
  });

  it('prices a new vendor at its own address only', async () => {
    const { catalogue } = await load(genaiTable([NEW], 'newcomer'));
    const at = (baseUrl) => ratesOf(catalogue, 'gpt-new', { provider: { api: 'openai-compatible', baseUrl } })?.input;
    expect([at('https://api.newcomer.com/v1'), at('https://api.newcomer.com.example/v1')]).toEqual([3, undefined]);
  });

  it("keeps a cloud's resold model when a later table changes only its maker", async () => {
    const azure = genaiTable([], 'azure', { fallback_model_providers: ['openai'] });
    const first = await load([...genaiTable([NEW]), ...azure]);
    const { catalogue } = await load(genaiTable([genaiModel('gpt-new', 4, 9)]), first.catalogue);
    expect(ratesOf(catalogue, 'gpt-new').input).toBe(4);
    expect(ratesOf(catalogue, 'gpt-new', { provider: { api: 'azure' } }).input).toBe(3);
  });
});

describe("V19: a table in LiteLLM's format", () => {
  it("lists a model whose search cost is text, instead of making the model's searches free", async () => {
    const odd = liteEntry(3, 9, { search_context_cost_per_query: { search_context_size_medium: '0.01' } });
    expect((await load({ 'gpt-new': liteEntry(3, 9), odd })).skipped).toEqual(['openai/odd']);
  });

  it('gives rates, limits and retirements', async () => {
    const entry = liteEntry(3, 9, {
      cache_read_input_token_cost: 3e-7,
      cache_creation_input_token_cost: 0,
      input_cost_per_token_above_200k_tokens: 6e-6,
      input_cost_per_token_priority: 6e-6,
      output_cost_per_token_priority: 27e-6,
      search_context_cost_per_query: { search_context_size_medium: 0.012 },
      max_input_tokens: 300_000,
      max_output_tokens: 7_000,
      deprecation_date: '2090-01-01',
      successor_model: 'openai/gpt-newer',
    });
    const { catalogue } = await load({ sample_spec: { max_input_tokens: 'words' }, 'openai/gpt-new': entry });
    expect(ratesOf(catalogue, 'gpt-new')).toEqual({ input: 3, output: 9, cacheRead: 0.3, webSearch: 12 });
    const dearest = ratesOf(catalogue, 'gpt-new', { inputTokens: 200_001, tier: 'priority' });
    expect(dearest).toMatchObject({ input: 12, output: 27, cacheRead: 0.6 });
    const facts = { maxInputTokens: 300_000, maxOutputTokens: 7_000, retiresAt: '2090-01-01', successor: 'gpt-newer' };
    expect(targetProfile(OPENAI, { model: 'gpt-new' }, catalogue)).toMatchObject(facts);
    const own = { model: 'gpt-new', profile: { maxOutputTokens: 5 } };
    expect(targetProfile(OPENAI, own, catalogue).maxOutputTokens).toBe(5);
  });

  it('tells Vertex from Gemini, and reads ranges', async () => {
    const ranges = [0, 256_000].map((start) => ({ ...liteEntry(start ? 5 : 1, 8), range: [start, 1e6] }));
    const { catalogue } = await load({
      'gemini/gemini-new': liteEntry(1, 2, { litellm_provider: 'gemini', deprecation_date: '2090-01-01' }),
      'gemini-new': liteEntry(3, 4, { litellm_provider: 'vertex_ai-language-models' }),
      'dashscope/qwen-new': { litellm_provider: 'dashscope', tiered_pricing: ranges },
    });
    const inputs = ['gemini', 'vertex'].map((api) => ratesOf(catalogue, 'gemini-new', { provider: { api } }).input);
    expect(inputs).toEqual([1, 3]);
    expect(targetProfile({ api: 'vertex' }, { model: 'gemini-new' }, catalogue).retiresAt).toBeUndefined();
    const provider = { api: 'openai-compatible', preset: 'qwen' };
    expect(ratesOf(catalogue, 'qwen-new', { provider, inputTokens: 256_001 })).toEqual({ input: 5, output: 8 });
  });

  it('keeps an announced rise and the other rates of a price that it agrees with', async () => {
    const rise = { constraint: { start_date: '2090-01-01' }, prices: { input_mtok: 6, output_mtok: 18 } };
    const prices = [{ prices: { input_mtok: 3, output_mtok: 9, cache_write_mtok: 4 } }, rise];
    const first = await load(genaiTable([genaiModel('gpt-new', 0, 0, { prices })]));
    const { catalogue } = await load({ 'gpt-new': liteEntry(3, 9) }, first.catalogue);
    expect(ratesOf(catalogue, 'gpt-new').cacheWrite).toBe(4);
    expect(ratesOf(catalogue, 'gpt-new', { at: Date.parse('2090-01-02') }).input).toBe(6);
  });

  it("does not take a whole context for an open model's output limit", async () => {
    const entry = liteEntry(1, 2, { litellm_provider: 'groq', max_input_tokens: 8_192, max_output_tokens: 8_192 });
    const { catalogue } = await load({ 'groq/open': entry });
    const profile = targetProfile({ api: 'openai-compatible', preset: 'groq' }, { model: 'open' }, catalogue);
    expect([profile.maxInputTokens, profile.maxOutputTokens]).toEqual([8_192, undefined]);
  });
});

describe('V19: a table does no silent harm', () => {
  it.each([[[]], [{}], [null], ['text'], [{ providers: [] }], [genaiTable([])], [{ a: { b: 1 } }], [[1, 2]]])(
    '%j is refused',
    (table) => expect(load(table)).rejects.toThrow(/^The price table .*Nothing was changed/),
  );

  const priced = (prices) => genaiTable([NEW, genaiModel(SOL, 0, 0, { prices })]);
  const lite = (entry) => ({ 'gpt-new': liteEntry(3, 9), [SOL]: entry });
  it.each([
    ['free', priced({ input_mtok: 0, output_mtok: 0 })],
    ['without rates', priced({})],
    ['without output', priced({ input_mtok: 1 })],
    ['free in a long context', priced({ input_mtok: { base: 1, tiers: [{ start: 9, price: 0 }] }, output_mtok: 1 })],
    ['negative', priced({ input_mtok: -1, output_mtok: 1 })],
    ['priced by the token', priced({ input_mtok: 2e-6, output_mtok: 1e-5 })],
    ['priced by the thousand', priced({ input_mtok: 0.002, output_mtok: 0.01 })],
    ['charged by the request', priced({ input_mtok: 1, output_mtok: 1, requests_kcount: 5 })],
    ['under an unknown condition', priced([{ constraint: { weekday: 1 }, prices: { input_mtok: 1, output_mtok: 1 } }])],
    ["free in LiteLLM's", lite(liteEntry(0, 0))],
    ["priced by the million in LiteLLM's", lite(liteEntry(2e6, 1e7))],
    ["with a quoted cost in LiteLLM's", lite(liteEntry(1, 1, { cache_creation_input_token_cost: '3e-06' }))],
  ])('a model that is %s keeps its price, and is named', async (_kind, table) => {
    const { catalogue, kept } = await load(table);
    expect(ratesOf(catalogue, SOL)).toEqual(ratesOf(BUNDLED_CATALOGUE, SOL));
    expect(kept.map(({ id }) => id)).toEqual([SOL]);
    expect(ratesOf(catalogue, 'gpt-new').input).toBe(3);
  });

  it('a new model that is not taken is named', async () => {
    const table = {
      'gpt-new': liteEntry(3, 9),
      gratis: liteEntry(0, 0),
      odd: liteEntry(1, 1, { litellm_provider: 'Open AI' }),
    };
    const { catalogue, skipped } = await load(table);
    expect(skipped).toEqual(['odd', 'openai/gratis']);
    expect(ratesOf(catalogue, 'gratis')).toBeUndefined();
  });

  it('an earlier date changes a price only by force', async () => {
    const table = genaiTable([genaiModel(SOL, 1, 5)]);
    await expect(load(table, undefined, { asOf: '2026-01-01' })).rejects.toThrow(/from a newer table.*--force/);
    expect(ratesOf((await load(table, undefined, { asOf: '2026-01-01', force: true })).catalogue, SOL).input).toBe(1);
  });

  it('a whole table that ends at older models is refused, whatever its date', async () => {
    const line = (stem) => Array.from({ length: 10 }, (_, index) => genaiModel(`${stem}-${index}`, 1, 2));
    const table = [...genaiTable(line('gpt-4.1')), ...genaiTable(line('claude-opus-4'), 'anthropic')];
    await expect(load(table)).rejects.toThrow(/is older than the one in use: Claude ends at 4.9 .*GPT ends at 4.1/);
    expect((await load(table, undefined, { force: true })).taken).toHaveLength(20);
  });

  it('a whole table that lacks only the newest models does not pass for a new one', async () => {
    const table = ['anthropic', 'openai'].map((providerId) => structuredClone(findProvider({ providerId })));
    const { asOf, catalogue, kept } = await load(table);
    expect(asOf).toBe('2026-10-15');
    expect(kept).toContainEqual({
      vendor: 'openai',
      id: 'gpt-5.6-sol',
      reason: expect.stringContaining('newer table'),
    });
    expect(ratesOf(catalogue, 'gpt-5.6-sol').input).toBe(5);
  });

  const nested = (depth: number): object => (depth === 0 ? { equals: 'odd' } : { and: [nested(depth - 1)] });

  it.each([
    ['a repeated group', { match: { regex: '^(a+)+$' } }],
    ['many optional letters', { match: { regex: `${'.?'.repeat(60)}!` } }],
    ['many alternatives in a row', { match: { regex: `${'(?:.|.)'.repeat(60)}!` } }],
    ['many bounded repeats', { match: { regex: `${'.{0,99}'.repeat(20)}!` } }],
    ['rules nested 200 deep', { match: nested(200) }],
    ['rules nested 3,000 deep', { match: nested(3_000) }],
    ['free cache writes', { prices: { input_mtok: 1, output_mtok: 2, cache_write_mtok: 0 } }],
  ])('a model with %s is left out', async (_name, fields) => {
    const { taken } = await load(genaiTable([NEW, genaiModel('odd', 1, 2, fields)]));
    expect(taken.map(({ model }) => model.id)).toEqual(['gpt-new']);
  });

  it("a later release's tables come before one that was loaded earlier", async () => {
    const entry = liteEntry(3, 5, { max_output_tokens: 77 });
    const [table] = (await load({ [SOL]: entry, 'gpt-new': entry })).catalogue.loaded;
    const catalogue = new Catalogue([{ ...table, asOf: '2026-11-01', outranks: '2026-11-01' }]);
    expect([ratesOf(catalogue, SOL).input, ratesOf(catalogue, 'gpt-new').input]).toEqual([2, 3]);
    const limits = [SOL, 'gpt-new'].map((model) => targetProfile(OPENAI, { model }, catalogue).maxOutputTokens);
    expect(limits).toEqual([128_000, 77]);
  });

  it('sizes are bounded', async () => {
    const models = (count) => Array.from({ length: count }, () => genaiModel(randomBytes(120).toString('hex'), 1, 2));
    await expect(load(genaiTable(models(2_001)))).rejects.toThrow('2000 of one provider');
    const { catalogue } = await load(genaiTable(models(1_900), 'newcomer'));
    expect(() => recordOf(catalogue)).toThrow('the log holds 240000');
  });

  it('after any updates, a model costs what the last table to price it said, and tables do not pile up', async () => {
    const rate = fc.constantFrom(0, 1, 2, 3);
    const update = fc.tuple(fc.boolean(), fc.dictionary(fc.constantFrom('gpt-a', 'gpt-b', 'gpt-c'), rate));
    const property = fc.asyncProperty(fc.array(update, { maxLength: 12 }), async (updates) => {
      let catalogue = BUNDLED_CATALOGUE;
      const expected = new Map<string, number>();
      for (const [isLite, rates] of updates) {
        const entries = Object.entries({ ...rates, 'gpt-always': 1 });
        const table = isLite
          ? Object.fromEntries(entries.map(([id, input]) => [id, liteEntry(input, 1)]))
          : genaiTable(entries.map(([id, input]) => genaiModel(id, input, 1)));
        catalogue = catalogueOf(recordOf((await load(table, catalogue)).catalogue).packed);
        for (const [id, input] of entries) if (input > 0) expected.set(id, input);
      }
      for (const id of ['gpt-a', 'gpt-b', 'gpt-c']) expect(ratesOf(catalogue, id)?.input).toBe(expected.get(id));
      const stored = catalogue.loaded.flatMap(({ vendors }) => vendors).flatMap(({ models }) => models);
      expect(stored.length).toBeLessThanOrEqual(2 * expected.size);
    });
    await fc.assert(property, { seed: 19, numRuns: 30 });
  });
});
