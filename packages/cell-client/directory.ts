import { createStore } from '@xstate/store';
import { messageOf } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import { succeedsWithin } from '../base/waiting.ts';
import {
  type BreakerEntry,
  type DirectoryEntry,
  entryId,
  type KeyEntry,
  type OrganisationEntry,
  type RulesEntry,
  type TenantEntry,
} from '../contracts/directory.ts';
import { type Log, type LogRecord, readToEnd, type Tail } from '../log/log.ts';

/** How long a look-up that missed waits for the newest entries. */
const CATCH_UP_WAIT_MS = 1_000;

interface Copy {
  /** Rises with every change. The tables are changed in place, as there may be many thousands of entries. */
  version: number;
  entries: Map<string, DirectoryEntry>;
  keysByHash: Map<string, KeyEntry>;
}

function reindex({ keysByHash }: Copy, before: KeyEntry | undefined, after: KeyEntry): void {
  for (const { hash } of before?.settings?.secrets ?? []) if (keysByHash.get(hash) === before) keysByHash.delete(hash);
  for (const { hash } of after.settings?.secrets ?? []) keysByHash.set(hash, after);
}

function merge(copy: Copy, { entries }: { entries: DirectoryEntry[] }): Copy {
  let isChanged = false;
  for (const entry of entries) {
    const id = entryId(entry);
    const known = copy.entries.get(id);
    if (known !== undefined && known.version >= entry.version) continue;
    copy.entries.set(id, entry);
    if (entry.kind === 'key') reindex(copy, known as KeyEntry | undefined, entry);
    isChanged = true;
  }
  return isChanged ? { ...copy, version: copy.version + 1 } : copy;
}

/** This process's copy of the tenants, keys and breakers. It may lag; the cells have the last word. */
export class Directory {
  readonly #log: Log;
  readonly #logger: Logger;
  readonly #store = createStore({
    context: { version: 0, entries: new Map(), keysByHash: new Map() } as Copy,
    on: { merge },
  });
  #tail: Tail | undefined;
  #nextOffset = 0;
  #reading: Promise<void> | undefined;
  #nextReading: Promise<void> | undefined;

  constructor(log: Log, logger: Logger) {
    this.#log = log;
    this.#logger = logger;
  }

  static async open(log: Log, logger: Logger): Promise<Directory> {
    const directory = new Directory(log, logger);
    await directory.#readToEnd();
    directory.#tail = log.tail('directory', {
      onRecords: (_partition, records) => directory.#take(records),
      onError: (_partition, error) => logger.error({ cause: error.message }, 'the directory can no longer be followed'),
    });
    directory.#tail.follow(0, directory.#nextOffset);
    return directory;
  }

  tenant(tenant: string): TenantEntry | undefined {
    return this.#copy.entries.get(`tenant:${tenant}`) as TenantEntry | undefined;
  }

  key(tenant: string, name: string): KeyEntry | undefined {
    return this.#copy.entries.get(`key:${tenant}/${name}`) as KeyEntry | undefined;
  }

  keyByHash(hash: string): KeyEntry | undefined {
    return this.#copy.keysByHash.get(hash);
  }

  breaker(provider: string): BreakerEntry | undefined {
    return this.#copy.entries.get(`breaker:${provider}`) as BreakerEntry | undefined;
  }

  organisation(): OrganisationEntry | undefined {
    return this.#copy.entries.get('organisation') as OrganisationEntry | undefined;
  }

  /** The version of the rules that the partition is known to have switched to. */
  rules(partition: number): number | undefined {
    return (this.#copy.entries.get(`rules:${partition}`) as RulesEntry | undefined)?.rules;
  }

  /** Removed tenants and keys too, with null settings. */
  list<Kind extends DirectoryEntry['kind']>(kind: Kind): Extract<DirectoryEntry, { kind: Kind }>[] {
    return [...this.#copy.entries.values()].filter(
      (entry): entry is Extract<DirectoryEntry, { kind: Kind }> => entry.kind === kind,
    );
  }

  /** Takes entries from a reply, ahead of the tail. */
  merge(entries: DirectoryEntry[] | undefined): void {
    if (entries?.length) this.#store.trigger.merge({ entries });
  }

  /** Calls back after every change, until the returned function is called. */
  watch(listener: () => void): () => void {
    const subscription = this.#store.subscribe(listener);
    return () => subscription.unsubscribe();
  }

  /** Reads all that was published before now, if the log answers soon. Callers share one read at a time. */
  async catchUp(): Promise<void> {
    const start = (): Promise<void> => {
      this.#nextReading = undefined;
      this.#reading = this.#readToEnd().finally(() => {
        this.#reading = undefined;
      });
      return this.#reading;
    };
    this.#nextReading ??= this.#reading?.then(start, start);
    await succeedsWithin(this.#nextReading ?? start(), CATCH_UP_WAIT_MS);
  }

  async close(): Promise<void> {
    await this.#tail?.close();
  }

  get #copy(): Copy {
    return this.#store.getSnapshot().context;
  }

  async #readToEnd(): Promise<void> {
    for await (const records of readToEnd(this.#log, 'directory', 0, this.#nextOffset)) this.#take(records);
  }

  #take(records: LogRecord[]): void {
    for (const { offset, value } of records) {
      if (offset < this.#nextOffset) continue;
      this.#nextOffset = offset + 1;
      try {
        this.merge([JSON.parse(value)]);
      } catch (error) {
        this.#logger.error({ offset, cause: messageOf(error) }, 'a directory entry cannot be read');
      }
    }
  }
}
