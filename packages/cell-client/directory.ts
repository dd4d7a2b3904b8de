import type { Selection } from '@xstate/store';
import { messageOf } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import { succeedsWithin } from '../base/waiting.ts';
import type {
  BreakerEntry,
  DirectoryEntry,
  KeyEntry,
  OrganisationEntry,
  PricesEntry,
  TenantEntry,
} from '../contracts/directory.ts';
import { type Log, type LogRecord, readToEnd, type Tail } from '../log/log.ts';
import {
  createDirectoryStore,
  type DirectoryEvent,
  type DirectoryState,
  keyId,
  selectEntries,
} from './directory-store.ts';

/** How long a look-up that missed waits for the newest entries. */
const CATCH_UP_WAIT_MS = 1_000;

/** This process's copy of the tenants, keys and breakers. It may lag; the cells have the last word. */
export class Directory {
  readonly #log: Log;
  readonly #logger: Logger;
  readonly #store = createDirectoryStore((before, after) => this.#indexSecrets(before, after));
  /** Every call finds its key here. Among 10,000 hashes, a `Map` took 0.15 µs and a persistent map 1.4 µs. */
  readonly #keysByHash = new Map<string, KeyEntry>();
  /** The log keeps every entry, so this outlives the removal of a key or its tenant. */
  readonly #revokedByHash = new Map<string, KeyEntry>();
  readonly #waitingKeys = new Map<string, KeyEntry>();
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
    return this.#state.tenants.get(tenant);
  }

  key(tenant: string, name: string): KeyEntry | undefined {
    return this.#state.keys.get(keyId(tenant, name));
  }

  /** A secret that was ever revoked gives the key as it was then, whichever key has that secret now. */
  keyByHash(hash: string): KeyEntry | undefined {
    return this.#revokedByHash.get(hash) ?? this.#keysByHash.get(hash);
  }

  /** The admin API's working keys that went with their tenant, as they were then. */
  waitingKeys(): KeyEntry[] {
    return [...this.#waitingKeys.values()];
  }

  breaker(provider: string): BreakerEntry | undefined {
    return this.#state.breakers.get(provider);
  }

  organisation(): OrganisationEntry | undefined {
    return this.#state.organisation;
  }

  prices(): PricesEntry | undefined {
    return this.#state.prices;
  }

  /** The version of the rules that the partition is known to have switched to. */
  rules(partition: number): number | undefined {
    return this.#state.rules.get(partition)?.rules;
  }

  /** A number that grows whenever the partition's time is set back. */
  clockTerm(partition: number): number {
    return this.#state.rules.get(partition)?.version ?? 0;
  }

  /** Lists the entries of a kind. Removed tenants and keys are included, with null settings. */
  list<Kind extends DirectoryEntry['kind']>(kind: Kind): Extract<DirectoryEntry, { kind: Kind }>[] {
    return selectEntries(this.#state, kind) as Extract<DirectoryEntry, { kind: Kind }>[];
  }

  /** Derives a value from the state. Its subscribers hear only of changes to that value. */
  select<Value>(selector: (state: DirectoryState) => Value): Selection<Value> {
    return this.#store.select(selector);
  }

  /** Takes entries from the log, or sooner from a reply. An entry of a kind that this build lacks is ignored. */
  merge(entries: DirectoryEntry[] | undefined): void {
    for (const entry of entries ?? []) {
      if (entry.kind === 'key' && entry.settings?.revoked) {
        for (const { hash } of entry.settings.secrets) this.#revokedByHash.set(hash, entry);
      }
      this.#store.send({ type: `${entry.kind}Changed`, entry } as DirectoryEvent);
    }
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

  get #state(): DirectoryState {
    return this.#store.getSnapshot().context;
  }

  #indexSecrets(before: KeyEntry | undefined, after: KeyEntry): void {
    for (const { hash } of before?.settings?.secrets ?? []) {
      // The secret may have moved to another key, whose entry came first.
      if (this.#keysByHash.get(hash) === before) this.#keysByHash.delete(hash);
    }
    for (const { hash } of after.settings?.secrets ?? []) this.#keysByHash.set(hash, after);
    const id = keyId(after.tenant, after.name);
    const isWaiting = after.settings === null && before?.owner === 'api' && before.settings?.revoked === false;
    if (isWaiting) this.#waitingKeys.set(id, before);
    else this.#waitingKeys.delete(id);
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
