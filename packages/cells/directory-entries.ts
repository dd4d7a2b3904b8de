import { nameOfCell } from '../contracts/cell-ids.ts';
import type { Command } from '../contracts/commands.ts';
import type { DirectoryEntry } from '../contracts/directory.ts';
import type { Event } from '../contracts/events.ts';
import { publishedBreaker } from './breakers/state.ts';
import type { Cell, PartitionState } from './state.ts';
import { bringsKeysBack, type ChangeContext } from './tenant-keys.ts';

/**
 * The directory entries that a command concerns, as they stand after it. `seq` versions a removed one: no entry in
 * this cell can have a higher version.
 */
export function entriesConcerning(cell: Cell, command: Command, seq: number): DirectoryEntry[] {
  const name = nameOfCell(cell.id);
  const zoneUntil = cell.zone?.until ?? 0;
  if (cell.breaker !== undefined) return breakerEntries(cell);
  if (command.type !== 'Configure') return [];
  if (command.change.kind === 'prices') return cell.prices === undefined ? [] : [{ kind: 'prices', ...cell.prices }];
  if (cell.organisation !== undefined) {
    return [
      { kind: 'organisation', version: cell.organisation.version, settings: cell.organisation.settings, zoneUntil },
    ];
  }
  const { change, source } = command;
  const removed = { owner: source, version: seq, settings: null };
  if (change.kind === 'key' || change.kind === 'revoke') {
    return [
      { kind: 'key', tenant: name, name: change.name, ...((cell.tenant && cell.keys.get(change.name)) ?? removed) },
    ];
  }
  return [{ kind: 'tenant', tenant: name, zoneUntil, ...(cell.tenant ?? removed) }];
}

/** The keys that go or come back with their tenant, by these events that are not yet applied. */
export function keysMovedWith(cell: Cell, events: Event[], { seq: version, now }: ChangeContext): DirectoryEntry[] {
  const change = events.find((event) => event.type === 'TenantChanged');
  if (change === undefined || (change.after !== null && !bringsKeysBack(cell, change, now))) return [];
  const tenant = nameOfCell(cell.id);
  return [...cell.keys].map(([name, { owner, settings }]) => {
    return { kind: 'key', version, tenant, name, owner, settings: change.after && settings };
  });
}

export function breakerEntries({ id, breaker }: Cell): DirectoryEntry[] {
  if (breaker === undefined) return [];
  return [{ kind: 'breaker', version: breaker.version, provider: nameOfCell(id), ...publishedBreaker(breaker) }];
}

export function rulesEntry({ partition, rules, head }: PartitionState): DirectoryEntry {
  return { kind: 'rules', version: head.seq, partition, rules };
}
