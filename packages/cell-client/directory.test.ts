import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import type { DirectoryEntry, KeyEntry } from '../contracts/directory.ts';
import type { Log } from '../log/log.ts';
import { Directory } from './directory.ts';
import { selectSettingsVersion } from './directory-store.ts';

function directoryOf(entries: DirectoryEntry[]): Directory {
  const directory = new Directory({} as Log, console);
  directory.merge(entries);
  return directory;
}

/** Without a hash, the key has been removed. */
function key(name: string, version: number, hash?: string): KeyEntry {
  const settings = hash === undefined ? null : { secrets: [{ hash }] };
  return { kind: 'key', tenant: 'acme', name, owner: 'api', version, settings } as KeyEntry;
}

it('keeps the newest version of each key, and finds only its secrets, whatever the order and the repeats', () => {
  const history = [key('a', 1, 'old'), key('a', 2, 'new'), key('b', 3, 'gone'), key('b', 4), key('c', 5, 'other')];
  const deliveries = fc.shuffledSubarray([...history, ...history], { minLength: 2 * history.length });
  const property = fc.property(deliveries, (entries) => {
    const directory = directoryOf(entries);
    expect(['a', 'b', 'c'].map((name) => directory.key('acme', name)?.version)).toEqual([2, 4, 5]);
    const found = ['old', 'new', 'gone', 'other'].map((hash) => directory.keyByHash(hash)?.name);
    expect(found).toEqual([undefined, 'a', undefined, 'c']);
  });
  fc.assert(property, { seed: 15, numRuns: 100 });
});

it("keeps a secret that moved, when its old key's removal arrives second", () => {
  expect(directoryOf([key('a', 1, 'x'), key('b', 3, 'x'), key('a', 2)]).keyByHash('x')?.name).toBe('b');
});

it('lists entries in the order of their first arrival, and ignores an unknown kind', () => {
  const names = Array.from({ length: 100 }, (_, index) => `key-${100 - index}`);
  const unknown = { kind: 'team', version: 1 } as unknown as DirectoryEntry;
  const directory = directoryOf([unknown, ...names.map((name) => key(name, 1)), key('key-100', 2)]);
  expect(directory.list('key').map(({ name }) => name)).toEqual(names);
});

it("tells a selector's subscriber only of changes to its value, and leaves earlier states as they were", () => {
  const directory = directoryOf([key('a', 1)]);
  const earlier = directory.select((state) => state).get();
  const listener = vi.fn();
  directory.select((state) => selectSettingsVersion(state, 'acme', 'a')).subscribe(listener);
  directory.merge([key('b', 2), key('a', 1)]);
  expect(listener).not.toHaveBeenCalled();
  directory.merge([key('a', 3)]);
  expect(listener).toHaveBeenCalledTimes(1);
  expect([...earlier.keys.values()]).toEqual([key('a', 1)]);
});
