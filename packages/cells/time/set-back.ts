/** Sets a partition's time back, with everything in its cells that waits for a time. */
import type { CommandOf } from '../../contracts/commands.ts';
import { CLOCKS_AGREE_MS, LEAP_MS } from '../bounds.ts';
import { rewindBreaker } from '../breakers/state.ts';
import { rewindCounters } from '../budgets/rewind.ts';
import type { Cell, PartitionState } from '../state.ts';
import { firstExpiry } from '../sweep.ts';
import { cutLeaps, isInLeap } from './leaps.ts';

/** Whether a clock that shows this time has been corrected after one of the partition's leaps. */
export function undoesLeap(state: PartitionState, time: number): boolean {
  return state.now - time > LEAP_MS && isInLeap(state, time);
}

/** The time that a SetClock takes the partition back to. Undefined if it changes nothing. */
export function timeToGoBackTo(
  state: PartitionState,
  appendTime: number,
  { sentAt, actor }: CommandOf<'SetClock'>,
): number | undefined {
  const time = Math.min(appendTime, sentAt);
  if (Math.abs(appendTime - sentAt) > CLOCKS_AGREE_MS) return undefined;
  return (actor === undefined ? undoesLeap(state, time) : state.now - time > LEAP_MS) ? time : undefined;
}

/** A lease or a claim keeps the time that it had left. A hold keeps its admission, which is the date of its row. */
function rewindHolds(cell: Cell, from: number, time: number): void {
  const rewound = (endsAt: number): number => time + Math.max(0, endsAt - from);
  for (const hold of cell.holds.values()) if (hold.job === undefined) hold.expiresAt = rewound(hold.expiresAt);
  for (const [id, job] of cell.jobs) {
    cell.jobs.set(id, { ...job, dueAt: rewound(job.dueAt), openedAt: Math.min(job.openedAt, time) });
  }
  cell.nextExpiry = firstExpiry(cell);
  for (const [id, expired] of cell.expired) {
    if (expired.expiredAt > time) cell.expired.set(id, { ...expired, expiredAt: time });
  }
}

/** `seq` is that of the record that does it. */
export function setTimeBack(state: PartitionState, time: number, seq: number): void {
  const from = state.now;
  const isUndo = isInLeap(state, time);
  for (const cell of state.cells.values()) {
    rewindHolds(cell, from, time);
    rewindCounters(cell, { from, time, isUndo });
    if (cell.breaker === undefined) continue;
    rewindBreaker(cell.breaker, time, from - time);
    cell.breaker.version = seq;
  }
  cutLeaps(state, time);
  state.latestAt ??= from;
  state.now = time;
  state.sweepAt = 0;
}
