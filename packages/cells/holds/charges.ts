/** Works out what an attempt is charged. */
import type { Charge, MeteredUsage } from '../../contracts/calls.ts';
import type { Demand } from '../../contracts/commands.ts';
import type { Rules } from '../../contracts/rules.ts';
import {
  costMicros,
  feeLines,
  isCutToHold,
  linesOf,
  meterAtHoldRates,
  tokenCostMicros,
  totalMicros,
} from '../../pricing/cost.ts';
import { type Hold, usedOutputOf } from '../state.ts';

/** A call that had no hold is charged whatever it used. */
export function chargeOfUsage(
  meter: MeteredUsage,
  hold: Pick<Hold, 'demand' | 'micros'> | undefined,
  rules: Rules,
): Charge {
  const { usage, rates, estimated, unpriced } = meter;
  const lines = rules.metersUsage ? linesOf(meter) : undefined;
  const cost = lines === undefined ? costMicros(usage, rates) : totalMicros(lines);
  const heldMicros = hold?.micros ?? Infinity;
  if (isCutToHold(meter, hold?.demand)) {
    return { usage, rates, costMicros: Math.min(cost, heldMicros), estimated, lines, unpriced };
  }
  return { usage, rates, costMicros: cost, estimated, overrun: cost > heldMicros || undefined, lines, unpriced };
}

/** For a hold of many lines, whatever its tokens do not account for stands as a fee. */
function demandLeft({ demand, micros, outputTokens }: Hold): Demand {
  if (demand.calls === undefined) return demand;
  const forTokens = tokenCostMicros(demand.inputTokens, demand.inputRate, outputTokens, demand.outputRate);
  return { ...demand, ceiling: undefined, feeMicros: Math.max(0, micros - forTokens) };
}

export function chargeOfWholeHold(hold: Hold, rules: Rules): Charge {
  const demand = demandLeft(hold);
  return {
    ...chargeOfUsage(meterAtHoldRates(demand, hold.outputTokens), { demand, micros: hold.micros }, rules),
    costMicros: hold.micros,
  };
}

/** A stream ends with its gateway, so it costs its last known usage and one lease more. Any other call runs on. */
export function chargeOfExpiry(hold: Hold, rules: Rules): Charge {
  const { demand, leaseTokens, used } = hold;
  if (leaseTokens === undefined) return chargeOfWholeHold(hold, rules);
  const outputTokens = Math.min(hold.outputTokens, usedOutputOf(hold) + leaseTokens);
  const meter =
    used === undefined
      ? meterAtHoldRates(demand, outputTokens)
      : { ...used, usage: { ...used.usage, outputTokens }, extraLines: feeLines(demand.feeMicros), estimated: true };
  return chargeOfUsage(meter, hold, rules);
}
