import { calcPrice } from '@pydantic/genai-prices';
import { describe, expect, test } from 'vitest';
import { targetSchema } from '../config/schema/models.ts';
import { linesOf, totalMicros } from './cost.ts';
import { priceSheetFor } from './index.ts';

const NOW = new Date('2026-12-01T00:00:00Z');
const BATCH = { processing: 'batch' } as const;
const USAGE = { inputTokens: 1_000_000, outputTokens: 100_000 };

const sheetOf = (api, model, price?) =>
  priceSheetFor({ api }, targetSchema.parse({ provider: 'p', model, price }), () => +NOW);
const cost = (sheet, usage, factors, facts = {}) => totalMicros(linesOf(sheet.price(usage, factors, facts)));

describe("a vendor's batch", () => {
  test('costs half of a written price, whichever tier its line or its answer names', () => {
    const sheet = sheetOf('openai', 'm', { input: 2, output: 8, tiers: { priority: 2 } });
    expect(cost(sheet, USAGE, {})).toBe(2_800_000);
    expect(cost(sheet, USAGE, BATCH, { serviceTier: 'default' })).toBe(1_400_000);
    expect(cost(sheet, USAGE, { ...BATCH, serviceTier: 'priority' })).toBe(1_400_000);
    expect(sheet.holdRates(10, { ...BATCH, serviceTier: 'priority' })).toEqual({ inputRate: 1, outputRate: 4 });
  });

  test('takes a written `tiers.batch` in place of the half, and only once', () => {
    const sheet = sheetOf('anthropic', 'm', { input: 2, output: 8, tiers: { batch: 0.75 } });
    expect(cost(sheet, USAGE, BATCH, { serviceTier: 'batch' })).toBe(2_100_000);
  });

  test('takes a written `tiers.batch` for pictures and 12-hour cache writes too', () => {
    const pictures = sheetOf('openai', 'm', { input: 0, output: 0, perImage: 0.04, tiers: { batch: 1 } });
    const ceiling = { usage: { inputTokens: 10, outputTokens: 10 }, units: { images: 3 } };
    expect(totalMicros(linesOf(pictures.priceCeiling({ task: 'images', factors: BATCH }, ceiling)))).toBe(120_000);
    const caching = sheetOf('openai', 'm', { input: 2, output: 8, cacheWrite12h: 4, tiers: { batch: 0.75 } });
    const usage = { inputTokens: 1_000, outputTokens: 0, cacheWriteTokens: 1_000 };
    expect(cost(caching, usage, BATCH, { cacheWrite12hTokens: 1_000 })).toBe(3_000);
  });

  test("halves a picture's price, and not a search's fee", () => {
    const pictures = sheetOf('openai', 'm', { perImage: 0.04 });
    const ceiling = { usage: { inputTokens: 10, outputTokens: 10 }, units: { images: 3 } };
    expect(totalMicros(linesOf(pictures.priceCeiling({ task: 'images', factors: BATCH }, ceiling)))).toBe(60_000);
    const searching = sheetOf('anthropic', 'm', { input: 2, output: 8, perSearch: 0.01 });
    expect(cost(searching, { inputTokens: 0, outputTokens: 0, webSearches: 2 }, BATCH)).toBe(20_000);
  });

  test.each([
    ['openai', 'gpt-4.1-mini'],
    ['openai', 'gpt-5-mini'],
    ['openai', 'gpt-5.6-terra'],
    ['anthropic', 'claude-opus-4-8'],
  ])("costs what the catalogue's own calculator says for %s/%s", (providerId, model) => {
    const usage = { input_tokens: 1_000_000, output_tokens: 100_000, cache_read_tokens: 400_000 };
    const { total_price } = calcPrice(usage, model, { providerId, timestamp: NOW, priceContext: BATCH });
    const micros = cost(sheetOf(providerId, model), { ...USAGE, cacheReadTokens: 400_000 }, BATCH);
    expect(micros).toBe(Math.round(total_price * 1_000_000));
  });

  test('costs half where the catalogue has no batch rates', () => {
    const sheet = sheetOf('openai', 'text-embedding-3-small');
    expect(cost(sheet, { inputTokens: 1_000_000, outputTokens: 0 }, BATCH)).toBe(10_000);
  });
});
