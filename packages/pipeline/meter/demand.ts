import type { Demand } from '../../contracts/commands.ts';
import { MAX_TOKENS } from '../../contracts/usage.ts';
import type { CallerRequest, Exchange } from '../../dialects/wire.ts';
import type { PriceFactors } from '../../pricing/price-sheet.ts';
import type { Caller } from '../callers/caller.ts';
import type { Target } from '../resolve/routes.ts';

/** This applies to a call that sets no output limit, at a model whose maximum is not known. */
const DEFAULT_OUTPUT_TOKENS = 4_096;

/** The gateway does not choose an output limit below this: a few tokens are no answer. */
const MIN_FITTED_OUTPUT_TOKENS = 16;

export interface DemandInput {
  request: CallerRequest;
  caller: Caller;
  target: Target;
  exchange: Exchange;
  /** A close count of the input, which replaces the cheap bound. */
  countedTokens?: number;
}

/** The output limit that the target gets unless a budget lowers it. */
export function wantedOutput(request: CallerRequest, caller: Caller, target: Target): number {
  return Math.min(
    request.outputLimit ?? target.maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS,
    target.maxOutputTokens ?? Infinity,
    caller.keySettings.maxOutputTokens ?? Infinity,
    Math.floor(MAX_TOKENS / request.choices),
  );
}

/** A target that is not sent the caller's service tier does not charge by it. */
export function priceFactorsAt({ priceFactors }: CallerRequest, exchange: Exchange): PriceFactors {
  return exchange.adjustments?.includes('service_tier') ? { ...priceFactors, serviceTier: undefined } : priceFactors;
}

/** The demand of a call that is billed by its tokens. */
export function tokenDemand({ request, caller, target, exchange, countedTokens }: DemandInput): Demand {
  const inputTokens = Math.min(countedTokens ?? Infinity, exchange.inputTokenBound, MAX_TOKENS);
  const outputTokens = wantedOutput(request, caller, target);
  const { inputRate, outputRate, feeMicros } = target.prices.holdRates(inputTokens, priceFactorsAt(request, exchange));
  return {
    inputTokens,
    outputTokens,
    minOutputTokens: Math.min(outputTokens, Math.max(exchange.minOutputTokens, MIN_FITTED_OUTPUT_TOKENS)),
    choices: request.choices,
    callerSetOutput: request.outputLimit !== undefined,
    canRecount: countedTokens === undefined && target.tokenizer !== 'none',
    inputRate,
    outputRate,
    feeMicros,
  };
}
