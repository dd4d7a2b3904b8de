import { CORRECTION_MEMORY_MS, SWEEP_EVERY_MS } from './bounds.ts';
import { isObsolete } from './budgets/counters.ts';
import { retire, sweepPastCounters } from './budgets/past-windows.ts';
import { assertHoldsAddUp, assertJobsHaveHolds } from './invariants.ts';
import { trimObjects } from './objects/trim.ts';
import { type Cell, NEVER, type PartitionState } from './state.ts';
import { isInLeap } from './time/leaps.ts';

/** The end of the first lease to run out. */
export function firstExpiry(cell: Cell): number {
  let first = NEVER;
  for (const hold of cell.holds.values()) first = Math.min(first, hold.expiresAt);
  return first;
}

function dropWhere<Value>(table: Map<string, Value>, isDue: (value: Value) => boolean): void {
  table.forEach((value, key) => {
    if (isDue(value)) table.delete(key);
  });
}

function dropCounters(cell: Cell, { now, leaps }: PartitionState): void {
  cell.counters.forEach((counter, key) => {
    if (!isObsolete(counter, now)) return;
    cell.counters.delete(key);
    retire(cell, key, counter, now);
  });
  sweepPastCounters(cell, now, leaps);
}

/** Drops what no decision can need any more. It runs on the log's time, so every owner drops the same entries. */
export function sweep(state: PartitionState): void {
  const { now } = state;
  if (now < state.sweepAt) return;
  state.sweepAt = now + SWEEP_EVERY_MS;
  const hasPassed = (time: number): boolean => time <= now && !isInLeap(state, time);
  for (const cell of state.cells.values()) {
    dropWhere(cell.finished, hasPassed);
    dropWhere(cell.declined, ({ forgetAt }) => hasPassed(forgetAt));
    dropWhere(cell.expired, ({ expiredAt }) => hasPassed(expiredAt + CORRECTION_MEMORY_MS));
    dropCounters(cell, state);
    assertHoldsAddUp(cell, now);
    if (state.hasHadJobs || cell.jobHolds.size > 0) assertJobsHaveHolds(cell);
  }
  trimObjects(state.cells);
}
