// OpenAI bills all of a `conversation` as input on every turn, so a hold needs its size, which no request shows.
import { LRUCache } from 'lru-cache';
import { messageOf } from '../../base/errors.ts';
import { within } from '../../base/waiting.ts';
import { nameOfObject } from '../../contracts/objects.ts';
import type { Migration, Sql } from '../../database/sql.ts';
import type { CallerRequest } from '../../dialects/wire.ts';
import type { AttemptReport, Services, Stage } from '../../pipeline/call.ts';

const MAX_REMEMBERED_SIZES = 10_000;
const READ_WAIT_MS = 1_000;

const SIZES_TABLE: Migration = {
  name: 'conversation-sizes-1',
  sql: 'CREATE TABLE conversation_sizes (name text PRIMARY KEY, tokens float8 NOT NULL)',
};

export function conversationOf({ providerState, providerStateId }: CallerRequest): string | undefined {
  return providerState === 'conversation' ? providerStateId : undefined;
}

/** The most tokens that a call on each conversation has used, for every replica. */
export class ConversationSizes {
  readonly #services: Services;
  readonly #sql: Sql;
  readonly #memory = new LRUCache<string, number>({ max: MAX_REMEMBERED_SIZES });

  constructor(services: Services) {
    this.#services = services;
    this.#sql = services.ledger.withMigrations([SIZES_TABLE]);
    services.events.on('attemptEnded', (report) => this.#note(report));
  }

  readonly stage: Stage = (call, next) => {
    const id = conversationOf(call.request);
    if (id === undefined) return next(call);
    return this.#sizeOf(nameOfObject(id)).then((storedTokens) => next({ ...call, storedTokens }));
  };

  /** Another replica may have added to it, so memory is enough only while the ledger is down. */
  async #sizeOf(name: string): Promise<number> {
    const reading = this.#sql.query<{ tokens: number }>('SELECT tokens FROM conversation_sizes WHERE name = $1', [
      name,
    ]);
    const rows = await within(reading, READ_WAIT_MS).catch(() => undefined);
    return Math.max(rows?.[0]?.tokens ?? 0, this.#memory.get(name) ?? 0);
  }

  #note({ call, used }: AttemptReport): void {
    const id = conversationOf(call.request);
    if (id === undefined || used === undefined) return;
    const name = nameOfObject(id);
    const tokens = Math.max(used.usage.inputTokens + used.usage.outputTokens, this.#memory.get(name) ?? 0);
    this.#memory.set(name, tokens);
    const statement = `INSERT INTO conversation_sizes VALUES ($1, $2)
      ON CONFLICT (name) DO UPDATE SET tokens = greatest(conversation_sizes.tokens, excluded.tokens)`;
    this.#sql.query(statement, [name, tokens]).catch((error) => {
      this.#services.logger.warn({ cause: messageOf(error) }, "a conversation's size could not be stored");
    });
  }
}
