/** Makes the event that ends a hold, with its ledger row. */
import type { Charge, EndedCall, Ending } from '../../contracts/calls.ts';
import type { Event } from '../../contracts/events.ts';
import type { Cell, Hold } from '../state.ts';

interface HoldResult {
  ending: Ending;
  charge?: Charge;
  limitId?: string;
  wouldRefuse?: string;
}

export function endedCall(id: string, hold: Hold, result: HoldResult): EndedCall {
  const observed = hold.wouldRefuse ?? result.wouldRefuse;
  const { ending, charge, limitId = observed } = result;
  const wouldRefuse = observed === undefined ? undefined : true;
  return { id, at: hold.at, labels: hold.labels, ending, charge, limitId, wouldRefuse };
}

/** Lines have rows of their own, so their hold needs one only to charge for those that are left, or to say why they never ran. */
function needsRow({ demand }: Hold, { ending, charge }: HoldResult): boolean {
  return demand.calls === undefined || (demand.calls > 0 && (charge !== undefined || ending.status !== 'ok'));
}

export function endingOf(id: string, hold: Hold, result: HoldResult): Event {
  if (!needsRow(hold, result)) return { type: 'Freed', hold: id, at: hold.at };
  return { type: result.charge === undefined ? 'Released' : 'Settled', call: endedCall(id, hold, result) };
}

/** Ends a hold, or corrects the charge of one that expired. Undefined if the cell knows no such hold. */
export function endHold(cell: Cell, id: string, resultOf: (hold: Hold) => HoldResult): Event | undefined {
  const hold = cell.holds.get(id);
  if (hold !== undefined) return endingOf(id, hold, resultOf(hold));
  const expired = cell.expired.get(id);
  return (
    expired && { type: 'Corrected', before: expired.call, call: endedCall(id, expired.hold, resultOf(expired.hold)) }
  );
}
