/** Splits a call's cost among its priced parts. */
import type { Charge } from '../contracts/calls.ts';
import type { Line } from '../contracts/usage.ts';
import { linesOf, totalMicros } from '../pricing/cost.ts';
import type { Call, CallLine } from './reports/call-row.ts';

/**
 * A call is rounded up once, so each line gets what it adds to the rounded sum of the lines before it. Where the call
 * was charged less than its lines, they share the cut. Where it was charged more, the rest is a line named `restMeter`.
 */
function apportion(lines: Line[], costMicros: number, restMeter: string): CallLine[] {
  const wholeMicros = totalMicros(lines);
  let givenMicros = 0;
  const costed = lines.map(({ meter, quantity, rate }, index) => {
    let sumMicros = totalMicros(lines.slice(0, index + 1));
    if (costMicros < wholeMicros) sumMicros = Number((BigInt(sumMicros) * BigInt(costMicros)) / BigInt(wholeMicros));
    const shareMicros = sumMicros - givenMicros;
    givenMicros = sumMicros;
    return { meter, quantity, rate, costMicros: shareMicros };
  });
  const restMicros = costMicros - givenMicros;
  if (restMicros > 0) costed.push({ meter: restMeter, quantity: 1, rate: restMicros, costMicros: restMicros });
  return costed;
}

/** An event of rules 1 has no lines. If it charges a whole hold, its usage and rates leave out the fees that were held. */
export function linesOfCharge(charge: Charge): CallLine[] {
  return apportion(charge.lines ?? linesOf(charge), charge.costMicros, 'heldFees');
}

/** A row that was stored without lines has no counts of searches, audio, images or long cache writes. */
export function linesOfOlderRow(row: Omit<Call, 'lines'>): CallLine[] {
  return apportion(row.rates === null ? [] : linesOf({ usage: row, rates: row.rates }), row.costMicros, 'other');
}
