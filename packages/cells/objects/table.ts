// Writes to a cell's table of objects, and keeps each group within its bound.
import { groupOfKind, type ObjectGroup } from '../../contracts/objects.ts';
import { type GroupTally, type KeptObject, MAX_OBJECTS, MAX_PROVIDERS_OF_A_GROUP, type ObjectBooks } from './state.ts';

/** Finding a group's oldest objects means a walk over the table, so this many go at once. */
const DROPPED_AT_ONCE = 2_000;

function tallyOf(books: ObjectBooks, group: ObjectGroup): GroupTally {
  books.objectGroups ??= {};
  books.objectGroups[group] ??= { count: 0, providers: [] };
  return books.objectGroups[group];
}

export function talliesOf({ objectGroups = {} }: ObjectBooks): [ObjectGroup, GroupTally][] {
  return Object.entries(objectGroups) as [ObjectGroup, GroupTally][];
}

export function withProvider(providers: string[], provider: string, max: number): string[] {
  return providers.includes(provider) ? providers : [...providers, provider].slice(-max);
}

export function dropOldest(books: ObjectBooks, group: ObjectGroup, keptCount: number): void {
  const tally = tallyOf(books, group);
  for (const [key, { kind, seq }] of books.objects) {
    if (tally.count <= keptCount) return;
    if (groupOfKind(kind) !== group) continue;
    books.objects.delete(key);
    tally.count -= 1;
    tally.droppedThrough = Math.max(tally.droppedThrough ?? 0, seq);
  }
}

/** Makes it the newest of its group. */
export function putObject(books: ObjectBooks, key: string, object: KeptObject): void {
  const before = books.objects.get(key);
  if (before !== undefined) tallyOf(books, groupOfKind(before.kind)).count -= 1;
  books.objects.delete(key);
  books.objects.set(key, object);
  const group = groupOfKind(object.kind);
  const tally = tallyOf(books, group);
  for (const provider of object.isForeign ? [] : object.providers)
    tally.providers = withProvider(tally.providers, provider, MAX_PROVIDERS_OF_A_GROUP);
  tally.count += 1;
  if (tally.count > MAX_OBJECTS[group]) dropOldest(books, group, MAX_OBJECTS[group] - DROPPED_AT_ONCE);
}

/** The most that a call which continues the object is billed for again, if anything is known of that. */
export function sizeOf({ tokens, boundTokens }: KeptObject): number | undefined {
  return (tokens ?? boundTokens) === undefined ? undefined : Math.max(tokens ?? 0, boundTokens ?? 0);
}
