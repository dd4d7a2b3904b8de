import { messageOf } from '../../../base/errors.ts';
import { SOURCE_HEADER, sourceText, type TopicSource } from '../../../contracts/batch.ts';
import { type KafkaRecord, recordsOf } from './batches.ts';
import { type Brokers, pause } from './brokers.ts';
import type { Group } from './group.ts';
import { Progress } from './progress.ts';
import type { Place } from './protocol.ts';
import { PartitionReader } from './reader.ts';

const COMMIT_INTERVAL_MS = 500;
/** An idle partition commits too, so that its next owner has few results to look through. */
const IDLE_COMMIT_INTERVAL_MS = 30_000;
const LAST_COMMIT_WAIT_MS = 5_000;
/** Covers a write that was under way at a commit, and a broker that stamps records by a clock that is behind. */
const LOOK_BACK_MS = 60_000;

/** What works on an intake's records. */
export interface RecordHandler {
  /** Resolves when it can take another record, or on the signal. */
  room(withdrawn: AbortSignal): Promise<void>;
  /** True once the record's result is published, and false if it was left alone after the signal. */
  handle(record: KafkaRecord, source: TopicSource, withdrawn: AbortSignal): Promise<boolean>;
}

export interface TenureParts {
  brokers: Brokers;
  group: Group;
  resultsTopic: string;
  handler: RecordHandler;
}

/** One spell of owning a partition: finds what is already done, hands out the rest, and commits. */
export class Tenure {
  /** Resolves once nothing of it is running. */
  readonly ended: Promise<void>;
  readonly #parts: TenureParts;
  readonly #place: Place;
  readonly #withdrawn = new AbortController();
  readonly #lost = new AbortController();
  readonly #reader: PartitionReader;
  readonly #running = new Set<Promise<void>>();
  /** Apart from `#reader`, which may be in a long poll. Set once the progress is known. */
  #endReader: PartitionReader | undefined;
  #progress = new Progress(0);
  #isChanged = false;

  constructor(parts: TenureParts, place: Place) {
    this.#parts = parts;
    this.#place = place;
    this.#reader = new PartitionReader(parts.brokers, place, this.#withdrawn.signal);
    this.ended = this.#run().catch((error) => this.#report(error));
  }

  /** The records from the first that is not done to the partition's end. For one caller at a time. */
  async lag(): Promise<number> {
    const end = await this.#endReader?.end().catch(() => 0);
    return Math.max(0, (end ?? 0) - this.#progress.offset);
  }

  /** Starts no more calls, and commits when the running ones have their results. */
  release(): void {
    this.#withdrawn.abort();
  }

  /** As `release`, but the offsets are no longer ours to commit. */
  lose(): void {
    this.#lost.abort();
    this.release();
  }

  async #run(): Promise<void> {
    await this.#recover();
    this.#endReader = new PartitionReader(this.#parts.brokers, this.#place, this.#withdrawn.signal);
    // Whoever comes next must know to look for results, before there are any.
    await this.#commit(this.#withdrawn.signal, false);
    const drained = new AbortController();
    const committing = this.#keepCommitting(AbortSignal.any([drained.signal, this.#lost.signal])).catch(() => {});
    await this.#read().catch((error) => this.#report(error));
    await Promise.all(this.#running);
    drained.abort();
    await committing;
    await this.#commit(AbortSignal.any([this.#lost.signal, abortAfter(LAST_COMMIT_WAIT_MS)]), true);
  }

  #report(error: unknown): void {
    if (this.#withdrawn.signal.aborted) return;
    this.#parts.brokers.logger.error({ ...this.#place, cause: messageOf(error) }, 'an intake starts a partition again');
    this.release();
  }

  async #recover(): Promise<void> {
    const { brokers, group, resultsTopic } = this.#parts;
    const committed = await brokers.persist(`Reading the offsets of ${this.#place.topic}`, this.#withdrawn.signal, () =>
      group.committed(this.#place.partition),
    );
    const { progress, sinceMs } = Progress.restore(committed ?? { offset: await this.#reader.start(), metadata: '' });
    this.#progress = progress;
    if (sinceMs === undefined || progress.offset >= (await this.#reader.end())) return;
    await brokers.persist(`Finding ${resultsTopic}`, this.#withdrawn.signal, () => brokers.refresh());
    for (const partition of brokers.partitionsOf(resultsTopic)) await this.#findResults(partition, sinceMs);
  }

  /** Marks what an owner that died had published after its last commit. */
  async #findResults(partition: number, sinceMs: number): Promise<void> {
    const { brokers, resultsTopic: topic } = this.#parts;
    const scanned = new AbortController();
    const reader = new PartitionReader(
      brokers,
      { topic, partition },
      AbortSignal.any([scanned.signal, this.#withdrawn.signal]),
    );
    const start = await reader.offsetAt(sinceMs);
    for await (const { headers } of start < 0 ? [] : reader.records(start, await reader.end())) {
      const source = headers.get(SOURCE_HEADER) ?? '';
      const offset = Number(source.slice(source.lastIndexOf('/') + 1));
      if (Number.isSafeInteger(offset) && source === sourceText({ ...this.#place, offset }))
        this.#progress.finish(offset);
    }
    scanned.abort();
  }

  async #read(): Promise<void> {
    for (let offset = this.#progress.offset; ; ) {
      const batches = await this.#reader.fetch(offset, true);
      for (const batch of batches ?? []) {
        for await (const record of recordsOf(batch, offset)) {
          this.#finish(offset, record.offset);
          offset = record.offset + 1;
          if (!this.#progress.isDone(record.offset)) await this.#start(record);
        }
        // Markers, aborted records and compacted ones have offsets too.
        this.#finish(offset, batch.nextOffset);
        offset = Math.max(offset, batch.nextOffset);
      }
      if (batches === undefined) offset = await this.#restart(offset);
    }
  }

  async #start(record: KafkaRecord): Promise<void> {
    const [{ handler }, { signal }, { offset }] = [this.#parts, this.#withdrawn, record];
    await handler.room(signal);
    signal.throwIfAborted();
    const running: Promise<void> = handler
      .handle(record, { ...this.#place, offset }, signal)
      .then((isPublished) => this.#finish(offset, isPublished ? offset + 1 : offset))
      .catch((error) => this.#report(error))
      .finally(() => this.#running.delete(running));
    this.#running.add(running);
  }

  async #restart(missing: number): Promise<number> {
    const start = await this.#reader.start();
    const fields = { ...this.#place, missing, start };
    this.#parts.brokers.logger.error(
      fields,
      'requests expired unread or the topic was replaced; reading from its start',
    );
    if (start < missing) {
      await Promise.all(this.#running);
      this.#progress = new Progress(start);
    }
    this.#finish(missing, start);
    return start;
  }

  #finish(start: number, end: number): void {
    this.#progress.finish(start, end);
    this.#isChanged ||= end > start;
  }

  async #keepCommitting(signal: AbortSignal): Promise<void> {
    for (let idleMs = 0; ; idleMs += COMMIT_INTERVAL_MS) {
      await pause(COMMIT_INTERVAL_MS, signal);
      if (signal.aborted) return;
      if (!this.#isChanged && idleMs < IDLE_COMMIT_INTERVAL_MS) continue;
      [this.#isChanged, idleMs] = [false, 0];
      await this.#commit(signal, false);
    }
  }

  #commit(signal: AbortSignal, isLast: boolean): Promise<void> {
    const { brokers, group } = this.#parts;
    return brokers.persist(`Committing the offsets of ${this.#place.topic}`, signal, async () => {
      const checkpoint = this.#progress.checkpoint(isLast ? undefined : Date.now() - LOOK_BACK_MS);
      if (checkpoint !== undefined) await group.commit(this.#place.partition, checkpoint, this.#lost.signal);
    });
  }
}

/** Node 20 may collect an `AbortSignal.timeout` that only `AbortSignal.any` refers to. */
function abortAfter(ms: number): AbortSignal {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), ms).unref();
  return controller.signal;
}
