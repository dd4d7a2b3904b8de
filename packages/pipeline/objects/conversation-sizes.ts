// The sizes of conversations in the database, for those that the cells have dropped or whose rules keep none.
import { LRUCache } from 'lru-cache';
import { within } from '../../base/waiting.ts';
import type { Migration, Sql } from '../../database/sql.ts';
import type { Ledger } from '../../ledger/index.ts';
import { BRIEF_WAIT_MS } from './owners.ts';

const MAX_REMEMBERED_SIZES = 10_000;

const SIZES_TABLE: Migration = {
  name: 'conversation-sizes-1',
  sql: 'CREATE TABLE conversation_sizes (name text PRIMARY KEY, tokens float8 NOT NULL)',
};

const UPSERT = 'INSERT INTO conversation_sizes VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET tokens =';

export class ConversationSizes {
  readonly #sql: Sql;
  /** A caller's next turn can overtake the write. */
  readonly #memory = new LRUCache<string, number>({ max: MAX_REMEMBERED_SIZES });

  constructor(ledger: Ledger) {
    this.#sql = ledger.withMigrations([SIZES_TABLE]);
  }

  /** Undefined while the database does not answer, since another replica may have added to it. */
  async read(name: string): Promise<number | undefined> {
    const reading = this.#sql.query<{ tokens: number }>('SELECT tokens FROM conversation_sizes WHERE name = $1', [
      name,
    ]);
    const rows = await within(reading, BRIEF_WAIT_MS).catch(() => undefined);
    return rows && Math.max(rows[0]?.tokens ?? 0, this.#memory.get(name) ?? 0);
  }

  async raise(name: string, tokens: number): Promise<void> {
    this.#memory.set(name, Math.max(tokens, this.#memory.get(name) ?? 0));
    await this.#sql.query(`${UPSERT} greatest(conversation_sizes.tokens, excluded.tokens)`, [name, tokens]);
  }

  async add(name: string, tokens: number): Promise<void> {
    await this.#sql.query(`${UPSERT} conversation_sizes.tokens + excluded.tokens`, [name, tokens]);
  }
}
