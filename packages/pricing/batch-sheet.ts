/** Adds the price of a vendor's batch API to a sheet. */
import type { PriceFactors, PriceSheet, TaskCall } from './price-sheet.ts';
import { UNITS, type UnitRates } from './quantities.ts';
import { TariffSheet } from './sheet.ts';
import { scaleSchedule, type Tariff } from './tariff.ts';

/** OpenAI and Anthropic take half off a model's own work, and nothing off the fees of tools. */
const BATCH_FACTOR = 0.5;

function scaledUnits(rates: UnitRates, factor: number): UnitRates {
  return Object.fromEntries(UNITS.flatMap((unit) => (rates[unit] === undefined ? [] : [[unit, rates[unit] * factor]])));
}

/** The catalogue's batch rates, else those that a written price has under `tiers.batch`, else half. */
function batchTariff(tariff: Tariff): Tariff {
  const { batch, tiers, standard, terms, unitRates, batchFactor = BATCH_FACTOR } = tariff;
  const batchStandard = batch?.standard ?? tiers.get('batch') ?? scaleSchedule(standard, batchFactor);
  const cacheWrite12h = terms.cacheWrite12h && terms.cacheWrite12h * batchFactor;
  return {
    ...tariff,
    standard: batchStandard,
    terms: { ...terms, cacheWrite12h },
    unitRates: { ...scaledUnits(unitRates, batchFactor), ...batch?.unitRates },
  };
}

/** A batch has one price, whichever tier its lines ask for or its answers name. */
function withoutTier<Fields extends { serviceTier?: string }>(fields: Fields): Fields {
  return fields.serviceTier === undefined ? fields : { ...fields, serviceTier: undefined };
}

function taskWithoutTier({ task, factors }: TaskCall): TaskCall {
  return { task, factors: withoutTier(factors) };
}

/** A sheet that answers from the batch tariff where `processing` asks for it. */
export function sheetOf(tariff: Tariff, writesCacheUnasked: boolean): PriceSheet {
  const ordinary = new TariffSheet(tariff, writesCacheUnasked);
  let made: TariffSheet | undefined;
  const batchSheet = ({ processing }: PriceFactors): TariffSheet | undefined => {
    if (processing === undefined) return undefined;
    made ??= new TariffSheet(batchTariff(tariff), writesCacheUnasked);
    return made;
  };
  return {
    holdRates: (inputTokens, factors) =>
      batchSheet(factors)?.holdRates(inputTokens, withoutTier(factors)) ?? ordinary.holdRates(inputTokens, factors),
    price: (usage, factors, facts) =>
      batchSheet(factors)?.price(usage, withoutTier(factors), withoutTier(facts)) ??
      ordinary.price(usage, factors, facts),
    priceCeiling: (call, ceiling) =>
      batchSheet(call.factors)?.priceCeiling(taskWithoutTier(call), ceiling) ?? ordinary.priceCeiling(call, ceiling),
    priceTask: (call, use) =>
      batchSheet(call.factors)?.priceTask(taskWithoutTier(call), use) ?? ordinary.priceTask(call, use),
    chargedRates: (usage, serviceTier) => ordinary.chargedRates(usage, serviceTier),
    lacks: (factors) => ordinary.lacks(factors),
    unitRates: () => ordinary.unitRates(),
    measureOf: (task) => ordinary.measureOf(task),
    keysToAdd: (task) => ordinary.keysToAdd(task),
  };
}
