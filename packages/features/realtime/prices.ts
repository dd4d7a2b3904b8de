/** What a response may cost, and what it did cost. */
import type { MeteredUsage } from '../../contracts/calls.ts';
import type { Demand } from '../../contracts/commands.ts';
import { MAX_TOKENS } from '../../contracts/usage.ts';
import { asUsage, type ResponseUsage, type Tokens, totalOf } from '../../dialects/realtime/usage.ts';
import { boundedUsage } from '../../pipeline/meter/price.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';
import { exactRate } from '../../pricing/tariff.ts';

/** For a model whose profile does not say. */
const DEFAULT_CONTEXT_TOKENS = 128_000;
/** A lower limit would leave less than a second of speech. */
const MIN_FITTED_OUTPUT_TOKENS = 32;
const RATE_STEPS = 1_000_000;

/** The most that a response can read and write. */
export interface Bound {
  input: Tokens;
  /** Input that the gateway cannot see may fill the rest of the context. */
  hasUnseenInput: boolean;
  outputTokens: number;
  speaks: boolean;
}

/** The vendor drops what does not fit the context, so at worst it keeps the dearest tokens. */
export function withinContext({ input, hasUnseenInput }: Bound, { profile }: Target): Tokens {
  const context = profile.contextTokens ?? (hasUnseenInput ? DEFAULT_CONTEXT_TOKENS : MAX_TOKENS);
  const audio = Math.min(Math.ceil(input.audio), context);
  const image = Math.min(input.image, context - audio);
  return { audio, image, text: Math.min(hasUnseenInput ? Infinity : Math.ceil(input.text), context - audio - image) };
}

/** A demand has one input rate, so it gets the mean of the rates of its kinds, rounded up. */
export function responseDemand(bound: Bound, target: Target): Demand {
  const { prices } = target;
  const input = withinContext(bound, target);
  const inputTokens = totalOf(input);
  const text = prices.holdRates(inputTokens, {}).inputRate;
  const { inputRate: audio, outputRate } = prices.holdRates(inputTokens, {
    audioInput: true,
    audioOutput: bound.speaks,
  });
  const image = Math.max(text, prices.chargedRates({ inputTokens, outputTokens: 0 }, undefined).imageInput ?? 0);
  const meanRate = (input.text * text + input.audio * audio + input.image * image) / Math.max(inputTokens, 1);
  return {
    inputTokens,
    outputTokens: bound.outputTokens,
    minOutputTokens: Math.min(bound.outputTokens, MIN_FITTED_OUTPUT_TOKENS),
    choices: 1,
    // A refusal would end the session, so a short budget lowers even a limit that the caller has set.
    callerSetOutput: false,
    canRecount: false,
    inputRate: Math.ceil(meanRate * RATE_STEPS) / RATE_STEPS,
    outputRate,
  };
}

/**
 * A price has no rate for cached pictures. OpenAI gives them the discount that it gives text, so a line adds what they
 * cost beyond cached text.
 */
export function priceResponse(used: ResponseUsage, { prices }: Target, estimated: boolean): MeteredUsage {
  const priced = { ...prices.price(boundedUsage(asUsage(used)), {}, {}), estimated };
  const { input, cacheRead = input, imageInput = input } = priced.rates;
  const rate = input > 0 ? exactRate((imageInput * cacheRead) / input - cacheRead) : 0;
  if (used.cached.image === 0 || rate <= 0) return priced;
  const line = { meter: 'cachedImageSurcharge', quantity: Math.min(used.cached.image, MAX_TOKENS), rate };
  return { ...priced, extraLines: [...(priced.extraLines ?? []), line] };
}
