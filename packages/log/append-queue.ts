import { sleep } from '../base/waiting.ts';
import {
  type Appended,
  type Installation,
  LogUnavailableError,
  MAX_VALUE_BYTES,
  type NewRecord,
  type Topic,
} from './log.ts';
import { PartitionTable } from './partition-table.ts';

/** A batch must stay under Kafka's default `max.message.bytes`. */
const MAX_BATCH_BYTES = 1_000_000;
const MAX_KEY_BYTES = 4096;
const RECORD_OVERHEAD_BYTES = 32;
export const MAX_QUEUED_BYTES = 256 * 1024 * 1024;
/** One timer serves every deadline, so a wait can be this much longer than asked. */
const SWEEP_INTERVAL_MS = 50;
const CLOSE_WAIT_MS = 2000;
const CLOSE_POLL_MS = 5;

interface Pending {
  records: NewRecord[];
  bytes: number;
  deadline: number;
  resolve(appended: Appended): void;
  reject(error: Error): void;
}

/** One partition's appends, in order. */
export interface Backlog {
  readonly topic: Topic;
  readonly partition: number;
  waiting: Pending[];
  sending: Pending[];
}

/** Batches appends for a writer, which takes a partition's records and then acknowledges or returns them. */
export class AppendQueue {
  /** The partitions that have records to take and none being sent. */
  readonly ready = new Set<Backlog>();
  /** Why the writer is failing, if it is. An append that times out reports this as its cause. */
  failure: string | undefined;
  readonly #backlogs: PartitionTable<Backlog>;
  readonly #onReady: () => void;
  readonly #sweeper = setInterval(() => this.#expire(performance.now()), SWEEP_INTERVAL_MS).unref();
  #queuedBytes = 0;
  #closed = false;

  constructor(installation: Installation, onReady: () => void) {
    this.#backlogs = new PartitionTable(installation, (topic, partition) => ({
      topic,
      partition,
      waiting: [],
      sending: [],
    }));
    this.#onReady = onReady;
  }

  add(topic: Topic, partition: number, records: NewRecord[], waitMs = Infinity): Promise<Appended> {
    try {
      const backlog = this.#backlogs.at(topic, partition);
      const bytes = sizeOf(records);
      if (this.#closed) throw new LogUnavailableError('The log is closed');
      if (this.#queuedBytes + bytes > MAX_QUEUED_BYTES) throw this.#unavailable("The log's queue is full");
      const deadline = performance.now() + waitMs;
      if (bytes <= MAX_BATCH_BYTES) return this.#enqueue(backlog, records, bytes, deadline);
      const pieces = splitIntoBatches(records).map((piece) => this.#enqueue(backlog, piece, sizeOf(piece), deadline));
      return Promise.all(pieces).then(([first]) => first as Appended);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Takes the next batch of a ready partition. */
  take(backlog: Backlog): NewRecord[] {
    const records: NewRecord[] = [];
    let bytes = 0;
    let count = 0;
    for (const pending of backlog.waiting) {
      bytes += pending.bytes;
      if (bytes > MAX_BATCH_BYTES) break;
      for (const record of pending.records) records.push(record);
      count++;
    }
    backlog.sending = backlog.waiting.splice(0, count);
    this.ready.delete(backlog);
    return records;
  }

  acknowledge(backlog: Backlog, firstOffset: number, appendTime: number): void {
    let offset = firstOffset;
    for (const pending of backlog.sending) {
      pending.resolve({ offset, appendTime });
      offset += pending.records.length;
      this.#queuedBytes -= pending.bytes;
    }
    backlog.sending = [];
    if (backlog.waiting.length > 0) this.ready.add(backlog);
  }

  /** Puts a batch that failed back at the head of its backlog. */
  giveBack(backlog: Backlog): void {
    backlog.waiting = backlog.sending.concat(backlog.waiting);
    backlog.sending = [];
    this.ready.add(backlog);
    this.#expireBacklog(backlog, performance.now());
  }

  /** Refuses new appends, waits briefly for the queued ones, and rejects the rest. */
  async close(): Promise<void> {
    this.#closed = true;
    const deadline = performance.now() + CLOSE_WAIT_MS;
    while (this.#queuedBytes > 0 && performance.now() < deadline) await sleep(CLOSE_POLL_MS);
    clearInterval(this.#sweeper);
    this.#expire(Infinity);
  }

  #enqueue(backlog: Backlog, records: NewRecord[], bytes: number, deadline: number): Promise<Appended> {
    return new Promise((resolve, reject) => {
      this.#queuedBytes += bytes;
      if (backlog.waiting.push({ records, bytes, deadline, resolve, reject }) > 1 || backlog.sending.length > 0) return;
      this.ready.add(backlog);
      this.#onReady();
    });
  }

  #expire(now: number): void {
    if (this.#queuedBytes === 0) return;
    for (const backlog of this.#backlogs.all) this.#expireBacklog(backlog, now);
  }

  #expireBacklog(backlog: Backlog, now: number): void {
    const isDue = (pending: Pending): boolean => pending.deadline <= now;
    const due = backlog.waiting.filter(isDue);
    // Those being sent keep their place, since later offsets count their records.
    const rejected = due.concat(backlog.sending.filter(isDue));
    if (rejected.length === 0) return;
    const error = this.#unavailable(now === Infinity ? 'The log is closed' : 'The log did not acknowledge in time');
    for (const pending of rejected) pending.reject(error);
    for (const pending of due) this.#queuedBytes -= pending.bytes;
    backlog.waiting = backlog.waiting.filter((pending) => !isDue(pending));
    if (backlog.waiting.length === 0) this.ready.delete(backlog);
  }

  #unavailable(reason: string): LogUnavailableError {
    return new LogUnavailableError(this.failure === undefined ? reason : `${reason}: ${this.failure}`);
  }
}

function sizeOf(records: NewRecord[]): number {
  if (records.length === 0) throw new RangeError('An append needs at least one record');
  let bytes = 0;
  for (const record of records) bytes += recordSize(record);
  return bytes;
}

function recordSize({ key, value }: NewRecord): number {
  const keyBytes = Buffer.byteLength(key);
  const valueBytes = Buffer.byteLength(value);
  if (keyBytes > MAX_KEY_BYTES) throw new RangeError(`A key of ${keyBytes} bytes is over ${MAX_KEY_BYTES}`);
  if (valueBytes > MAX_VALUE_BYTES) throw new RangeError(`A value of ${valueBytes} bytes is over ${MAX_VALUE_BYTES}`);
  return keyBytes + valueBytes + RECORD_OVERHEAD_BYTES;
}

function splitIntoBatches(records: NewRecord[]): NewRecord[][] {
  const batches: NewRecord[][] = [];
  let batch: NewRecord[] = [];
  let room = 0;
  for (const record of records) {
    const bytes = recordSize(record);
    if (bytes > room) {
      batch = [];
      batches.push(batch);
      room = MAX_BATCH_BYTES;
    }
    batch.push(record);
    room -= bytes;
  }
  return batches;
}
