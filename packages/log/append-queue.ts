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

/** Under Kafka's default `max.message.bytes`. */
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
export interface Lane {
  readonly topic: Topic;
  readonly partition: number;
  waiting: Pending[];
  sending: Pending[];
}

/** Batches appends for a writer, which takes a lane's records and then acknowledges or returns them. */
export class AppendQueue {
  /** The lanes with records to take and none being sent. */
  readonly ready = new Set<Lane>();
  /** Why the writer is failing, if it is; told to appenders whose wait ends. */
  failure: string | undefined;
  readonly #lanes: PartitionTable<Lane>;
  readonly #onReady: () => void;
  readonly #sweeper = setInterval(() => this.#expire(performance.now()), SWEEP_INTERVAL_MS).unref();
  #queuedBytes = 0;
  #closed = false;

  constructor(installation: Installation, onReady: () => void) {
    this.#lanes = new PartitionTable(installation, (topic, partition) => ({
      topic,
      partition,
      waiting: [],
      sending: [],
    }));
    this.#onReady = onReady;
  }

  add(topic: Topic, partition: number, records: NewRecord[], waitMs = Infinity): Promise<Appended> {
    try {
      const lane = this.#lanes.at(topic, partition);
      const bytes = sizeOf(records);
      if (this.#closed) throw new LogUnavailableError('The log is closed');
      if (this.#queuedBytes + bytes > MAX_QUEUED_BYTES) throw this.#unavailable("The log's queue is full");
      const deadline = performance.now() + waitMs;
      if (bytes <= MAX_BATCH_BYTES) return this.#enqueue(lane, records, bytes, deadline);
      const pieces = splitIntoBatches(records).map((piece) => this.#enqueue(lane, piece, sizeOf(piece), deadline));
      return Promise.all(pieces).then(([first]) => first as Appended);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** The next batch of a ready lane. */
  take(lane: Lane): NewRecord[] {
    const records: NewRecord[] = [];
    let bytes = 0;
    let count = 0;
    for (const pending of lane.waiting) {
      bytes += pending.bytes;
      if (bytes > MAX_BATCH_BYTES) break;
      for (const record of pending.records) records.push(record);
      count++;
    }
    lane.sending = lane.waiting.splice(0, count);
    this.ready.delete(lane);
    return records;
  }

  acknowledge(lane: Lane, firstOffset: number, appendTime: number): void {
    let offset = firstOffset;
    for (const pending of lane.sending) {
      pending.resolve({ offset, appendTime });
      offset += pending.records.length;
      this.#queuedBytes -= pending.bytes;
    }
    lane.sending = [];
    if (lane.waiting.length > 0) this.ready.add(lane);
  }

  /** Puts a batch that failed back at the head of its lane. */
  giveBack(lane: Lane): void {
    lane.waiting = lane.sending.concat(lane.waiting);
    lane.sending = [];
    this.ready.add(lane);
    this.#expireLane(lane, performance.now());
  }

  /** Refuses new appends, waits briefly for the queued ones, and rejects the rest. */
  async close(): Promise<void> {
    this.#closed = true;
    const deadline = performance.now() + CLOSE_WAIT_MS;
    while (this.#queuedBytes > 0 && performance.now() < deadline) await sleep(CLOSE_POLL_MS);
    clearInterval(this.#sweeper);
    this.#expire(Infinity);
  }

  #enqueue(lane: Lane, records: NewRecord[], bytes: number, deadline: number): Promise<Appended> {
    return new Promise((resolve, reject) => {
      this.#queuedBytes += bytes;
      if (lane.waiting.push({ records, bytes, deadline, resolve, reject }) > 1 || lane.sending.length > 0) return;
      this.ready.add(lane);
      this.#onReady();
    });
  }

  #expire(now: number): void {
    if (this.#queuedBytes === 0) return;
    for (const lane of this.#lanes.all) this.#expireLane(lane, now);
  }

  #expireLane(lane: Lane, now: number): void {
    const isDue = (pending: Pending): boolean => pending.deadline <= now;
    const due = lane.waiting.filter(isDue);
    // Those being sent keep their place, since later offsets count their records.
    const rejected = due.concat(lane.sending.filter(isDue));
    if (rejected.length === 0) return;
    const error = this.#unavailable(now === Infinity ? 'The log is closed' : 'The log did not acknowledge in time');
    for (const pending of rejected) pending.reject(error);
    for (const pending of due) this.#queuedBytes -= pending.bytes;
    lane.waiting = lane.waiting.filter((pending) => !isDue(pending));
    if (lane.waiting.length === 0) this.ready.delete(lane);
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
