import type { Rates } from '../contracts/usage.ts';
import { costMicros } from './cost.ts';
import type { PriceFactors, PriceSheet } from './price-sheet.ts';

/** The rates of a whole call whose input is above a number of tokens. */
export interface Band {
  aboveTokens: number;
  rates: Rates;
}

/** One service tier's rates. `longContext` is in rising order. */
export interface Schedule {
  rates: Rates;
  longContext: Band[];
}

/** What a target charges at one moment. */
export interface Tariff {
  standard: Schedule;
  tiers: Map<string, Schedule>;
  /** Assumed of a tier that is not listed, as a multiple of the standard rates, unless a listed tier is dearer. */
  unlistedTierFactor: number;
}

export const TOKEN_RATES = [
  'input',
  'output',
  'cacheRead',
  'cacheWrite',
  'cacheWrite1h',
  'audioInput',
  'audioCacheRead',
  'audioOutput',
  'imageOutput',
] as const;
export type TokenRate = (typeof TOKEN_RATES)[number];

/** The vendors' names for the ordinary tier, and for discounts: where no discount is listed, none is given. */
const STANDARD_OR_CHEAPER = new Set([
  '',
  'auto',
  'default',
  'standard',
  'standard_only',
  'on_demand',
  'unspecified',
  'flex',
  'batch',
]);

const MAX_RATE = 1_000_000;

/** Drops floating-point noise, so that a derived rate is as exact as a written one. */
export function exactRate(rate: number): number {
  return Math.min(Number(rate.toFixed(9)), MAX_RATE);
}

/** Multiplies each token rate by its own factor. Fees stay as they are. */
export function scaleRates(rates: Rates, factorOf: (name: TokenRate) => number): Rates {
  const scaled = { ...rates };
  for (const name of TOKEN_RATES) {
    const rate = rates[name];
    if (rate !== undefined) scaled[name] = exactRate(rate * factorOf(name));
  }
  return scaled;
}

export function scaleSchedule({ rates, longContext }: Schedule, factor: number): Schedule {
  return {
    rates: scaleRates(rates, () => factor),
    longContext: longContext.map((band) => ({ ...band, rates: scaleRates(band.rates, () => factor) })),
  };
}

function unlistedTierSchedule({ standard, tiers, unlistedTierFactor }: Tariff): Schedule {
  const dearness = ({ rates }: Schedule): number => rates.input + rates.output;
  return [...tiers.values()].reduce(
    (dearest, tier) => (dearness(tier) > dearness(dearest) ? tier : dearest),
    scaleSchedule(standard, unlistedTierFactor),
  );
}

function highestInputRate(rates: Rates, factors: PriceFactors, writesCacheUnasked: boolean): number {
  let highest = Math.max(rates.input, rates.cacheRead ?? 0);
  if (writesCacheUnasked || factors.cacheWrite !== undefined) highest = Math.max(highest, rates.cacheWrite ?? 0);
  if (factors.cacheWrite === '1h') highest = Math.max(highest, rates.cacheWrite1h ?? 0);
  if (factors.audioInput) highest = Math.max(highest, rates.audioInput ?? 0, rates.audioCacheRead ?? 0);
  return highest;
}

function highestOutputRate(rates: Rates, factors: PriceFactors): number {
  // A model with a price for images draws them without being asked to.
  return Math.max(rates.output, rates.imageOutput ?? 0, factors.audioOutput ? (rates.audioOutput ?? 0) : 0);
}

export function sheetOf(tariff: Tariff, writesCacheUnasked: boolean): PriceSheet {
  const unlisted = unlistedTierSchedule(tariff);
  const scheduleAt = (serviceTier: string | undefined): Schedule => {
    if (serviceTier === undefined) return tariff.standard;
    const name = serviceTier.toLowerCase();
    return tariff.tiers.get(name) ?? (STANDARD_OR_CHEAPER.has(name) ? tariff.standard : unlisted);
  };
  return {
    holdRates(inputTokens, factors) {
      const { rates, longContext } = scheduleAt(factors.serviceTier);
      let inputRate = highestInputRate(rates, factors, writesCacheUnasked);
      let outputRate = highestOutputRate(rates, factors);
      for (const band of longContext) {
        if (inputTokens <= band.aboveTokens) break;
        inputRate = Math.max(inputRate, highestInputRate(band.rates, factors, writesCacheUnasked));
        outputRate = Math.max(outputRate, highestOutputRate(band.rates, factors));
      }
      const { webSearches, fileSearches } = factors;
      if (!webSearches && !fileSearches) return { inputRate, outputRate };
      const feeMicros = costMicros({ inputTokens: 0, outputTokens: 0, webSearches, fileSearches }, rates);
      return { inputRate, outputRate, ...(feeMicros > 0 && { feeMicros }) };
    },
    chargedRates(usage, serviceTier) {
      const { rates, longContext } = scheduleAt(serviceTier);
      return longContext.findLast((band) => usage.inputTokens > band.aboveTokens)?.rates ?? rates;
    },
  };
}
