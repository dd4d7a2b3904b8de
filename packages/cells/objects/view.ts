// Answers a Read of objects.
import { nameOfCell, PARTITION_CELL } from '../../contracts/cell-ids.ts';
import type { FoundObject, FoundObjects } from '../../contracts/objects.ts';
import type { Cell, PartitionState } from '../state.ts';
import type { KeptObject } from './state.ts';
import { sizeOf, talliesOf } from './table.ts';

/** It walks the shorter of the two, since a partition may have thousands of tenants with few objects each. */
function foundIn({ id, objects }: Cell, keys: ReadonlySet<string>): FoundObject[] {
  const shared = [...(objects.size < keys.size ? objects.keys() : keys)].filter(
    (key) => keys.has(key) && objects.has(key),
  );
  return shared.map((key) => {
    const object = objects.get(key) as KeptObject;
    const { kind, providers, isForeign } = object;
    return { key, tenant: nameOfCell(id), kind, providers, isForeign, tokens: sizeOf(object) };
  });
}

function noteGaps(found: FoundObjects, cell: Cell): void {
  found.unindexedThrough ??= cell.unindexedThrough;
  for (const [group, { droppedThrough }] of talliesOf(cell)) {
    if (droppedThrough !== undefined)
      found.droppedThrough[group] = Math.max(found.droppedThrough[group] ?? 0, droppedThrough);
  }
}

function tenantView(cell: Cell, keys: ReadonlySet<string>): FoundObjects {
  const providers = Object.fromEntries(talliesOf(cell).map(([group, tally]) => [group, tally.providers]));
  const found = { objects: foundIn(cell, keys), droppedThrough: {}, providers };
  noteGaps(found, cell);
  return found;
}

/** One owner of each object is enough to refuse a stranger, and keeps the reply as small as the question. */
function partitionView({ cells }: PartitionState, wanted: Set<string>): FoundObjects {
  const found: FoundObjects = { objects: [], droppedThrough: {} };
  for (const cell of cells.values()) {
    noteGaps(found, cell);
    for (const object of foundIn(cell, wanted).filter(({ isForeign }) => !isForeign)) {
      found.objects.push({ ...object, providers: object.providers.slice(0, 1) });
      wanted.delete(object.key);
    }
  }
  return found;
}

export function objectsView(state: PartitionState, cell: Cell, keys: string[]): FoundObjects {
  return cell.id === PARTITION_CELL ? partitionView(state, new Set(keys)) : tenantView(cell, new Set(keys));
}
