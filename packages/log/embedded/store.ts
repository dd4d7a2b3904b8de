import { chmodSync, mkdirSync } from 'node:fs';
import { open, type RootDatabase } from 'lmdb';
import type { Bounds, Topic } from '../log.ts';
import { lockFolder } from './folder-lock.ts';
import { logFileOf, requireIntact } from './log-file.ts';
import { refuseIfRetired } from './retirement.ts';

const READ_LIMIT_CHARACTERS = 1_000_000;
/** Keeps a trim from holding up the commits behind it. */
const TRIM_LIMIT_CHUNKS = 1000;
const INSTALLATION_KEY = 'installation';

export interface Place {
  topic: Topic;
  partition: number;
}

export interface Chunk extends Place {
  /** The offset after its last record, which is also its key. */
  end: number;
  text: string;
}

export interface StoreOptions {
  dataDir: string;
  evenIfRetired?: boolean | undefined;
}

/** The LMDB file. Every method blocks, so it runs in a thread of its own. */
export class Store {
  readonly #database: RootDatabase<string>;
  readonly #unlock: () => Promise<void>;

  constructor({ dataDir, evenIfRetired }: StoreOptions) {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    chmodSync(dataDir, 0o700);
    this.#unlock = lockFolder(dataDir);
    try {
      if (!evenIfRetired) refuseIfRetired(dataDir);
      requireIntact(dataDir);
      this.#database = open({ path: logFileOf(dataDir), encoding: 'string', overlappingSync: false });
    } catch (error) {
      void this.#unlock();
      throw error;
    }
  }

  /** Stores the record unless there is one, and returns the one that counts. */
  install(proposed: string): string {
    const stored = this.#database.get(INSTALLATION_KEY);
    if (stored === undefined) this.#write(() => this.#database.putSync(INSTALLATION_KEY, proposed));
    return stored ?? proposed;
  }

  bounds(places: Place[]): Bounds[] {
    return places.map(({ topic, partition }) => {
      const start = Number(this.#database.get(['start', topic, partition]) ?? 0);
      const range = { start: [topic, partition, Infinity], end: [topic, partition, 0], reverse: true, limit: 1 };
      const [last] = this.#database.getKeys(range);
      return { start, end: Math.max(start, Array.isArray(last) ? Number(last[2]) : 0) };
    });
  }

  /** Writes the chunks atomically, and returns once they are synced. */
  commit(chunks: Chunk[]): void {
    this.#write(() => {
      for (const { topic, partition, end, text } of chunks) this.#database.putSync([topic, partition, end], text);
    });
  }

  /** Reads chunks from the one that holds `from`, up to the one that ends at `to`. */
  read({ topic, partition, from, to }: Place & { from: number; to: number }): string[] {
    const texts: string[] = [];
    let characters = 0;
    const range = { start: [topic, partition, from + 1], end: [topic, partition, to + 1] };
    for (const { value } of this.#database.getRange(range)) {
      characters += value.length;
      if (characters > READ_LIMIT_CHARACTERS && texts.length > 0) break;
      texts.push(value);
    }
    return texts;
  }

  /** Returns whether there may be more to remove. */
  trim({ topic, partition, start }: Place & { start: number }): boolean {
    const range = { start: [topic, partition, 0], end: [topic, partition, start + 1], limit: TRIM_LIMIT_CHUNKS };
    const keys = [...this.#database.getKeys(range)];
    this.#write(() => {
      this.#database.putSync(['start', topic, partition], String(start));
      for (const key of keys) this.#database.removeSync(key);
    });
    return keys.length === TRIM_LIMIT_CHUNKS;
  }

  async close(): Promise<void> {
    await this.#database.close();
    await this.#unlock();
  }

  #write(change: () => void): void {
    this.#database.transactionSync(() => void change());
  }
}
