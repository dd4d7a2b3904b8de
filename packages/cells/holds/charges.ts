/** Works out what an attempt is charged. */
import type { Charge, MeteredUsage } from '../../contracts/calls.ts';
import type { Rules } from '../../contracts/rules.ts';
import { costMicros, feeLines, linesOf, totalMicros } from '../../pricing/cost.ts';
import type { Hold } from '../state.ts';

export function chargeOfUsage(meter: MeteredUsage, heldMicros: number, rules: Rules): Charge {
  const { usage, rates, estimated, unpriced } = meter;
  const lines = rules.metersUsage ? linesOf(meter) : undefined;
  const cost = lines === undefined ? costMicros(usage, rates) : totalMicros(lines);
  if (estimated) return { usage, rates, costMicros: Math.min(cost, heldMicros), estimated, lines, unpriced };
  return { usage, rates, costMicros: cost, estimated, overrun: cost > heldMicros || undefined, lines, unpriced };
}

export function chargeOfWholeHold({ demand, outputTokens, micros }: Hold, rules: Rules): Charge {
  const usage = { inputTokens: demand.inputTokens, outputTokens };
  const rates = { input: demand.inputRate, output: demand.outputRate };
  const lines = rules.metersUsage ? linesOf({ usage, rates, extraLines: feeLines(demand.feeMicros) }) : undefined;
  return { usage, rates, costMicros: micros, estimated: true, lines };
}
