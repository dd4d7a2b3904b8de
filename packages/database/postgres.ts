import pg from 'pg';
import { within } from '../base/waiting.ts';
import {
  CONNECTION_WAIT_MS,
  type Connection,
  type Driver,
  isOutage,
  NUMBER_TYPES,
  STATEMENT_TIMEOUT_MS,
} from './driver.ts';
import { MIGRATIONS_TABLE } from './migrate.ts';

const POOL_SIZE = 8;
const ANSWER_WAIT_MS = 5_000;
const CLOSE_WAIT_MS = 500;

/** A frozen process loses its locks after this long, so that another projector can go on. */
const IDLE_TRANSACTION_MS = 10_000;

/** Each transaction sets these, because poolers refuse start-up parameters. JIT costs more than a report takes. */
const BEGIN = `BEGIN; SET LOCAL idle_in_transaction_session_timeout = ${IDLE_TRANSACTION_MS};
  SET LOCAL statement_timeout = ${STATEMENT_TIMEOUT_MS}; SET LOCAL jit = off`;

/** Failures reach the query in progress or the next check; unheard, the event would end the process. */
function ignore(): void {}

export class PostgresDriver implements Driver {
  readonly #pool: pg.Pool;
  /** Health checks have their own connection, so that slow reports do not look like an outage. */
  readonly #watcher: pg.Client;
  readonly #clients = new Set<pg.Client>();

  constructor(connectionString: string) {
    const types = new pg.TypeOverrides();
    for (const type of NUMBER_TYPES) types.setTypeParser(type, Number);
    const settings = { connectionString, types, fallback_application_name: 'tollgate', keepAlive: true };
    this.#watcher = new pg.Client({
      ...settings,
      connectionTimeoutMillis: ANSWER_WAIT_MS,
      query_timeout: ANSWER_WAIT_MS,
    });
    this.#pool = new pg.Pool({
      ...settings,
      max: POOL_SIZE,
      connectionTimeoutMillis: CONNECTION_WAIT_MS,
      query_timeout: STATEMENT_TIMEOUT_MS,
    });
    this.#pool.on('error', ignore).on('connect', (client) => this.#track(client as unknown as pg.Client));
    this.#track(this.#watcher);
  }

  async open(): Promise<void> {
    await this.#watcher.connect();
  }

  async connect(): Promise<Connection> {
    const client = await this.#pool.connect();
    let broken = false;
    const run = (text: string, values?: unknown[]): Promise<pg.QueryResult> =>
      client.query(text, values).catch((error) => {
        broken ||= isOutage(error);
        throw error;
      });
    return {
      query: async (text, values) => (await run(text, values)).rows,
      begin: async () => void (await run(BEGIN)),
      script: async (text) => void (await run(text)),
      release: () => client.release(broken),
    };
  }

  /** Reads a table, so that a database that was emptied is migrated again. */
  async check(): Promise<void> {
    await this.#watcher.query(`SELECT FROM ${MIGRATIONS_TABLE}`);
  }

  async close(): Promise<void> {
    await within(Promise.allSettled([this.#pool.end(), this.#watcher.end()]), CLOSE_WAIT_MS);
    for (const client of this.#clients) client.connection.stream.destroy();
  }

  #track(client: pg.Client): void {
    this.#clients.add(client);
    client.on('error', ignore).on('end', () => this.#clients.delete(client));
  }
}
