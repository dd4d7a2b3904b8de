import type { MeteredUsage } from '../contracts/calls.ts';
import type { Rates, Usage } from '../contracts/usage.ts';
import type { Task } from '../profiles/fields/tasks.ts';
import type { Measure } from './measure.ts';
import type { Quantities, UnitRates, Units } from './quantities.ts';

/** Anthropic's advisor tool, with which the target's model consults another. */
export interface Advisor {
  model: string;
  maxUses?: number;
  maxOutputTokens?: number;
  cacheWrite?: '5m' | '1h';
}

/** What a request asks for that can raise its rates or bring a fee. */
export interface PriceFactors {
  /** A vendor's batch API runs it. Its price is then the batch price, whatever tier it or its answer names. */
  processing?: 'batch';
  serviceTier?: string;
  /** Where it asks to be processed, if that is not anywhere. */
  region?: string;
  /** The longest-lived prompt-cache write that it marks in Anthropic's way. */
  cacheWrite?: '5m' | '1h';
  cacheWrite12h?: boolean;
  audioInput?: boolean;
  audioOutput?: boolean;
  imageOutput?: boolean;
  /** How many provider-run searches to hold money for. */
  webSearches?: number;
  fileSearches?: number;
  /** It switches on a search that the answer may not count, as Chat's `web_search_options` does. */
  alwaysSearches?: boolean;
  /** It offers OpenAI's `web_search_preview`, which is dearer on some models. */
  previewSearch?: boolean;
  imageTool?: { model: string | undefined; images: number };
  /** The fee of a container that it has the provider make. */
  newContainerFee?: string;
  /** The containers that it names, which therefore exist already. */
  containerIds?: Set<string>;
  /** It offers a tool that makes Anthropic's code execution free. */
  freeCodeExecution?: boolean;
  /** How many units of each other fee to hold money for. */
  fees?: Map<string, number>;
  advisor?: Advisor;
}

/** What the image generation tool used, which is outside the call's own usage. */
export interface ImageToolUsage {
  model?: string;
  images: number;
  textInputTokens: number;
  imageInputTokens: number;
  outputTokens: number;
}

/** What an answer reports of its bill that `Usage` has no field for. */
export interface BillingFacts {
  serviceTier?: string;
  /** Where it was processed, which may be `ANY_REGION`. */
  region?: string;
  /** These are among `cacheWriteTokens`. */
  cacheWrite12hTokens?: number;
  imageTool?: ImageToolUsage;
  /** The containers in which it ran code. */
  containerIds?: string[];
  /** The units of each other fee, and of each counter that the gateway does not know. */
  fees?: Map<string, number>;
  /** The units that the answer reports, or that the request fixes exactly. */
  units?: Units;
  /** The part of the usage that was an advisor's. */
  advisorUsage?: Usage;
}

export const ANY_REGION = 'global';

/** Starts the fee's name for a hosted tool that the gateway does not know, whose uses it therefore cannot count. */
export const UNKNOWN_TOOL = 'tool:';

export interface HoldRates {
  inputRate: number;
  outputRate: number;
  feeMicros?: number;
}

export type PricedUsage = Omit<MeteredUsage, 'estimated'>;

/** Something billable that has no price. */
export interface Unpriced {
  name: string;
  /** The key of a written `price` that would give it one. */
  priceKey: string;
}

/** A call with no output limit. */
export interface TaskCall {
  task: Task;
  factors: PriceFactors;
}

/** What such a call used: what is certain, and what stands in for the rest. */
export interface TaskUse {
  usage: Usage | undefined;
  units: Units;
  likely: Quantities;
}

/** Everything that one target charges. */
export interface PriceSheet {
  /** The highest rates and fees that a request of up to this many input tokens can reach. */
  holdRates(inputTokens: number, factors: PriceFactors): HoldRates;
  /** The rates of plain usage, at the tier that answered. */
  chargedRates(usage: Usage, serviceTier: string | undefined): Rates;
  /** Prices an answered call, with its surcharges and tools. */
  price(usage: Usage, factors: PriceFactors, facts: BillingFacts): PricedUsage;
  /** What the request can be billed for that this sheet has no price for. */
  lacks(factors: PriceFactors): Unpriced[];
  unitRates(): UnitRates;
  /** Undefined if the sheet cannot price the task. Ask it before `priceCeiling` or `priceTask`. */
  measureOf(task: Task): Measure | undefined;
  /** What a written price must add to price the task. */
  keysToAdd(task: Task): string;
  /** The most that a call within the ceiling can be charged. */
  priceCeiling(call: TaskCall, ceiling: Quantities): PricedUsage;
  priceTask(call: TaskCall, use: TaskUse): MeteredUsage;
}
