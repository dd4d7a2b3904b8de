import type { Rates } from '../contracts/usage.ts';
import type { WrittenPrice } from './inputs.ts';
import {
  exactRate,
  type Schedule,
  scaleRates,
  scaleSchedule,
  type Tariff,
  type Terms,
  type TokenRate,
} from './tariff.ts';
import { unitRatesOf } from './unit-rates.ts';

/** How far `changed` moves a rate of `base`. A rate that either leaves out moves with its input or output. */
function factorBetween(base: Rates, changed: Rates, name: TokenRate): number {
  const parent = name === 'output' || name.endsWith('Output') ? 'output' : 'input';
  const known = base[name] && changed[name] !== undefined ? name : parent;
  return base[known] ? (changed[known] ?? 0) / base[known] : 1;
}

function completed(base: Rates, written: Rates): Rates {
  return { ...scaleRates(base, (name) => factorBetween(base, written, name)), ...written };
}

function tierSchedule(standard: Schedule, tier: number | Rates): Schedule {
  if (typeof tier === 'number') return scaleSchedule(standard, tier);
  const rates = completed(standard.rates, tier);
  const longContext = standard.longContext.map((band) => ({
    ...band,
    rates: scaleRates(rates, (name) => factorBetween(standard.rates, band.rates, name)),
  }));
  return { rates, longContext };
}

const SEARCHES_IN_A_RATE = 1_000;

/** A target's own `price`. `terms` are the few that hold whoever wrote the price. */
export function writtenTariff(price: WrittenPrice, terms: Terms): Tariff {
  const { longContext, tiers = {}, regions, fees, cacheWrite12h, ...written } = price;
  const { perImage, perSearch, perMinute: _minute, perMillionCharacters: _characters, ...tokenRates } = written;
  const { input = 0, output = price.imageOutput ?? price.audioOutput ?? 0, ...others } = tokenRates;
  const standard: Schedule = { rates: { input, output, ...others }, longContext: [] };
  if (perSearch !== undefined) standard.rates.webSearch = exactRate(perSearch * SEARCHES_IN_A_RATE);
  if (longContext !== undefined) {
    const { above, ...rates } = longContext;
    standard.longContext.push({ aboveTokens: above, rates: completed(standard.rates, rates) });
  }
  const toolPrices = { fees, imageInput: price.imageInput, imageOutput: price.imageOutput, perImage };
  return {
    standard,
    tiers: new Map(Object.entries(tiers).map(([name, tier]) => [name, tierSchedule(standard, tier)])),
    batchFactor: typeof tiers.batch === 'number' ? tiers.batch : undefined,
    unlistedTierFactor: 1,
    terms: { ...terms, ...toolPrices, regionFactors: regions, cacheWrite12h, mayLackTokenRates: input + output > 0 },
    statedRates: { input: price.input !== undefined, output: price.output !== undefined },
    unitRates: unitRatesOf(price),
  };
}
