import type { Demand } from '../../contracts/commands.ts';
import { MAX_TOKENS } from '../../contracts/usage.ts';
import type { CallerRequest, Exchange } from '../../dialects/wire.ts';
import { linesOf, totalMicros } from '../../pricing/cost.ts';
import type { PricedUsage } from '../../pricing/price-sheet.ts';
import type { Task } from '../../profiles/fields/tasks.ts';
import type { Caller } from '../callers/caller.ts';
import type { Target } from '../resolve/routes.ts';
import { holdRatesOf } from './price.ts';
import { sliceAt } from './stream-guard.ts';

/** This applies to a call that sets no output limit, at a model whose maximum is not known. */
const DEFAULT_OUTPUT_TOKENS = 4_096;

/** The gateway does not choose an output limit below this: a few tokens are no answer. */
const MIN_FITTED_OUTPUT_TOKENS = 16;

export interface DemandInput {
  request: CallerRequest;
  caller: Caller;
  target: Target;
  exchange: Exchange;
  /** Default: chat. */
  task?: Task;
  /** A close count of the input, which replaces the cheap bound. */
  countedTokens?: number;
  /** Input that the provider keeps, and that the request does not show. */
  storedTokens?: number;
}

/** The output limit that the target gets unless a budget lowers it. `leastTokens` never overrides an operator's maximum. */
export function wantedOutput(request: CallerRequest, caller: Caller, target: Target, leastTokens = 0): number {
  return Math.min(
    Math.max(request.outputLimit ?? target.maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS, leastTokens),
    target.maxOutputTokens ?? Infinity,
    caller.keySettings.maxOutputTokens ?? Infinity,
    Math.floor(MAX_TOKENS / request.choices),
  );
}

/**
 * No output limit can be sent, so nothing of this demand is output, which a cell could shorten, slice or take as typical.
 * Its tokens are all input and its price is one fee, which every version of the rules holds whole.
 */
export function ceilingDemand(ceiling: PricedUsage): Demand {
  return {
    inputTokens: Math.min(ceiling.usage.inputTokens + ceiling.usage.outputTokens, MAX_TOKENS),
    outputTokens: 0,
    minOutputTokens: 0,
    choices: 1,
    callerSetOutput: true,
    canRecount: false,
    inputRate: 0,
    outputRate: 0,
    feeMicros: totalMicros(linesOf(ceiling)),
    ceiling: { ...ceiling, estimated: true },
  };
}

/** The demand of a call: the price of its exchange's ceiling, or else of its input and its output limit. */
export function callDemand(input: DemandInput): Demand {
  const { request, caller, target, exchange, task = 'chat', countedTokens, storedTokens = 0 } = input;
  if (exchange.ceiling !== undefined) {
    return ceilingDemand(target.prices.priceCeiling({ task, factors: request.priceFactors }, exchange.ceiling));
  }
  const inputTokens = Math.min(countedTokens ?? Infinity, exchange.inputTokenBound + storedTokens, MAX_TOKENS);
  const outputTokens = wantedOutput(request, caller, target, exchange.minOutputTokens);
  const { inputRate, outputRate, feeMicros } = holdRatesOf(input, inputTokens, outputTokens);
  const demand: Demand = {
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
  // Closing a background call's stream does not stop it, so its hold cannot follow what the stream has shown.
  if (!request.stream || request.isBackground) return demand;
  demand.tokensPerSecond = target.pace.tokensPerSecond;
  if (caller.tenantSettings.isRolling) demand.slice = sliceAt(demand.tokensPerSecond);
  return demand;
}
