/** Prices Anthropic's advisor tool, whose tokens are billed at the rates of the model that it names. */
import { cleanLabel } from '../base/text.ts';
import type { Usage } from '../contracts/usage.ts';
import { profileOf } from '../profiles/index.ts';
import { linesOf, tokenCostMicros } from './cost.ts';
import type { Advisor, BillingFacts, HoldRates, PricedUsage, PriceFactors, PriceSheet } from './price-sheet.ts';
import { exactRate } from './tariff.ts';

const USES_WITHOUT_A_LIMIT = 5;
const UNKNOWN_MODEL_OUTPUT_TOKENS = 128_000;

/** A call that offers an advisor. */
export interface AdvisedCall {
  factors: PriceFactors;
  advisor: Advisor;
  prices: PriceSheet;
  /** Undefined where the advisor's model has no price. Its tokens then cost what the target's do. */
  advisorPrices: PriceSheet | undefined;
}

/** Each consultation has the advisor read the whole conversation and answer, and the target read it all again. */
export function advisedHoldRates(
  call: AdvisedCall,
  inputTokens: number,
  outputTokens: number,
  mostAdviceTokens = Infinity,
): HoldRates {
  const { factors, advisor, prices, advisorPrices = prices } = call;
  // An answer of the model's greatest length costs as much as dozens of usual ones.
  const uses = advisor.maxUses ?? (advisor.maxOutputTokens === undefined ? 1 : USES_WITHOUT_A_LIMIT);
  const longest = profileOf(
    { api: 'anthropic' },
    { model: cleanLabel(advisor.model), maxOutputTokens: advisor.maxOutputTokens },
  ).maxOutputTokens;
  const adviceTokens = Math.min(longest ?? UNKNOWN_MODEL_OUTPUT_TOKENS, mostAdviceTokens);
  const readTokens = inputTokens + outputTokens;
  const own = prices.holdRates(inputTokens * (uses + 1), factors);
  const advised = advisorPrices.holdRates(readTokens * uses, {
    processing: factors.processing,
    region: factors.region,
    cacheWrite: advisor.cacheWrite,
  });
  const eachUseMicros =
    tokenCostMicros(readTokens, advised.inputRate, adviceTokens, advised.outputRate) +
    tokenCostMicros(inputTokens, own.inputRate, 0, 0);
  return { ...own, feeMicros: Math.min((own.feeMicros ?? 0) + uses * eachUseMicros, Number.MAX_SAFE_INTEGER) };
}

function without(usage: Usage, part: Usage): Usage {
  const rest = { ...usage };
  for (const name of Object.keys(part) as (keyof Usage)[]) {
    rest[name] = Math.max(0, (usage[name] ?? 0) - (part[name] ?? 0));
  }
  return rest;
}

/**
 * The advisor's tokens stay in the call's usage, so that token limits and reports count them, and a line adds what
 * each kind costs beyond the target's rate. A line cannot be negative, so a cheaper advisor's tokens become lines whole.
 */
export function priceAdvised(call: AdvisedCall, usage: Usage, facts: BillingFacts): PricedUsage {
  const { factors, advisor, prices, advisorPrices } = call;
  const { advisorUsage, region } = facts;
  if (advisorUsage === undefined) return prices.price(usage, factors, facts);
  const own = prices.price(without(usage, advisorUsage), factors, facts);
  const advised = advisorPrices?.price(
    advisorUsage,
    { processing: factors.processing, region: factors.region },
    { region },
  );
  const lacksPrice = advised === undefined || advised.unpriced !== undefined;
  const unpriced = lacksPrice ? [...(own.unpriced ?? []), advisorName(advisor)] : own.unpriced;
  if (advised === undefined) return { ...own, usage, unpriced };
  const atOwnRates = linesOf({ usage: advisorUsage, rates: own.rates });
  const whole = linesOf(advised).map((line) => ({ ...line, meter: `advisor:${line.meter}` }));
  const surcharges = linesOf(advised).map(({ meter, quantity, rate }, index) => {
    return { meter: `advisorSurcharge:${meter}`, quantity, rate: exactRate(rate - (atOwnRates[index]?.rate ?? 0)) };
  });
  const isCheaper = surcharges.some(({ rate }) => rate < 0);
  const extraLines = [...(own.extraLines ?? []), ...(isCheaper ? whole : surcharges.filter(({ rate }) => rate > 0))];
  return { usage: isCheaper ? own.usage : usage, rates: own.rates, extraLines, unpriced };
}

export function advisorName({ model }: Advisor): string {
  return cleanLabel(`advisor:${model}`);
}
