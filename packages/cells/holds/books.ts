import type { Charge, EndedCall } from '../../contracts/calls.ts';
import type { CommandOf } from '../../contracts/commands.ts';
import type { CounterRef, EventOf } from '../../contracts/events.ts';
import { IDLE_TOTAL_MS, MAX_EXPIRED_HOLDS } from '../bounds.ts';
import { type Amounts, drained, isPrepaid, isSpentOut, refundable, touchCounter } from '../budgets/counters.ts';
import { forgetTime } from '../decision.ts';
import type { Cell, Counter, Hold } from '../state.ts';

const NOTHING: Amounts = { micros: 0, tokens: 0, calls: 0 };

function heldAmounts(hold: Hold): Amounts {
  return { micros: hold.micros, tokens: hold.demand.inputTokens + hold.outputTokens, calls: 1 };
}

export function chargedAmounts(charge: Charge | undefined): Amounts {
  if (charge === undefined) return NOTHING;
  return { micros: charge.costMicros, tokens: charge.usage.inputTokens + charge.usage.outputTokens, calls: 1 };
}

function addSpent(counter: Counter, amount: number): void {
  counter.spent = Math.min(Math.max(0, counter.spent + amount), Number.MAX_SAFE_INTEGER);
  // A full bucket has no part of a unit in hand.
  if (counter.spent === 0 && counter.drain?.carry) counter.drain = { ...counter.drain, carry: 0 };
}

function replaceCharge(counter: Counter, was: number, is: number, ageMs: number): void {
  addSpent(counter, Math.max(is - was, -refundable(counter, was, ageMs)));
}

/** Visits the hold's counters that are still in the window that admitted it. */
function changeCounters(cell: Cell, hold: Hold, now: number, change: (counter: Counter, key: string) => void): void {
  for (const key of hold.counters) {
    const stored = cell.counters.get(key);
    if (stored === undefined || stored.since > hold.at || isSpentOut(stored, now)) continue;
    const counter = drained(stored, now);
    counter.touchedAt = now;
    if (counter !== stored) cell.counters.set(key, counter);
    change(counter, key);
  }
}

export function openHold(
  cell: Cell,
  command: CommandOf<'Reserve'>,
  event: EventOf<'Reserved'>,
  counters: CounterRef[],
  now: number,
): void {
  const hold: Hold = {
    at: now,
    expiresAt: now + command.leaseMs,
    forgetAt: forgetTime(command, now),
    labels: command.labels,
    demand: command.demand,
    outputLimit: event.outputLimit,
    outputTokens: event.heldOutputTokens,
    micros: event.heldMicros,
    counters: counters.map(({ key }) => key),
    last: command.caps === undefined,
    wouldRefuse: event.wouldRefuse,
  };
  const amounts = heldAmounts(hold);
  for (const ref of counters) {
    const counter = touchCounter(cell, ref, now);
    counter.holds += 1;
    counter[isPrepaid(counter) ? 'spent' : 'held'] += amounts[counter.unit];
  }
  cell.holds.set(command.id, hold);
  cell.nextExpiry = Math.min(cell.nextExpiry, hold.expiresAt);
}

export function closeHold(cell: Cell, call: EndedCall, now: number): Hold {
  const hold = cell.holds.get(call.id);
  if (hold === undefined) throw new Error(`${cell.id} has no hold ${call.id}`);
  const [held, charged] = [heldAmounts(hold), chargedAmounts(call.charge)];
  const isRequestOver = hold.last && call.ending.status === 'ok';
  changeCounters(cell, hold, now, (counter, key) => {
    counter.holds -= 1;
    if (!isPrepaid(counter)) counter.held -= held[counter.unit];
    replaceCharge(counter, isPrepaid(counter) ? 1 : 0, charged[counter.unit], now - hold.at);
    if (isRequestOver && counter.holds === 0 && counter.idleMs === IDLE_TOTAL_MS.request) cell.counters.delete(key);
  });
  cell.holds.delete(call.id);
  cell.finished.set(call.id, hold.forgetAt);
  return hold;
}

export function expireHold(cell: Cell, call: EndedCall, now: number): void {
  cell.expired.set(call.id, { hold: closeHold(cell, call, now), call, expiredAt: now });
  // It is not finished: a Record may still correct it.
  cell.finished.delete(call.id);
  if (cell.expired.size > MAX_EXPIRED_HOLDS) cell.expired.delete(cell.expired.keys().next().value ?? '');
}

export function correctHold(cell: Cell, { before, call }: EventOf<'Corrected'>, now: number): void {
  const expired = cell.expired.get(call.id);
  if (expired === undefined) throw new Error(`${cell.id} has no expired hold ${call.id}`);
  const { hold, expiredAt } = expired;
  const [was, is] = [chargedAmounts(before.charge), chargedAmounts(call.charge)];
  changeCounters(cell, hold, now, (counter) => {
    replaceCharge(counter, was[counter.unit], is[counter.unit], now - (isPrepaid(counter) ? hold.at : expiredAt));
  });
  cell.expired.delete(call.id);
  cell.finished.set(call.id, hold.forgetAt);
}

export function chargeUnheld(cell: Cell, counters: CounterRef[], amounts: Amounts, now: number): void {
  for (const ref of counters) {
    const counter = touchCounter(cell, ref, now);
    addSpent(counter, amounts[counter.unit]);
  }
}
