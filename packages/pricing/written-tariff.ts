import type { Rates } from '../contracts/usage.ts';
import type { WrittenPrice } from './inputs.ts';
import { type Schedule, scaleRates, scaleSchedule, type Tariff, type TokenRate } from './tariff.ts';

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

/** A target's own `price`. It is the whole truth: nothing is added from the catalogue. */
export function writtenTariff({ longContext, tiers = {}, output = 0, input, ...others }: WrittenPrice): Tariff {
  const standard: Schedule = { rates: { input, output, ...others }, longContext: [] };
  if (longContext !== undefined) {
    const { above, ...rates } = longContext;
    standard.longContext.push({ aboveTokens: above, rates: completed(standard.rates, rates) });
  }
  return {
    standard,
    tiers: new Map(Object.entries(tiers).map(([name, tier]) => [name, tierSchedule(standard, tier)])),
    unlistedTierFactor: 1,
  };
}
