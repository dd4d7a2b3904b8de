import type { CallLabels } from '../../contracts/calls.ts';
import type { CounterRef } from '../../contracts/events.ts';
import type { Limit, Rate, Unit } from '../../contracts/limits.ts';
import { IDLE_TOTAL_MS, MAX_COUNTER_REF_BYTES } from '../bounds.ts';
import { takeWithin } from '../sizes.ts';
import { type Cell, type Counter, NEVER } from '../state.ts';
import { type Applicable, describeCounter, indexOfLimits, limitsOfCall, splitCounterKey } from './matching.ts';
import { windowAt } from './windows.ts';

export type Amounts = Record<Unit, number>;

const PERIOD_MS: Record<Rate, number> = { second: 1_000, minute: 60_000, hour: 3_600_000 };

function idleTimeMs({ scope, window, ephemeral }: ReturnType<typeof describeCounter>): number {
  if (ephemeral) return IDLE_TOTAL_MS.request;
  if (window !== 'total') return NEVER;
  return scope === 'run' ? IDLE_TOTAL_MS.run : scope === 'session' ? IDLE_TOTAL_MS.session : NEVER;
}

export function counterOf({ counterKey: key, limit }: Applicable): CounterRef {
  return limit.rate === undefined ? { key } : { key, refill: limit.amount };
}

/** Two limits that differ only in their amounts share a counter, which must count a call once. */
function onePerCounter(limits: Applicable[]): Applicable[] {
  return limits.filter((each, index) => limits.findIndex((other) => other.counterKey === each.counterKey) === index);
}

export function countersOfCall(limits: Applicable[]): CounterRef[] {
  return onePerCounter(limits).map(counterOf);
}

/** Spend that had no hold counts in the windows that are still open at its time. */
export function countersOfCharge(
  cell: Cell,
  labels: Partial<CallLabels>,
  at: number,
  amounts: Amounts,
  now: number,
): CounterRef[] {
  const charged = limitsOfCall(cell, labels).filter(({ limit, ephemeral }) => {
    const { start, end } = windowAt(limit.window ?? 'minute', cell.zone, now);
    return !ephemeral && amounts[limit.unit] !== 0 && at >= start && at < end;
  });
  return countersOfCall(charged);
}

/** As many of the first counters as one event has room to name. */
export function countersWithinRoom(counters: CounterRef[]): CounterRef[] {
  // No character of a key takes more than three bytes, and the rest of an entry takes under 40.
  const mostBytes = counters.reduce((sum, { key }) => sum + key.length * 3 + 40, 0);
  return mostBytes <= MAX_COUNTER_REF_BYTES ? counters : takeWithin(counters, Infinity, MAX_COUNTER_REF_BYTES);
}

function newCounter(cell: Cell, { key, refill: amount = 0 }: CounterRef, now: number): Counter {
  const description = describeCounter(key);
  const { unit, window = 'total', rate } = description;
  return {
    unit,
    since: now,
    endsAt: windowAt(window, cell.zone, now).end,
    idleMs: idleTimeMs(description),
    touchedAt: now,
    spent: 0,
    held: 0,
    holds: 0,
    drain: rate && { amount, periodMs: PERIOD_MS[rate], carry: 0 },
    marks: undefined,
  };
}

/** The counter at a later time: a bucket has drained at the rate that it had. Does not change its argument. */
export function drained(counter: Counter, now: number): Counter {
  const { drain } = counter;
  if (drain === undefined || now === counter.touchedAt) return counter;
  const progress = (now - counter.touchedAt) * drain.amount + drain.carry;
  const spent = Math.max(0, counter.spent - Math.floor(progress / drain.periodMs));
  const carry = spent === 0 ? 0 : progress % drain.periodMs;
  return { ...counter, spent, touchedAt: now, drain: { amount: drain.amount, periodMs: drain.periodMs, carry } };
}

/** Whether a new counter would do as well. */
export function isSpentOut(counter: Counter, now: number): boolean {
  if (now >= counter.endsAt) return true;
  if (counter.holds > 0) return false;
  return (
    now - counter.touchedAt >= counter.idleMs || (counter.drain !== undefined && drained(counter, now).spent === 0)
  );
}

/** The counter as it stands now, without changing the cell. */
export function counterNow(cell: Cell, ref: CounterRef, now: number): Counter {
  const counter = cell.counters.get(ref.key);
  return counter === undefined || isSpentOut(counter, now) ? newCounter(cell, ref, now) : drained(counter, now);
}

/** Brings the stored counter up to now, and returns it to be changed. */
export function touchCounter(cell: Cell, ref: CounterRef, now: number): Counter {
  const counter = counterNow(cell, ref, now);
  counter.touchedAt = now;
  cell.counters.set(ref.key, counter);
  return counter;
}

function bucketsAmong(limits: Limit[], keyName: string): Map<string, number> {
  const buckets = indexOfLimits(limits, keyName).all.filter(({ limit }) => limit.rate !== undefined);
  return new Map(buckets.map(({ shape, limit }) => [shape + (limit.subject ?? ''), limit.amount]));
}

/** After an edit, each bucket keeps its level and drains at its new rate, whether or not it admits a call. */
export function changeRates(cell: Cell, limits: Limit[], keyName: string, now: number): void {
  const amounts = bucketsAmong(limits, keyName);
  if (amounts.size === 0) return;
  for (const [counterKey, stored] of cell.counters) {
    if (stored.drain === undefined) continue;
    const amount = amounts.get(counterKey) ?? amounts.get(splitCounterKey(counterKey)[0]);
    if (amount === undefined || amount === stored.drain.amount) continue;
    const counter = drained(stored, now);
    cell.counters.set(counterKey, { ...counter, drain: counter.drain && { ...counter.drain, amount } });
  }
}

/** How much of a charge can be given back. What a bucket has refilled since then, others may have used. */
export function refundable({ drain }: Counter, amount: number, ageMs: number): number {
  return drain === undefined ? amount : Math.max(0, amount - Math.floor((ageMs * drain.amount) / drain.periodMs));
}

/** A bucket of calls is charged at admission: were it held, long calls would lower the rate. */
export function isPrepaid(counter: Counter): boolean {
  return counter.drain !== undefined && counter.unit === 'calls';
}

/** How long until a bucket has drained by this much; undefined if it never will. */
export function drainTimeMs({ drain }: Counter, amount: number): number | undefined {
  if (amount <= 0) return 0;
  if (drain === undefined || drain.amount === 0) return undefined;
  return Math.ceil((amount * drain.periodMs - drain.carry) / drain.amount);
}
