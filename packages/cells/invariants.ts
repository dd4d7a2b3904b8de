/**
 * What must always be true of the cells. Only a bug can break one of these, and the error halts the partition before
 * the record that would corrupt its books is written.
 */
import { ORGANISATION_CELL } from '../contracts/cell-ids.ts';
import { type EventRecord, timeOf } from '../contracts/events.ts';
import { hasWindowEnded, isOpenAt, paidPart } from './budgets/counters.ts';
import { type Cell, type Counter, consumedAmounts, heldAmounts, type PartitionState } from './state.ts';

export class InvariantError extends Error {
  constructor(place: string, invariant: string) {
    super(`a bug in Tollgate has broken an invariant of ${place}: ${invariant}`);
  }
}

export function assertThat(isTrue: boolean, cell: Cell, invariant: string): asserts isTrue {
  if (!isTrue) throw new InvariantError(cell.id, invariant);
}

function isCount(figure: number): boolean {
  return Number.isSafeInteger(figure) && figure >= 0;
}

/** Checks a counter whenever it moves. */
export function assertCounter(cell: Cell, { spent, held, holds }: Counter): void {
  assertThat(isCount(spent), cell, 'spent is a safe integer, and never negative');
  if (cell.hasInexactHolds) return;
  assertThat(isCount(held) && isCount(holds), cell, 'held is a safe integer, and never negative');
  assertThat(holds > 0 || held === 0, cell, 'nothing is held without a hold');
}

/** Whether every current counter holds just what the open holds add up to. It visits each hold and counter once. */
function doHoldsAddUp(cell: Cell, now: number): boolean {
  const sums = new Map<Counter, { held: number; holds: number }>();
  for (const hold of cell.holds.values()) {
    const amounts = heldAmounts(hold);
    const consumed = consumedAmounts(hold);
    for (const key of hold.counters) {
      const counter = cell.counters.get(key);
      const isCounted = counter !== undefined && isOpenAt(counter, hold.at) && !hasWindowEnded(counter, now);
      // Only time takes a hold out of a counter, by ending its window.
      if (!isCounted && hold.at === now) return false;
      if (!isCounted) continue;
      const sum = sums.get(counter) ?? { held: 0, holds: 0 };
      sum.held += amounts[counter.unit] - paidPart(counter, amounts, consumed);
      sum.holds += 1;
      sums.set(counter, sum);
    }
  }
  for (const [{ held, holds }, sum] of sums)
    if (!isCount(held) || held !== sum.held || holds !== sum.holds) return false;
  for (const counter of cell.counters.values()) {
    if ((counter.held !== 0 || counter.holds !== 0) && !sums.has(counter) && !hasWindowEnded(counter, now))
      return false;
  }
  return true;
}

/** Checks a whole cell, at each sweep. */
export function assertHoldsAddUp(cell: Cell, now: number): void {
  assertThat(cell.hasInexactHolds || doHoldsAddUp(cell, now), cell, 'held equals the sum of the open holds');
}

/** No lease ends a job's hold, so one that its job did not list would stay for ever. */
export function assertJobsHaveHolds(cell: Cell): void {
  let listed = 0;
  for (const [job, ids] of cell.jobHolds) {
    assertThat(cell.id === ORGANISATION_CELL || cell.jobs.has(job), cell, "a job's holds end before it does");
    listed += ids.length;
  }
  for (const { job } of cell.holds.values()) if (job !== undefined) listed -= 1;
  assertThat(listed === 0, cell, 'every hold without a lease is listed by its job');
}

/** A snapshot of the first rules may come from a build that did not set `hasInexactHolds`. */
export function findInexactHolds({ cells, now }: PartitionState): void {
  for (const cell of cells.values()) if (!doHoldsAddUp(cell, now)) cell.hasInexactHolds = true;
}

/** Checks a record against the one before it. */
export function assertFollows(state: PartitionState, record: Omit<EventRecord, 'hash'>): void {
  const fail = (invariant: string): never => {
    throw new InvariantError(`partition ${state.partition}, at record ${record.seq}`, invariant);
  };
  if (record.seq !== state.head.seq + 1) fail('records are numbered without a gap');
  if (!(timeOf(record) >= state.now && record.now >= (state.latestAt ?? 0))) fail('time never runs backwards');
  if ((record.epoch - state.epoch || record.offset - state.offset) <= 0) fail('commands are decided once, in order');
  if (record.rules !== state.rules) fail('rules change only at a switch');
}
