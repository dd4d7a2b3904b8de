import type { Window } from '../../contracts/limits.ts';
import type { Zone } from '../../contracts/settings.ts';
import { NEVER } from '../state.ts';

const MINUTE_MS = 60_000;
const HOUR_MS = 3_600_000;
const DAY_MS = 86_400_000;
const WEEK_MS = 7 * DAY_MS;

/** 1970 began on a Thursday, and weeks begin on Monday. */
const FIRST_MONDAY_MS = 4 * DAY_MS;

export interface Span {
  start: number;
  end: number;
}

type Offsets = Zone['offsets'];

function offsetAt(offsets: Offsets, time: number): number {
  return (offsets.findLast(([from]) => from <= time) ?? offsets[0])?.[1] ?? 0;
}

/** The first instant at which the zone's clocks show this wall time, or skip over it. */
function firstInstantOf(offsets: Offsets, wallTime: number): number {
  for (const [index, [from, offset]] of offsets.entries()) {
    const instant = wallTime - offset;
    if (instant < (offsets[index + 1]?.[0] ?? NEVER)) return index === 0 ? instant : Math.max(instant, from);
  }
  return wallTime;
}

function spanAround(time: number, length: number, origin: number): Span {
  const start = Math.floor((time - origin) / length) * length + origin;
  return { start, end: start + length };
}

function wallSpan(window: 'day' | 'week' | 'month', wallTime: number): Span {
  if (window === 'day') return spanAround(wallTime, DAY_MS, 0);
  if (window === 'week') return spanAround(wallTime, WEEK_MS, FIRST_MONDAY_MS);
  const date = new Date(wallTime);
  const year = date.getUTCFullYear();
  const month = date.getUTCMonth();
  return { start: Date.UTC(year, month), end: Date.UTC(year, month + 1) };
}

/** The calendar window that holds the time. A day runs from one local midnight to the next, however long that is. */
export function windowAt(window: Window, zone: Zone | undefined, time: number): Span {
  if (window === 'total') return { start: 0, end: NEVER };
  const offsets = zone?.offsets ?? [];
  const offset = offsetAt(offsets, time);
  if (window === 'minute') return spanAround(time, MINUTE_MS, -offset);
  if (window === 'hour') return spanAround(time, HOUR_MS, -offset);
  let wall = wallSpan(window, time + offset);
  // Clocks that go back across midnight show the old day again, after the new one has begun.
  if (firstInstantOf(offsets, wall.end) <= time) wall = wallSpan(window, wall.end);
  return { start: firstInstantOf(offsets, wall.start), end: firstInstantOf(offsets, wall.end) };
}
