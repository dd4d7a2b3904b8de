import type { Demand } from '../../contracts/commands.ts';
import { MAX_TOKENS } from '../../contracts/usage.ts';
import type { Exchange } from '../../dialects/wire.ts';
import type { PriceFactors } from '../../pricing/price-sheet.ts';
import type { ModelCall } from '../call.ts';
import type { Target } from '../resolve/routes.ts';

/** For a call that sets no output limit, at a model whose maximum is not known. */
const DEFAULT_OUTPUT_TOKENS = 4_096;

/** The gateway does not choose an output limit below this: a few tokens are no answer. */
const MIN_FITTED_OUTPUT_TOKENS = 16;

export function wantedOutput({ request, incoming }: ModelCall, target: Target): number {
  if (request.dialect === 'embeddings') return 0;
  const keyMost = incoming.caller.keySettings.maxOutputTokens;
  const wanted = request.outputLimit ?? target.maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS;
  return Math.min(
    wanted,
    target.maxOutputTokens ?? Infinity,
    keyMost ?? Infinity,
    Math.floor(MAX_TOKENS / request.choices),
  );
}

/** A target that is not sent the caller's service tier does not charge by it. */
export function priceFactorsAt({ request: { priceFactors } }: ModelCall, exchange: Exchange): PriceFactors {
  return exchange.adjustments?.includes('service_tier') ? { ...priceFactors, serviceTier: undefined } : priceFactors;
}

/** The most that the call can use at this target. `counted` replaces the cheap bound on its input. */
export function demandOf(call: ModelCall, target: Target, exchange: Exchange, counted?: number): Demand {
  const { request } = call;
  const inputTokens = Math.min(counted ?? Infinity, exchange.inputTokenBound, MAX_TOKENS);
  const outputTokens = wantedOutput(call, target);
  const { inputRate, outputRate, feeMicros } = target.prices.holdRates(inputTokens, priceFactorsAt(call, exchange));
  return {
    inputTokens,
    outputTokens,
    minOutputTokens: Math.min(outputTokens, Math.max(exchange.minOutputTokens, MIN_FITTED_OUTPUT_TOKENS)),
    choices: request.choices,
    callerSetOutput: request.outputLimit !== undefined,
    canRecount: counted === undefined && target.tokenizer !== 'none',
    inputRate,
    outputRate,
    feeMicros,
  };
}
