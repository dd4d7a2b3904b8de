/** Reads one counter: its level at a given time, and when it ends. Only the budget machine moves its figures. */
import type { CounterRef } from '../../contracts/events.ts';
import { type Rate, SCOPE_TRAITS, type Unit } from '../../contracts/limits.ts';
import type { Zone } from '../../contracts/settings.ts';
import { IDLE_REQUEST_MS } from '../bounds.ts';
import { type Counter, NEVER } from '../state.ts';
import { type CounterKind, describeCounter } from './matching.ts';
import { windowAt } from './windows.ts';

export type Amounts = Record<Unit, number>;

export function difference(after: Amounts, before: Amounts): Amounts {
  return {
    micros: after.micros - before.micros,
    tokens: after.tokens - before.tokens,
    calls: after.calls - before.calls,
  };
}

export function sum(one: Amounts, other: Amounts): Amounts {
  return { micros: one.micros + other.micros, tokens: one.tokens + other.tokens, calls: one.calls + other.calls };
}

const PERIOD_MS: Record<Rate, number> = { second: 1_000, minute: 60_000, hour: 3_600_000 };

function idleTimeMs({ scope, window, isPerRequest }: CounterKind): number {
  if (isPerRequest) return IDLE_REQUEST_MS;
  return window === 'total' ? (SCOPE_TRAITS[scope].idleTotalMs ?? NEVER) : NEVER;
}

export function newCounter({ key, refill = 0 }: CounterRef, zone: Zone | undefined, now: number): Counter {
  const kind = describeCounter(key);
  const { unit, window = 'total', rate } = kind;
  return {
    unit,
    since: now,
    endsAt: windowAt(window, zone, now).end,
    idleMs: idleTimeMs(kind),
    touchedAt: now,
    spent: 0,
    held: 0,
    holds: 0,
    drain: rate && { amount: refill, periodMs: PERIOD_MS[rate], carry: 0 },
    marks: undefined,
  };
}

/** A copy with new figures. It names every field, since a spread here made a call's commands over a tenth slower. */
export function revised(
  counter: Counter,
  touchedAt: number,
  figures: Pick<Counter, 'spent' | 'held' | 'holds' | 'drain'>,
): Counter {
  const { unit, since, endsAt, idleMs, marks } = counter;
  const { spent, held, holds, drain } = figures;
  return { unit, since, endsAt, idleMs, touchedAt, spent, held, holds, drain, marks };
}

/** A bucket's level depends on the time, so this reads it at a later one. Any other counter stays as it is. */
export function drained(counter: Counter, now: number): Counter {
  const { held, holds, drain } = counter;
  if (drain === undefined || now === counter.touchedAt) return counter;
  const progress = (now - counter.touchedAt) * drain.amount + drain.carry;
  const spent = Math.max(0, counter.spent - Math.floor(progress / drain.periodMs));
  const carry = spent === 0 ? 0 : progress % drain.periodMs;
  return revised(counter, now, {
    spent,
    held,
    holds,
    drain: { amount: drain.amount, periodMs: drain.periodMs, carry },
  });
}

export function hasWindowEnded(counter: Counter, now: number): boolean {
  return now >= counter.endsAt;
}

export function isOpenAt(counter: Counter, time: number): boolean {
  return counter.since <= time && !hasWindowEnded(counter, time);
}

/** Whether it has no holds, and is either a total that has gone unused for too long or a bucket that has refilled. */
export function isIdle(counter: Counter, now: number): boolean {
  if (counter.holds > 0) return false;
  if (now - counter.touchedAt >= counter.idleMs) return true;
  return counter.drain !== undefined && drained(counter, now).spent === 0;
}

/** Whether a new counter would do as well. */
export function isObsolete(counter: Counter, now: number): boolean {
  return hasWindowEnded(counter, now) || isIdle(counter, now);
}

/** A bucket of calls is charged at admission: were it held, long calls would lower the rate. */
export function isPrepaid(counter: Counter): boolean {
  return counter.drain !== undefined && counter.unit === 'calls';
}

/** How much of a running call a counter counts as spent, and not as held. */
export function paidPart(counter: Counter, held: Amounts, consumed: Amounts): number {
  if (counter.drain === undefined) return 0;
  return (isPrepaid(counter) ? held : consumed)[counter.unit];
}

/** How much of a charge can be given back. What a bucket has refilled since the charge, others may have used. */
export function refundable({ drain }: Counter, amount: number, ageMs: number): number {
  return drain === undefined ? amount : Math.max(0, amount - Math.floor((ageMs * drain.amount) / drain.periodMs));
}

/** How long until a bucket has drained by this much; undefined if it never will. */
export function drainTimeMs({ drain }: Counter, amount: number): number | undefined {
  if (amount <= 0) return 0;
  if (drain === undefined || drain.amount === 0) return undefined;
  return Math.ceil((amount * drain.periodMs - drain.carry) / drain.amount);
}

/** How long until the window ends or the bucket is full; undefined for a total. */
export function resetTimeMs(counter: Counter, now: number): number | undefined {
  if (counter.drain !== undefined) return drainTimeMs(counter, counter.spent);
  return counter.endsAt === NEVER ? undefined : counter.endsAt - now;
}
