/** Stores counters, and keeps that of an ended window for as long as a call that it admitted is running. */
import type { Cell, Counter } from '../state.ts';
import { hasWindowEnded } from './counters.ts';

function setPast(cell: Cell, key: string, counters: Counter[]): void {
  if (counters.length === 0) cell.pastCounters.delete(key);
  else cell.pastCounters.set(key, counters);
}

/** Call it for a counter that is leaving the cell's table of counters. */
export function retire(cell: Cell, key: string, counter: Counter, now: number): void {
  if (counter.holds > 0 && hasWindowEnded(counter, now)) {
    setPast(cell, key, [...(cell.pastCounters.get(key) ?? []), counter]);
  }
}

/** The counter of the window that was open at that time, if the cell still has it. */
export function counterAt(cell: Cell, key: string, at: number): Counter | undefined {
  const wasOpen = (counter: Counter): boolean => counter.since <= at && !hasWindowEnded(counter, at);
  const current = cell.counters.get(key);
  return current !== undefined && wasOpen(current) ? current : cell.pastCounters.get(key)?.find(wasOpen);
}

export function storeCounter(cell: Cell, key: string, counter: Counter): void {
  const current = cell.counters.get(key);
  if (current?.since !== counter.since) {
    const past = cell.pastCounters.get(key);
    if (past?.some(({ since }) => since === counter.since)) {
      setPast(
        cell,
        key,
        past.map((each) => (each.since === counter.since ? counter : each)),
      );
      return;
    }
    if (current !== undefined) retire(cell, key, current, counter.since);
  }
  cell.counters.set(key, counter);
}

/** A snapshot of the first rules may count holds that have ended, so the oldest open hold has a say too. */
export function dropPastCounters(cell: Cell): void {
  // Holds are kept in the order of their admission.
  const oldestAt = cell.holds.values().next().value?.at ?? Infinity;
  for (const [key, past] of cell.pastCounters) {
    setPast(
      cell,
      key,
      past.filter(({ holds, endsAt }) => holds > 0 && oldestAt < endsAt),
    );
  }
}
