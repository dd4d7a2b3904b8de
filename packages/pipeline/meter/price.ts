/** Asks a target's price sheet what a request may cost, and what an answer did cost. */
import type { MeteredUsage } from '../../contracts/calls.ts';
import type { Usage } from '../../contracts/usage.ts';
import type { AnswerFacts, CallerRequest, Exchange } from '../../dialects/wire.ts';
import type { HoldRates, PriceFactors } from '../../pricing/price-sheet.ts';
import type { Target } from '../resolve/routes.ts';

/** One request, at one target. */
export interface PricedCall {
  request: CallerRequest;
  target: Target;
  exchange: Exchange;
}

/** A target that is not sent the caller's service tier does not charge by it. */
function priceFactorsAt({ request: { priceFactors }, exchange }: PricedCall): PriceFactors {
  return exchange.adjustments?.includes('service_tier') ? { ...priceFactors, serviceTier: undefined } : priceFactors;
}

/** The highest rates and fees that the call can reach within these bounds. */
export function holdRatesOf(call: PricedCall, inputTokens: number, _outputTokens: number): HoldRates {
  return call.target.prices.holdRates(inputTokens, priceFactorsAt(call));
}

/** Prices usage that is within bounds. `facts` are what the answer has said of itself. */
export function priceUsage(
  call: PricedCall,
  usage: Usage,
  facts: AnswerFacts | undefined,
): Omit<MeteredUsage, 'estimated'> {
  const tier = facts?.serviceTier ?? priceFactorsAt(call).serviceTier;
  return { usage, rates: call.target.prices.chargedRates(usage, tier) };
}
