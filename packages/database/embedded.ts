import { resolve } from 'node:path';
import { messageOf } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import { Thread } from '../base/threads.ts';
import { within } from '../base/waiting.ts';
import {
  BATCH_YOUNG_GENERATION_MB,
  CONNECTION_WAIT_MS,
  type Connection,
  type Driver,
  STATEMENT_TIMEOUT_MS,
  sqlStateOf,
} from './driver.ts';
import { EmbeddedFolder } from './embedded-folder.ts';
import type { EmbeddedRequest } from './embedded-thread.ts';

const THREAD = {
  name: "The database's thread",
  module: '#dist/packages/database/embedded-thread.js',
  youngGenerationMb: BATCH_YOUNG_GENERATION_MB,
};

const MAX_WAITERS = 1_000;
const CLOSE_WAIT_MS = 5_000;
const UPKEEP_EVERY_MS = 30_000;

/** These SQLSTATE codes mean corrupt data, corrupt indexes or missing files. */
const DAMAGE_STATES = /^(?:XX00[12]|58P01)$/;

/** PGlite is restarted after an internal error, an I/O error or a full disk. */
const RESTART_STATES = /^(?:XX|58|53100)/;

/** A database that fails soon after opening, this many times in a row, is treated as damaged. */
const MAX_SHORT_LIVES = 3;
const SHORT_LIFE_MS = 15_000;
const shortLives = new Map<string, number>();

const DOUBT = 'its files changed while it was closed, or it was open during a copy or a restart of the machine';

const BLOATED_TABLES = `SELECT relid::regclass::text AS name FROM pg_stat_user_tables
  WHERE n_dead_tup > 1000 + n_live_tup / 5`;

/** A full disk is no damage. A quota or a limit on the size of files acts like one, but has no SQLSTATE of its own. */
function isDiskFull(error: unknown): boolean {
  const state = sqlStateOf(error);
  return state === '53100' || (state === 'XX000' && /(?:Quota exceeded|File too large)$/.test(messageOf(error)));
}

/** PGlite in a worker thread. It has one connection, which callers take in turn. */
export class EmbeddedDriver implements Driver {
  readonly #folder: EmbeddedFolder;
  readonly #logger: Logger;
  readonly #thread = new Thread<EmbeddedRequest, unknown[]>(THREAD);
  #lastTurn: Promise<unknown> = Promise.resolve();
  #waiters = 0;
  #opened = false;
  #closing = false;
  #failure: unknown;
  #damage: string | undefined;
  #upkeepAt = performance.now();
  readonly #madeAt = performance.now();

  constructor(dataDir: string, logger: Logger) {
    this.#folder = new EmbeddedFolder(resolve(dataDir));
    this.#logger = logger;
  }

  async open(): Promise<void> {
    const condition = await this.#folder.condition();
    if (condition === 'doubtful') await this.#setAside(DOUBT);
    if (condition === 'sound') await this.#folder.markOpen();
    else await this.#folder.makeEmpty();
    try {
      await this.#ask({ type: 'open', path: this.#folder.databasePath });
    } catch (error) {
      const isDamaged = condition === 'sound' && !this.#closing && !isDiskFull(error);
      if (isDamaged) this.#damage = `it does not start: ${messageOf(error)}`;
      throw error;
    }
    await this.#folder.markOpen();
    this.#opened = true;
  }

  async connect(): Promise<Connection> {
    const release = await this.#takeTurn();
    const script = async (text: string): Promise<void> => void (await this.#ask({ type: 'script', text }));
    return {
      query: <Row>(text: string, values?: unknown[]) => this.#ask({ type: 'query', text, values }) as Promise<Row[]>,
      begin: () => script('BEGIN'),
      script,
      release,
    };
  }

  async check(): Promise<void> {
    const failure = this.#failure ?? this.#thread.ended;
    if (failure) throw failure;
    if ((await this.#folder.condition()) === 'absent') throw new Error('its folder was removed');
    if (performance.now() - this.#upkeepAt >= UPKEEP_EVERY_MS) await this.#keepUp();
  }

  async close(): Promise<void> {
    this.#closing = true;
    this.#countShortLife();
    const healthy = this.#opened && !this.#failure;
    const closed = healthy && (await within(this.#shutDown(), CLOSE_WAIT_MS).catch(() => false));
    await this.#thread.terminate();
    if (this.#damage) await this.#setAside(this.#damage);
    else if (closed && (await this.#folder.condition()) !== 'absent') await this.#folder.markClosed();
  }

  #countShortLife(): void {
    const failed = this.#opened && this.#failure && !isDiskFull(this.#failure);
    const short = failed && performance.now() - this.#madeAt < SHORT_LIFE_MS;
    const count = short ? (shortLives.get(this.#folder.path) ?? 0) + 1 : 0;
    shortLives.set(this.#folder.path, count % MAX_SHORT_LIVES);
    if (count === MAX_SHORT_LIVES) this.#damage ??= `it keeps failing: ${messageOf(this.#failure)}`;
  }

  async #shutDown(): Promise<boolean> {
    const release = await this.#takeTurn();
    await this.#ask({ type: 'close' }).finally(release);
    return true;
  }

  /** PGlite has no background processes, so nothing else vacuums it or trims its journal. */
  async #keepUp(): Promise<void> {
    const release = await this.#takeTurn().catch(() => undefined);
    if (!release) return;
    try {
      const tables = (await this.#ask({ type: 'query', text: BLOATED_TABLES })) as { name: string }[];
      for (const { name } of tables) await this.#ask({ type: 'script', text: `VACUUM ${name}` });
      await this.#ask({ type: 'script', text: 'CHECKPOINT' });
      this.#upkeepAt = performance.now();
    } finally {
      release();
    }
  }

  async #takeTurn(): Promise<() => void> {
    if (this.#waiters >= MAX_WAITERS) throw new Error(`${MAX_WAITERS} queries are already waiting`);
    const previous = this.#lastTurn.then(() => true);
    let release = (): void => {};
    const released = new Promise<void>((done) => {
      release = done;
    });
    this.#lastTurn = previous.then(() => released);
    this.#waiters++;
    const granted = await within(previous, CONNECTION_WAIT_MS);
    this.#waiters--;
    if (granted) return release;
    release();
    throw new Error('it is busy with another query');
  }

  async #ask(request: EmbeddedRequest): Promise<unknown[]> {
    if (this.#failure) throw this.#failure;
    try {
      const rows = await within(this.#thread.ask(request), STATEMENT_TIMEOUT_MS);
      if (rows === undefined) throw new Error(`a statement ran for over ${STATEMENT_TIMEOUT_MS} ms`);
      return rows;
    } catch (error) {
      const state = sqlStateOf(error);
      if (state === undefined || RESTART_STATES.test(state)) this.#failure = error;
      if (state !== undefined && DAMAGE_STATES.test(state)) this.#damage = messageOf(error);
      throw error;
    }
  }

  async #setAside(cause: string): Promise<void> {
    await this.#folder.setAside();
    this.#logger.error(
      { cause, movedTo: this.#folder.asidePath },
      'the embedded ledger is damaged: it was set aside, and is being rebuilt from the event log',
    );
  }
}
