/** Decides the commands that extend or end a hold, and the calls that never had one. */
import type { CommandOf } from '../../contracts/commands.ts';
import type { Event } from '../../contracts/events.ts';
import type { Rules } from '../../contracts/rules.ts';
import { checkCaller } from '../access.ts';
import { MAX_EXPIRIES_PER_COMMAND, MAX_EXPIRY_BYTES, takeWithin } from '../bounds.ts';
import { countersOfSpend, countersWithinRoom } from '../budgets/matching.ts';
import { nextSlice } from '../budgets/slices.ts';
import { type Decision, declinedBefore, done } from '../decision.ts';
import { giveBack } from '../jobs/draws.ts';
import { type Cell, usedOutputOf } from '../state.ts';
import { spendOfCall } from './books.ts';
import { chargeOfExpiry, chargeOfUsage, chargeOfWholeHold } from './charges.ts';
import { refusedCall } from './reserve.ts';
import { endedCall, endHold } from './rows.ts';

export function decideSettle(
  cell: Cell,
  { id, ending, meter, wouldRefuse }: CommandOf<'Settle'>,
  rules: Rules,
): Decision {
  const event = endHold(cell, id, (hold) => {
    return {
      ending,
      charge: meter === undefined ? chargeOfWholeHold(hold, rules) : chargeOfUsage(meter, hold, rules),
      wouldRefuse,
    };
  });
  return event === undefined ? done() : done(event);
}

export function decideRelease(cell: Cell, { id, ending, limitId }: CommandOf<'Release'>, now: number): Decision {
  const event = endHold(cell, id, () => ({ ending, limitId }));
  if (event !== undefined) return done(event, ...giveBack(cell, cell.holds.get(id), now));
  return cell.finished.has(id) || cell.declined.has(id) ? done() : done({ type: 'Voided' });
}

export function decideExtend(cell: Cell, { id, leaseMs, meter, slice }: CommandOf<'Extend'>, now: number): Decision {
  const hold = cell.holds.get(id);
  if (hold === undefined || hold.demand.calls !== undefined) return done();
  const isLonger = now + leaseMs > hold.expiresAt;
  if (meter === undefined) return isLonger ? done({ type: 'Extended' }) : done();
  const { outputTokens } = meter.usage;
  const grown = slice && nextSlice(cell, hold, outputTokens, slice, now);
  const { heldMicros = hold.micros, heldOutputTokens = hold.outputTokens } = grown ?? {};
  const usedOutputTokens = Math.max(outputTokens, usedOutputOf(hold));
  const isNews = isLonger || grown !== undefined || usedOutputTokens > usedOutputOf(hold);
  return {
    events: isNews ? [{ type: 'Extended', ...grown }] : [],
    reply: { outcome: 'extended', heldMicros, heldOutputTokens, usedOutputTokens },
  };
}

/** A call made while the log was down has the id of its unanswered Reserve, which may have taken a hold after all. */
export function decideRecord(cell: Cell, command: CommandOf<'Record'>, now: number, rules: Rules): Decision {
  const { id, labels, proof, ending, meter } = command;
  if (cell.finished.has(id)) return done();
  const ended = endHold(cell, id, (hold) => ({ ending, charge: meter && chargeOfUsage(meter, hold, rules) }));
  if (ended !== undefined) return done(ended);
  const refusal = proof === undefined ? undefined : checkCaller(cell, labels, proof, now);
  if (refusal !== undefined) return declinedBefore(cell, command) ?? refusedCall(command, refusal, now);
  const charge = meter && chargeOfUsage(meter, undefined, rules);
  // That Reserve may also have been refused, and have a row under its own id.
  const call = { id: charge ? `${id}.late` : id, at: Math.min(command.sentAt, now), labels, ending, charge };
  if (!rules.namesCounters) return done({ type: 'Recorded', call });
  const counters = countersWithinRoom(countersOfSpend(cell, spendOfCall(call), now));
  return done({ type: 'Recorded', call, counters });
}

function* overdueHolds(cell: Cell, now: number, rules: Rules): Generator<Event> {
  for (const [id, hold] of cell.holds) {
    if (hold.expiresAt > now) continue;
    const call = endedCall(id, hold, { ending: { status: 'unconfirmed' }, charge: chargeOfExpiry(hold, rules) });
    yield { type: 'Expired', call };
  }
}

/** Charges the holds whose lease has run out. */
export function decideExpiries(cell: Cell, now: number, rules: Rules): Event[] {
  return now < cell.nextExpiry
    ? []
    : takeWithin(overdueHolds(cell, now, rules), MAX_EXPIRIES_PER_COMMAND, MAX_EXPIRY_BYTES);
}
