import type { Rates, Usage } from '../contracts/usage.ts';

/** What a request asks for that can raise its rates. */
export interface PriceFactors {
  serviceTier?: string;
  /** The longest-lived prompt-cache write that it marks. */
  cacheWrite?: '5m' | '1h';
  audioInput?: boolean;
  audioOutput?: boolean;
  imageOutput?: boolean;
  /** How many provider-run searches to hold money for. */
  webSearches?: number;
  fileSearches?: number;
}

export interface HoldRates {
  inputRate: number;
  outputRate: number;
  feeMicros?: number;
}

/** Everything that one target charges. */
export interface PriceSheet {
  /** The highest rates that a request of up to this many input tokens can reach. */
  holdRates(inputTokens: number, factors: PriceFactors): HoldRates;
  /** The rates of an answered call, at the tier that answered. */
  chargedRates(usage: Usage, serviceTier: string | undefined): Rates;
}
