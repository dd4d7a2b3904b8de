/** Decides whether a model of a new table may replace the price that it has now. */
import { isDeepStrictEqual } from 'node:util';
import type { ConditionalPrice, ModelPrice } from '@pydantic/genai-prices';
import type { CatalogueEntry } from '../catalogue.ts';
import { CATALOGUE_UNIT_KEYS, catalogueTariff, isBatchVariant, pricesOverTime } from '../catalogue-tariff.ts';
import { isReadingModel } from '../model-ids.ts';
import { UNITS } from '../quantities.ts';
import { LOWEST_LIKELY_RATE } from '../tariff.ts';
import type { ListedModel } from './table.ts';

const HIGHEST_LIKELY_RATE = 5_000;
/** A table that is in the wrong unit is off by a factor of 1,000 or more. */
const LARGEST_LIKELY_CHANGE = 500;

/** Nearly all the new input of a conversation with Claude is billed at these rates. */
const WRITE_KEYS = ['cache_write_mtok', 'cache_write_1h_mtok'];

export const UNUSABLE = 'the table gives it no usable price';

export interface Vetting {
  asOf: string;
  nowMs: number;
  force: boolean;
}

function isLikely(price: ModelPrice[string]): boolean {
  const rates = typeof price === 'object' ? [price.base, ...price.tiers.map((tier) => tier.price)] : [price ?? 0];
  return rates.every((rate) => rate >= LOWEST_LIKELY_RATE && rate <= HIGHEST_LIKELY_RATE);
}

/** A rate of 0 may mean unknown, so only a written price can make a model free. */
function hasLikelyRates(model: ListedModel): boolean {
  const hasNoOutput = isReadingModel(model.id);
  const periods = pricesOverTime(model).map(({ prices }) => prices);
  const tiers = (model.price_variants ?? []).map(({ prices }) => ({ ...periods[0], ...prices }));
  return [...periods, ...tiers].every((prices) => {
    const isGiven = (key: string): boolean => prices[key] !== undefined;
    const isByUnit = !isGiven('input_mtok') && CATALOGUE_UNIT_KEYS.some(isGiven);
    const needed = isByUnit ? [] : ['input_mtok', ...(hasNoOutput ? [] : ['output_mtok'])];
    return [...needed, ...[...WRITE_KEYS, ...CATALOGUE_UNIT_KEYS].filter(isGiven)].every((key) =>
      isLikely(prices[key]),
    );
  });
}

function changesTooMuch(before: ListedModel, after: ListedModel, nowMs: number): boolean {
  const ratesOf = (model: ListedModel): number[] => {
    const { standard, unitRates } = catalogueTariff(model, nowMs);
    const { input, output } = standard.rates;
    return [input, isReadingModel(after.id) ? 0 : output, ...UNITS.map((unit) => unitRates[unit] ?? 0)];
  };
  const rates = ratesOf(after);
  return ratesOf(before).some((old, index) => {
    const rate = rates[index] ?? 0;
    return old > 0 && Math.max(old, rate) > LARGEST_LIKELY_CHANGE * Math.min(old, rate);
  });
}

/** Why the model is left out of the table, if it is. */
export function objectionTo(
  model: ListedModel,
  present: CatalogueEntry | undefined,
  vetting: Vetting,
): string | undefined {
  if (!hasLikelyRates(model)) return UNUSABLE;
  if (present === undefined || vetting.force) return undefined;
  if (present.table.asOf > vetting.asOf) return `its present price is from a newer table, of ${present.table.asOf}`;
  if (!changesTooMuch(present.model, model, vetting.nowMs)) return undefined;
  return `its price would change more than ${LARGEST_LIKELY_CHANGE} times`;
}

function startOf({ constraint }: ConditionalPrice): number | undefined {
  return constraint?.type === 'start_date' ? Date.parse(constraint.start_date) : undefined;
}

/** The prices that apply at some time of today. */
function periodsInForce(model: ListedModel, nowMs: number): ModelPrice[] {
  const history = pricesOverTime(model);
  const start = history.findLastIndex(
    (period) => period.constraint === undefined || (startOf(period) ?? Infinity) <= nowMs,
  );
  return history
    .filter((period, index) => index === start || (index > start && startOf(period) === undefined))
    .map(({ prices }) => prices);
}

/**
 * LiteLLM's table has fewer rates, and mostly today's alone. Where it agrees with the present price, that price keeps
 * its other rates, its times of day and its announced changes.
 */
export function withKnownDetail(model: ListedModel, present: ListedModel | undefined, nowMs: number): ListedModel {
  const [only, ...later] = pricesOverTime(model);
  if (present === undefined || only === undefined || later.length > 0) return model;
  const agrees = (known: ModelPrice): boolean =>
    Object.entries(only.prices).every(
      ([key, price]) => known[key] === undefined || isDeepStrictEqual(known[key], price),
    );
  const mainKeys = ['input_mtok', ...CATALOGUE_UNIT_KEYS].filter((key) => key in only.prices);
  const agreeing = periodsInForce(present, nowMs).find(
    (known) => mainKeys.every((key) => key in known) && agrees(known),
  );
  if (agreeing === undefined) return model;
  const history = pricesOverTime(present);
  const prices = history.map((period) =>
    period.prices === agreeing ? { ...period, prices: { ...only.prices, ...agreeing } } : period,
  );
  // A tier without dates would keep its rates after the standard ones had changed.
  const isSteady = (periods: ConditionalPrice[]): boolean => periods.every((period) => (startOf(period) ?? 0) <= nowMs);
  const known = (present.price_variants ?? []).filter(({ when }) => when.service_tier !== undefined);
  const fresh = isSteady([...history, ...known]) ? (model.price_variants ?? []) : [];
  const others = known.filter(({ when }) => !fresh.some((variant) => variant.when.service_tier === when.service_tier));
  const ofBatches = (present.price_variants ?? []).filter(isBatchVariant);
  return { ...model, prices, price_variants: [...fresh, ...others, ...ofBatches] };
}
