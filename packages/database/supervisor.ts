import { type CallError, gatewayError, messageOf } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import { Alarm, within } from '../base/waiting.ts';
import { type Connection, type Driver, inTransaction, isOutage } from './driver.ts';
import { applyMigrations } from './migrate.ts';
import type { Migration, Queryable, Sql } from './sql.ts';

const CHECK_EVERY_MS = 1_000;
const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 2_000;

/** Queries wait this long for the first opening, which for PGlite takes seconds. Later outages fail at once. */
const FIRST_OPENING_WAIT_MS = 30_000;

export interface Supervised {
  makeDriver(): Driver;
  /** Runs at each opening, before any query. */
  prepare(connection: Connection): Promise<void>;
  logger: Logger;
}

function unavailable(cause: string): CallError {
  return gatewayError('ledger_unavailable', `The ledger is unavailable: ${cause}`, { retryAfterSeconds: 1 });
}

/** Keeps a database open in the background, and turns its outages into `ledger_unavailable`. */
export class Supervisor implements Sql {
  readonly #options: Supervised;
  readonly #alarm = new Alarm();
  readonly #firstOpening: Promise<void>;
  readonly #running: Promise<void>;
  #endFirstOpening = (): void => {};
  #interrupt = (): void => {};
  #driver: Driver | undefined;
  #problem: string | undefined;
  #closed = false;
  #openings = 0;

  constructor(options: Supervised) {
    this.#options = options;
    this.#firstOpening = new Promise((resolve) => {
      this.#endFirstOpening = resolve;
    });
    this.#running = this.#run();
  }

  get ready(): boolean {
    return this.#driver !== undefined;
  }

  /** Rises whenever the database is opened, when it may be a new one. */
  get openings(): number {
    return this.#openings;
  }

  query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    return this.#withConnection((connection) => connection.query<Row>(text, values));
  }

  transaction<Result>(work: (transaction: Queryable) => Promise<Result>): Promise<Result> {
    return this.#withConnection((connection) => inTransaction(connection, () => work(connection)));
  }

  migrate(migrations: readonly Migration[]): Promise<void> {
    return this.#withConnection((connection) => applyMigrations(connection, migrations));
  }

  close(): Promise<void> {
    this.#closed = true;
    this.#interrupt();
    this.#alarm.ring();
    return this.#running;
  }

  async #withConnection<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    if (!this.#driver) await within(this.#firstOpening, FIRST_OPENING_WAIT_MS);
    if (!this.#driver) throw unavailable(this.#closed ? 'it is closed' : (this.#problem ?? 'it is starting'));
    const translate = (error: unknown): never => {
      if (!isOutage(error)) throw error;
      this.#alarm.ring();
      throw unavailable(messageOf(error));
    };
    const connection = await this.#driver.connect().catch(translate);
    try {
      return await work({
        query: <Row>(text: string, values?: unknown[]) => connection.query<Row>(text, values).catch(translate),
        begin: () => connection.begin().catch(translate),
        script: (text) => connection.script(text).catch(translate),
        release: connection.release,
      });
    } finally {
      connection.release();
    }
  }

  async #run(): Promise<void> {
    let retryMs = FIRST_RETRY_MS;
    while (!this.#closed) {
      const openings = this.#openings;
      await this.#serve().catch((error) => this.#report(error));
      this.#endFirstOpening();
      retryMs = this.#openings > openings ? FIRST_RETRY_MS : Math.min(2 * retryMs, LONGEST_RETRY_MS);
      if (!this.#closed) await this.#alarm.sleep(retryMs);
    }
  }

  /** Opens the database, and checks it until it fails or is closed. */
  async #serve(): Promise<void> {
    const driver = this.#options.makeDriver();
    try {
      await new Promise<void>((resolve, reject) => {
        this.#interrupt = resolve;
        this.#open(driver).then(resolve, reject);
      });
      if (this.#closed) return;
      this.#announce(driver);
      for (await this.#alarm.sleep(CHECK_EVERY_MS); !this.#closed; await this.#alarm.sleep(CHECK_EVERY_MS)) {
        await driver.check();
      }
    } catch (error) {
      this.#report(error);
    } finally {
      this.#driver = undefined;
      await driver.close();
    }
  }

  async #open(driver: Driver): Promise<void> {
    await driver.open();
    const connection = await driver.connect();
    await this.#options.prepare(connection).finally(connection.release);
  }

  #announce(driver: Driver): void {
    if (this.#problem !== undefined) this.#options.logger.info({}, 'the ledger is available again');
    this.#problem = undefined;
    this.#driver = driver;
    this.#openings++;
    this.#endFirstOpening();
  }

  #report(error: unknown): void {
    const cause = messageOf(error);
    if (cause !== this.#problem) this.#options.logger.error({ cause }, 'the ledger is unavailable; calls go on');
    this.#problem = cause;
  }
}
