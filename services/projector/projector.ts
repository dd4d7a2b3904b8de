import { messageOf } from '../../packages/base/errors.ts';
import type { Logger } from '../../packages/base/logger.ts';
import { Thread } from '../../packages/base/threads.ts';
import { Alarm } from '../../packages/base/waiting.ts';
import { BATCH_YOUNG_GENERATION_MB } from '../../packages/database/driver.ts';
import type { Ledger } from '../../packages/ledger/index.ts';
import { StalePositionError, writeBatch } from '../../packages/ledger/projection/batch.ts';
import {
  createPositions,
  markHalted,
  type Position,
  readPositions,
} from '../../packages/ledger/projection/positions.ts';
import type { Log } from '../../packages/log/log.ts';
import { Feed } from './feed.ts';
import type { Projected, Run } from './project-thread.ts';

/** The pause after a batch grows with its size: a quiet ledger is prompt, and a busy one writes large batches. */
const PAUSE_PER_RECORD_MS = 5;
const LONGEST_PAUSE_MS = 200;

/** How soon an idle projector notices that the ledger was emptied or restored. */
const COMPARE_EVERY_MS = 1_000;
const RETRY_MS = 100;
const LONGEST_RETRY_MS = 2_000;

const THREAD = {
  name: "The projector's thread",
  module: '#dist/services/projector/project-thread.js',
  youngGenerationMb: BATCH_YOUNG_GENERATION_MB,
};

export interface ProjectorOptions {
  log: Log;
  ledger: Ledger;
  logger: Logger;
}

/** Copies the partitions that it is given from `events` to the ledger. */
export class Projector {
  readonly #options: ProjectorOptions;
  readonly #feed: Feed;
  /** Ends the wait for records. */
  readonly #work = new Alarm();
  /** Ends the pause between batches. */
  readonly #hurry = new Alarm();
  /** The stored position of each partition that is followed or halted. */
  readonly #positions = new Map<number, Position>();
  readonly #halted = new Set<number>();
  readonly #running: Promise<void>;
  #thread = new Thread<Run[], Projected>(THREAD);
  #assigned: number[] | undefined;
  #compareAt = 0;
  /** The last failure that was logged. */
  #problem: string | undefined;
  #retryMs = RETRY_MS;
  #failing = false;
  #stopping = false;

  constructor(options: ProjectorOptions) {
    this.#options = options;
    this.#feed = new Feed(options.log, {
      onRecords: () => {
        this.#work.ring();
        if (this.#feed.full) this.#hurry.ring();
      },
      onError: (partition, error) => this.#halt(partition, error.message),
    });
    this.#running = this.#run();
  }

  get ready(): boolean {
    const working = !this.#failing && this.#halted.size === 0 && !this.#stopping;
    return working && this.#assigned !== undefined && this.#options.ledger.ready;
  }

  assign(partitions: number[]): void {
    this.#assigned = partitions;
    this.#compareAt = 0;
    this.#work.ring();
  }

  /** Writes what has arrived, then ends. */
  async stop(): Promise<void> {
    this.#stopping = true;
    this.#work.ring();
    this.#hurry.ring();
    await this.#running;
    await Promise.all([this.#feed.close(), this.#thread.terminate()]);
  }

  async #run(): Promise<void> {
    for (let last = false; !last; ) {
      last = this.#stopping;
      const pauseMs = this.#options.ledger.ready ? await this.#step().catch((error) => this.#fail(error)) : RETRY_MS;
      if (this.#stopping) continue;
      if (pauseMs > 0) await this.#hurry.sleep(pauseMs);
      else await this.#work.sleep(COMPARE_EVERY_MS);
    }
  }

  /** Returns the pause before the next step, or 0 to wait for records. */
  async #step(): Promise<number> {
    if (performance.now() >= this.#compareAt) await this.#compare();
    const runs = this.#feed.take().map(([partition, records]) => ({
      from: this.#positions.get(partition) as Position,
      lines: records.map((record) => record.value),
      offsets: records.map((record) => record.offset),
    }));
    if (runs.length > 0) {
      await this.#write(runs);
      this.#problem = undefined;
      this.#retryMs = RETRY_MS;
    }
    this.#failing = false;
    const records = runs.reduce((sum, run) => sum + run.lines.length, 0);
    return Math.min(records * PAUSE_PER_RECORD_MS, LONGEST_PAUSE_MS);
  }

  async #write(runs: Run[]): Promise<void> {
    if (this.#thread.ended) this.#thread = new Thread(THREAD);
    const { moves, rows, breaks } = await this.#thread.ask(runs);
    await writeBatch(this.#options.ledger.sql, moves, rows);
    for (const move of moves) this.#positions.set(move.partition, move);
    for (const { partition, cause } of breaks) this.#halt(partition, cause);
  }

  /** Follows each assigned partition from its stored position, unless it already does. */
  async #compare(): Promise<void> {
    const { sql } = this.#options.ledger;
    const { partitions } = this.#options.log.installation;
    this.#compareAt = performance.now() + COMPARE_EVERY_MS;
    let stored = await readPositions(sql);
    if (stored.length < partitions) {
      await createPositions(sql, partitions);
      stored = await readPositions(sql);
    }
    for (const position of stored) {
      const { partition } = position;
      if (!this.#assigned?.includes(partition)) {
        this.#forget(partition);
        continue;
      }
      if (this.#positions.get(partition)?.hash !== position.hash) this.#follow(position);
      if (position.halted !== this.#halted.has(partition)) await markHalted(sql, position, !position.halted);
    }
  }

  #follow(position: Position): void {
    const { epoch } = this.#options.log.installation;
    // Offsets start again when history moves to another log. The chain drops what the ledger already has.
    const nextOffset = position.epoch === epoch ? position.nextOffset : 0;
    this.#forget(position.partition);
    this.#positions.set(position.partition, { ...position, epoch, nextOffset });
    this.#feed.follow(position.partition, nextOffset);
  }

  #forget(partition: number): void {
    if (this.#positions.delete(partition)) this.#feed.drop(partition);
    this.#halted.delete(partition);
  }

  #halt(partition: number, cause: string): void {
    this.#feed.drop(partition);
    this.#halted.add(partition);
    this.#compareAt = 0;
    this.#work.ring();
    this.#options.logger.error(
      { partition, cause },
      'the event log does not continue the ledger, so this partition is halted. Check it with "tollgate audit ' +
        'verify"; if the log was restored from a backup, run "tollgate ledger rebuild"',
    );
  }

  /** The batch is lost, so everything starts again from what the ledger holds. */
  #fail(error: unknown): number {
    for (const partition of [...this.#positions.keys()]) this.#forget(partition);
    this.#compareAt = 0;
    if (error instanceof StalePositionError) return RETRY_MS;
    const cause = messageOf(error);
    if (cause !== this.#problem) this.#options.logger.error({ cause }, 'the projector cannot write, and will retry');
    this.#problem = cause;
    this.#failing = true;
    this.#retryMs = Math.min(2 * this.#retryMs, LONGEST_RETRY_MS);
    return this.#retryMs;
  }
}
