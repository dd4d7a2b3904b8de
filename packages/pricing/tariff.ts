import type { Rates } from '../contracts/usage.ts';
import type { ModelProfile } from '../profiles/schema.ts';
import type { UnitRates } from './quantities.ts';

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

/** The rates of the model behind the image generation tool. */
export interface ImageModelRates {
  textInput: number;
  imageInput: number | undefined;
  output: number;
  /** Nothing says which model it was, so these rates are a guess. */
  isAssumed: boolean;
}

/** What a target charges beside its schedules. A factor multiplies the token rates. */
export interface Terms {
  /** These apply to the tiers that have no schedule. */
  tierFactors?: Record<string, number>;
  regionFactors?: Record<string, number>;
  /** The standard rate of a 12-hour cache write, or else its multiple of the input rate. */
  cacheWrite12h?: number;
  cacheWrite12hFactor?: number;
  /** Dollars per thousand searches, where the schedule has none. */
  webSearch?: number;
  fileSearch?: number;
  /** The same for OpenAI's preview of web search, whatever the schedule has. */
  previewSearch?: number;
  searchBilling?: ModelProfile['searchBilling'];
  /** Written rates for the image generation tool, which come before those of its model. */
  imageInput?: number;
  imageOutput?: number;
  perImage?: number;
  imageModelRates?(model: string | undefined): ImageModelRates | undefined;
  /** Dollars for each unit. */
  fees?: Record<string, number>;
  /** The shortest recording that the vendor bills for. */
  minSeconds?: number;
  /** An absent token rate may have been forgotten, whereas the catalogue leaves out those that equal their parent. */
  mayLackTokenRates?: boolean;
}

/** What a target charges at one moment. */
export interface Tariff {
  standard: Schedule;
  tiers: Map<string, Schedule>;
  /** What the vendor's batch API charges, where that is known. */
  batch?: Pick<Tariff, 'standard' | 'unitRates'>;
  /** A written `tiers.batch` that is a number. It applies to the rates that no schedule has, too. */
  batchFactor?: number;
  /** Assumed of a tier that is not listed, as a multiple of the standard rates, unless a listed tier is dearer. */
  unlistedTierFactor: number;
  terms: Terms;
  /** Whether the price gives these token rates. One that it leaves out is 0 in the schedules, and must not be charged. */
  statedRates: { input: boolean; output: boolean };
  unitRates: UnitRates;
}

export const TOKEN_RATES = [
  'input',
  'output',
  'cacheRead',
  'cacheWrite',
  'cacheWrite1h',
  'audioInput',
  'audioCacheRead',
  'imageInput',
  'audioOutput',
  'imageOutput',
] as const;
export type TokenRate = (typeof TOKEN_RATES)[number];

/** The vendors' names for the ordinary tier, and for discounts: where no discount is listed, none is given. */
const STANDARD_OR_CHEAPER = [
  '',
  'auto',
  'default',
  'standard',
  'standard_only',
  'on_demand',
  'unspecified',
  'flex',
  'batch',
];

/** No vendor asks less for a million tokens, and none asks this much for one. */
export const LOWEST_LIKELY_RATE = 0.001;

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

/** The schedule of each tier that has a price, and the one that is assumed of any other. */
export function tierSchedules(tariff: Tariff): { listed: Map<string, Schedule>; unlisted: Schedule } {
  const { standard, tiers, terms } = tariff;
  const listed = new Map(STANDARD_OR_CHEAPER.map((name) => [name, standard]));
  for (const [name, factor] of Object.entries(terms.tierFactors ?? {}))
    listed.set(name, scaleSchedule(standard, factor));
  return { listed: new Map([...listed, ...tiers]), unlisted: unlistedTierSchedule(tariff) };
}
