import { messageOf } from '../../packages/base/errors.ts';
import { pause } from '../../packages/base/waiting.ts';
import { SOURCE_HEADER, sourceText, type TopicSource } from '../../packages/contracts/batch.ts';
import type { TopicPartition } from '../../packages/kafka/batches.ts';
import type { Cluster } from '../../packages/kafka/cluster.ts';
import type { GroupMember } from '../../packages/kafka/group-member.ts';
import { type ConsumedRecord, PartitionReader, recordsOf } from '../../packages/kafka/partition-reader.ts';
import { persist } from '../../packages/kafka/persist.ts';
import { MAX_HELD_ITEMS } from '../../packages/pipeline/backlog/scheduler.ts';
import { CrashGuard } from './crash-guard.ts';
import type { Floor } from './floor.ts';
import { OffsetTracker } from './offset-tracker.ts';

const COMMIT_INTERVAL_MS = 500;
/** An idle partition commits too, so that its next owner has few results to look through. */
const IDLE_COMMIT_INTERVAL_MS = 30_000;
const LAST_COMMIT_WAIT_MS = 5_000;
/** It covers a write that was under way at a commit, and a broker that stamps records by a clock that is behind. */
const LOOK_BACK_MS = 60_000;

/** What works on an intake's records. */
export interface RecordHandler {
  /** All the intakes of a process share it. */
  floor: Floor;
  /** Resolves when it can take another record, or on the signal. */
  waitForRoom(withdrawn: AbortSignal): Promise<void>;
  /** True once the record's result is published, and false if it was left alone after the signal. */
  handle(record: ConsumedRecord, source: TopicSource, withdrawn: AbortSignal, guard: CrashGuard): Promise<boolean>;
}

export interface AssignmentParts {
  cluster: Cluster;
  member: GroupMember;
  resultsTopic: string;
  handler: RecordHandler;
}

/** The work on one partition while it is assigned here: find what is already done, hand out the rest, and commit. */
export class PartitionAssignment {
  /** Resolves once its calls and its last commit are over. */
  readonly ended: Promise<void>;
  readonly #parts: AssignmentParts;
  readonly #place: TopicPartition;
  readonly #withdrawn = new AbortController();
  readonly #lost = new AbortController();
  readonly #drained = new AbortController();
  /** Ends every commit but the first and the last. */
  readonly #committing = AbortSignal.any([this.#drained.signal, this.#lost.signal]);
  readonly #guard: CrashGuard;
  readonly #reader: PartitionReader;
  readonly #running = new Set<Promise<void>>();
  /** It measures the lag, since `#reader` may be in a long poll. It is set once the committed offsets are known. */
  #endReader: PartitionReader | undefined;
  #offsets = new OffsetTracker(0);
  /** An owner that died can have held only the first `count` open records before `end`. Offsets may have gaps. */
  #leftByCrash = { end: 0, count: 0 };
  #isChanged = false;
  #latestCommit: Promise<void> = Promise.resolve();
  #unsentCommit: Promise<void> | undefined;

  constructor(parts: AssignmentParts, place: TopicPartition) {
    this.#parts = parts;
    this.#place = place;
    this.#reader = new PartitionReader(parts.cluster, place, this.#withdrawn.signal);
    const withdrawn = this.#withdrawn.signal;
    this.#guard = new CrashGuard({ floor: parts.handler.floor, commit: () => this.#commitSoon(), withdrawn });
    this.ended = this.#run().catch((error) => this.#report(error));
  }

  /** The records from the first that is not done to the partition's end. */
  async lag(): Promise<number> {
    const end = await this.#endReader?.endOffset().catch(() => 0);
    return Math.max(0, (end ?? 0) - this.#offsets.offset);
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
    this.#endReader = new PartitionReader(this.#parts.cluster, this.#place, this.#withdrawn.signal);
    // Whoever comes next must know to look for results, before there are any.
    await this.#commit(this.#withdrawn.signal, false);
    const committing = this.#keepCommitting(this.#committing).catch(() => {});
    await this.#read().catch((error) => this.#report(error));
    await Promise.all(this.#running);
    this.#drained.abort();
    await Promise.all([committing, this.#latestCommit]);
    await this.#commit(AbortSignal.any([this.#lost.signal, abortAfter(LAST_COMMIT_WAIT_MS)]), true);
  }

  #report(error: unknown): void {
    if (this.#withdrawn.signal.aborted) return;
    this.#parts.cluster.logger.error({ ...this.#place, cause: messageOf(error) }, 'an intake starts a partition again');
    this.release();
  }

  async #recover(): Promise<void> {
    const { cluster, member } = this.#parts;
    const committed = await persist(
      cluster,
      `Reading the offsets of ${this.#place.topic}`,
      this.#withdrawn.signal,
      () => member.fetchCommitted(this.#place.partition),
    );
    const { tracker, sinceMs, notes } = OffsetTracker.restore(
      committed ?? { offset: await this.#reader.startOffset(), metadata: '' },
    );
    this.#offsets = tracker;
    if (sinceMs !== undefined) await this.#recoverFromCrash(sinceMs);
    this.#guard.restore(notes, (offset) => tracker.isDone(offset));
    const suspects = this.#guard.suspectCount;
    if (suspects === 0) return;
    cluster.logger.warn(
      { ...this.#place, suspects },
      'workers stopped twice during these records; each now runs alone',
    );
  }

  async #recoverFromCrash(sinceMs: number): Promise<void> {
    const { cluster, resultsTopic } = this.#parts;
    const end = await this.#reader.endOffset();
    if (this.#offsets.offset >= end) return;
    await persist(cluster, `Finding ${resultsTopic}`, this.#withdrawn.signal, () => cluster.refresh());
    for (let partition = 0; partition < cluster.partitionCount(resultsTopic); partition++) {
      await this.#findResults(partition, sinceMs);
    }
    this.#leftByCrash = { end, count: MAX_HELD_ITEMS };
  }

  /** Marks as done the records whose results an owner that died had published after its last commit. */
  async #findResults(partition: number, sinceMs: number): Promise<void> {
    const { cluster, resultsTopic: topic } = this.#parts;
    const scanned = new AbortController();
    const reader = new PartitionReader(
      cluster,
      { topic, partition },
      AbortSignal.any([scanned.signal, this.#withdrawn.signal]),
    );
    for await (const { headers } of reader.recordsSince(sinceMs)) {
      const source = headers.get(SOURCE_HEADER) ?? '';
      const offset = Number(source.slice(source.lastIndexOf('/') + 1));
      if (Number.isSafeInteger(offset) && source === sourceText({ ...this.#place, offset }))
        this.#offsets.finish(offset);
    }
    scanned.abort();
  }

  async #read(): Promise<void> {
    for (let offset = this.#offsets.offset; ; ) {
      const batches = await this.#reader.fetch(offset);
      for (const batch of batches ?? []) {
        for await (const record of recordsOf(batch, offset)) {
          this.#finish(offset, record.offset);
          offset = record.offset + 1;
          if (!this.#offsets.isDone(record.offset)) await this.#start(record);
        }
        // Markers, aborted records and compacted ones have offsets too.
        this.#finish(offset, batch.nextOffset);
        offset = Math.max(offset, batch.nextOffset);
      }
      if (batches === undefined) offset = await this.#restart(offset);
    }
  }

  async #start(record: ConsumedRecord): Promise<void> {
    const { handler } = this.#parts;
    const { signal } = this.#withdrawn;
    const { offset } = record;
    await handler.waitForRoom(signal);
    signal.throwIfAborted();
    if (offset < this.#leftByCrash.end && this.#leftByCrash.count-- > 0) this.#guard.watchThrough(offset);
    const running: Promise<void> = handler
      .handle(record, { ...this.#place, offset }, signal, this.#guard)
      .then((isPublished) => {
        if (!isPublished) return;
        this.#finish(offset, offset + 1);
        this.#guard.forget(offset);
      })
      .catch((error) => this.#report(error))
      .finally(() => this.#running.delete(running));
    this.#running.add(running);
  }

  async #restart(missing: number): Promise<number> {
    const start = await this.#reader.startOffset();
    const fields = { ...this.#place, missing, start };
    this.#parts.cluster.logger.error(
      fields,
      'requests expired unread or the topic was replaced; reading from its start',
    );
    if (start < missing) {
      await Promise.all(this.#running);
      this.#offsets = new OffsetTracker(start);
      this.#guard.forgetAll();
      // Under the old topic's offset, the next owner would watch none of these records.
      await this.#commitSoon();
    }
    this.#finish(missing, start);
    return start;
  }

  #finish(start: number, end: number): void {
    this.#offsets.finish(start, end);
    this.#isChanged ||= end > start;
  }

  async #keepCommitting(signal: AbortSignal): Promise<void> {
    for (let idleMs = 0; ; idleMs += COMMIT_INTERVAL_MS) {
      await pause(COMMIT_INTERVAL_MS, signal);
      if (signal.aborted) return;
      if (!this.#isChanged && idleMs < IDLE_COMMIT_INTERVAL_MS) continue;
      this.#isChanged = false;
      idleMs = 0;
      await this.#commitSoon();
    }
  }

  /** Commits go one at a time, so that none replaces a newer one. Those asked for meanwhile become one. */
  #commitSoon(): Promise<void> {
    if (this.#unsentCommit !== undefined) return this.#unsentCommit;
    const commit = this.#latestCommit.then(() => {
      this.#unsentCommit = undefined;
      return this.#commit(this.#committing, false);
    });
    this.#unsentCommit = commit;
    this.#latestCommit = commit.catch(() => {});
    return commit;
  }

  #commit(signal: AbortSignal, isLast: boolean): Promise<void> {
    const { cluster, member } = this.#parts;
    return persist(cluster, `Committing the offsets of ${this.#place.topic}`, signal, async () => {
      const sinceMs = isLast ? undefined : Date.now() - LOOK_BACK_MS;
      const checkpoint = this.#offsets.checkpoint(sinceMs, this.#guard.notes) ?? this.#offsets.checkpoint(sinceMs);
      if (checkpoint !== undefined) await member.commit(this.#place.partition, checkpoint, this.#lost.signal);
    });
  }
}

/** Node 20 may collect an `AbortSignal.timeout` that only `AbortSignal.any` refers to. */
function abortAfter(ms: number): AbortSignal {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), ms).unref();
  return controller.signal;
}
