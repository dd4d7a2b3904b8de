import type { ConditionalPrice, ModelInfo, ModelPrice, PriceVariant } from '@pydantic/genai-prices';
import type { Rates } from '../contracts/usage.ts';
import { isReadingModel } from './model-ids.ts';
import type { UnitPrices } from './quantities.ts';
import { exactRate, type ImageModelRates, type Schedule, scaleSchedule, type Tariff, type Terms } from './tariff.ts';
import { unitRatesOf } from './unit-rates.ts';

const CATALOGUE_KEYS: Record<keyof Rates, string> = {
  input: 'input_mtok',
  output: 'output_mtok',
  cacheRead: 'cache_read_mtok',
  cacheWrite: 'cache_write_mtok',
  cacheWrite1h: 'cache_write_1h_mtok',
  audioInput: 'input_audio_mtok',
  audioCacheRead: 'cache_audio_read_mtok',
  imageInput: 'input_image_mtok',
  audioOutput: 'output_audio_mtok',
  imageOutput: 'output_image_mtok',
  webSearch: 'web_searches_kcount',
  fileSearch: 'storage_searches_kcount',
};

/** The catalogue's key for each unit's price, and how many times the written price its figure is. */
const CATALOGUE_UNITS = [
  { name: 'perMinute', key: 'input_audio_hours', factor: 60 },
  { name: 'perMillionCharacters', key: 'input_mchars', factor: 1 },
  { name: 'perSearch', key: 'rerank_searches_kcount', factor: 1_000 },
  // The library has no such unit. LiteLLM's table and the additions use this key.
  { name: 'perImage', key: 'output_images_kcount', factor: 1_000 },
] as const;

export const CATALOGUE_UNIT_KEYS: string[] = CATALOGUE_UNITS.map(({ key }) => key);

/** The keys of a price that the gateway reads. */
export const METERED_KEYS = new Set([...Object.values(CATALOGUE_KEYS), ...CATALOGUE_UNIT_KEYS]);

/** Charges that usage does not meter. A model that has one would be priced too low, so it is not priced at all. */
const UNMETERED_KEYS = [
  'requests_kcount',
  'output_citation_mtok',
  'output_reasoning_mtok',
  'output_video_mtok',
  'output_audio_hours',
];

/** Most of the premium tiers whose prices are known cost about double. */
const UNLISTED_TIER_FACTOR = 2;

function applies({ constraint }: ConditionalPrice, atMs: number): boolean {
  if (constraint === undefined) return true;
  if (constraint.type === 'start_date') return atMs >= Date.parse(constraint.start_date);
  const today = new Date(atMs).toISOString().slice(0, 'YYYY-MM-DDT'.length);
  const started = atMs >= Date.parse(today + constraint.start_time);
  const ended = atMs >= Date.parse(today + constraint.end_time);
  return constraint.start_time <= constraint.end_time ? started && !ended : started || !ended;
}

function ratesFor(prices: ModelPrice, inputTokens: number): Rates {
  const rates: Rates = { input: 0, output: 0 };
  for (const [name, key] of Object.entries(CATALOGUE_KEYS)) {
    const price = prices[key];
    if (price === undefined) continue;
    const rate =
      typeof price === 'number'
        ? price
        : (price.tiers.findLast((tier) => inputTokens > tier.start)?.price ?? price.base);
    rates[name as keyof Rates] = exactRate(rate);
  }
  return rates;
}

function scheduleOf(prices: ModelPrice): Schedule {
  const tiers = Object.values(prices).flatMap((price) => (typeof price === 'object' ? price.tiers : []));
  const thresholds = [...new Set(tiers.map((tier) => tier.start))].sort((a, b) => a - b);
  return {
    rates: ratesFor(prices, 0),
    longContext: thresholds.map((aboveTokens) => ({ aboveTokens, rates: ratesFor(prices, aboveTokens + 1) })),
  };
}

export function pricesOverTime({ prices }: Pick<ModelInfo, 'prices'>): ConditionalPrice[] {
  return Array.isArray(prices) ? prices : [{ prices }];
}

function catalogueUnitPrices(prices: ModelPrice): UnitPrices {
  return Object.fromEntries(
    CATALOGUE_UNITS.flatMap(({ name, key, factor }) => {
      const price = prices[key];
      return typeof price === 'number' ? [[name, price / factor]] : [];
    }),
  );
}

/** Unit prices as the catalogue writes them. */
export function asCataloguePrices(prices: UnitPrices): ModelPrice {
  return Object.fromEntries(
    CATALOGUE_UNITS.flatMap(({ name, key, factor }) => {
      const price = prices[name];
      return price === undefined ? [] : [[key, exactRate(price * factor)]];
    }),
  );
}

function isMetered(prices: ModelPrice): boolean {
  // Only a transcriber's hours are metered, and not those of a live session or of a chat.
  const isTranscriber = prices.input_audio_hours !== undefined && prices.input_mtok === undefined;
  if ((prices.audio_hours ?? prices.input_audio_hours) !== undefined && !isTranscriber) return false;
  const hasRate = prices.input_mtok !== undefined || Object.keys(catalogueUnitPrices(prices)).length > 0;
  return hasRate && UNMETERED_KEYS.every((key) => prices[key] === undefined);
}

/** An entry without rates may mean free or unknown, so it counts as unknown. */
export function isPriceable(model: Pick<ModelInfo, 'prices'>): boolean {
  return pricesOverTime(model).every(({ prices }) => isMetered(prices));
}

function pricesAt(model: ModelInfo, atMs: number): ModelPrice {
  const history = pricesOverTime(model);
  return (history.findLast((entry) => applies(entry, atMs)) ?? history[0])?.prices ?? {};
}

/** Most image models have one output rate, which is that of images. */
export function imageModelRates(model: ModelInfo, atMs: number): Omit<ImageModelRates, 'isAssumed'> {
  const { input, imageInput, output, imageOutput } = ratesFor(pricesAt(model, atMs), 0);
  return { textInput: input, imageInput, output: imageOutput ?? output };
}

export function isBatchVariant({ when }: PriceVariant): boolean {
  return when.processing === 'batch' && Object.keys(when).length === 1;
}

/** `hostFactor` multiplies every token rate. */
export function catalogueTariff(model: ModelInfo, atMs: number, terms: Terms = {}, hostFactor = 1): Tariff {
  const prices = pricesAt(model, atMs);
  const scheduleWith = (changed: ModelPrice): Schedule =>
    scaleSchedule(scheduleOf({ ...prices, ...changed }), hostFactor);
  const hasInput = prices.input_mtok !== undefined;
  const tierPrices = new Map<string, ModelPrice>();
  let batchPrices: ModelPrice | undefined;
  for (const variant of (model.price_variants ?? []).filter((each) => applies(each, atMs))) {
    const tier = variant.when.service_tier;
    // Where variants overlap, the catalogue gives the first precedence.
    if (tier !== undefined) tierPrices.set(tier, { ...variant.prices, ...tierPrices.get(tier) });
    if (isBatchVariant(variant)) batchPrices = { ...variant.prices, ...batchPrices };
  }
  return {
    standard: scheduleWith({}),
    tiers: new Map([...tierPrices].map(([tier, changed]) => [tier, scheduleWith(changed)])),
    batch: batchPrices && {
      standard: scheduleWith(batchPrices),
      unitRates: unitRatesOf(catalogueUnitPrices(batchPrices)),
    },
    unlistedTierFactor: UNLISTED_TIER_FACTOR,
    terms,
    // The catalogue also leaves out the rate of a classifier whose output is free.
    statedRates: {
      input: hasInput,
      output: prices.output_mtok !== undefined || (hasInput && !isReadingModel(model.id)),
    },
    unitRates: unitRatesOf(catalogueUnitPrices(prices)),
  };
}
