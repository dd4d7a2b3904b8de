// Bounds a partition's objects, which would otherwise grow with the number of its tenants.
import { MAX_OBJECTS_IN_A_PARTITION, type ObjectBooks } from './state.ts';
import { dropOldest, talliesOf } from './table.ts';

/** A trim walks every large table, so it makes room for a while. */
const KEPT_BY_A_TRIM = MAX_OBJECTS_IN_A_PARTITION - 20_000;

/** The most that one group may keep, so that all of them fit. */
function fairShareOf(counts: number[]): number {
  let room = KEPT_BY_A_TRIM;
  for (const [index, count] of counts.toSorted((one, other) => one - other).entries()) {
    const share = Math.floor(room / (counts.length - index));
    if (count > share) return share;
    room -= count;
  }
  return KEPT_BY_A_TRIM;
}

/** Only the largest groups lose objects, so a busy tenant cannot push out those of a quiet one. */
export function trimObjects(cells: ReadonlyMap<string, ObjectBooks>): void {
  let total = 0;
  for (const { objects } of cells.values()) total += objects.size;
  if (total <= MAX_OBJECTS_IN_A_PARTITION) return;
  const share = fairShareOf([...cells.values()].flatMap(talliesOf).map(([, { count }]) => count));
  for (const cell of cells.values()) for (const [group] of talliesOf(cell)) dropOldest(cell, group, share);
}
