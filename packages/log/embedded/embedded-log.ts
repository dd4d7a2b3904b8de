import type { Clock } from '../../base/clock.ts';
import { messageOf } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import { Outage } from '../../base/outage.ts';
import { sleep } from '../../base/waiting.ts';
import { AppendQueue } from '../append-queue.ts';
import {
  type Appended,
  type Bounds,
  type Installation,
  type Log,
  type LogRecord,
  LogUnavailableError,
  type Membership,
  MissingOffsetError,
  type NewRecord,
  type Tail,
  type TailListener,
  type Topic,
} from '../log.ts';
import { PartitionTable } from '../partition-table.ts';
import { decodeChunk, encodeChunk } from './chunk.ts';
import { EmbeddedTail } from './embedded-tail.ts';
import type { Place } from './store.ts';
import type { StoreClient } from './store-client.ts';

const COMMIT_RETRY_MS = 250;

export class EmbeddedLog implements Log {
  readonly installation: Installation;
  readonly #store: StoreClient;
  readonly #logger: Logger;
  readonly #clock: Clock;
  readonly #queue: AppendQueue;
  readonly #outage: Outage;
  /** The bounds move only after a commit, so a failed commit leaves no gap. */
  readonly #bounds: PartitionTable<Place & Bounds>;
  readonly #tails = new Map<EmbeddedTail, Topic>();
  #writing = false;
  #closed = false;

  constructor(store: StoreClient, installation: Installation, logger: Logger, clock: Clock) {
    this.#clock = clock;
    this.installation = installation;
    this.#store = store;
    this.#logger = logger;
    this.#outage = new Outage(logger, 'Writing to the log');
    this.#bounds = new PartitionTable(installation, (topic, partition) => ({ topic, partition, start: 0, end: 0 }));
    this.#queue = new AppendQueue(installation, () => {
      // Waiting for the end of this turn of the event loop lets its appends share one sync.
      if (!this.#writing) setImmediate(() => void this.#write());
      this.#writing = true;
    });
  }

  async load(): Promise<void> {
    const stored = await this.#store.call('bounds', this.#bounds.all);
    for (const [index, bounds] of this.#bounds.all.entries()) Object.assign(bounds, stored[index]);
    // Whoever asked for these replies is gone.
    for (const { topic, partition, end } of this.#bounds.all) {
      if (topic === 'replies') await this.trim(topic, partition, end);
    }
  }

  append(topic: Topic, partition: number, records: NewRecord[], waitMs?: number): Promise<Appended> {
    return this.#queue.add(topic, partition, records, waitMs);
  }

  async read(topic: Topic, partition: number, from: number): Promise<LogRecord[]> {
    const { start, end } = this.#boundsOf(topic, partition);
    if (from < start || from > end) {
      throw new MissingOffsetError(`${topic} ${partition} has offsets ${start} to ${end}, not ${from}`);
    }
    if (from === end) return [];
    const chunks = await this.#store.call('read', { topic, partition, from, to: end });
    const records = chunks.flatMap(decodeChunk).filter((record) => record.offset >= from);
    if (records[0]?.offset !== from) throw new MissingOffsetError(`${topic} ${partition} has lost offset ${from}`);
    return records;
  }

  async bounds(topic: Topic, partition: number): Promise<Bounds> {
    const { start, end } = this.#boundsOf(topic, partition);
    return { start, end };
  }

  tail(topic: Topic, listener: TailListener): Tail {
    const tail: EmbeddedTail = new EmbeddedTail(
      {
        read: (partition, from) => this.read(topic, partition, from),
        end: (partition) => this.#bounds.at(topic, partition).end,
        onClose: () => this.#tails.delete(tail),
        outage: new Outage(this.#logger, `Reading ${topic}`),
      },
      listener,
    );
    this.#tails.set(tail, topic);
    if (this.#closed) void tail.close();
    return tail;
  }

  async join(_group: string, onAssigned: (partitions: number[]) => void): Promise<Membership> {
    onAssigned(Array.from({ length: this.installation.partitions }, (_, partition) => partition));
    return { leave: async () => {} };
  }

  async trim(topic: Topic, partition: number, beforeOffset: number): Promise<void> {
    const bounds = this.#boundsOf(topic, partition);
    const start = Math.min(beforeOffset, bounds.end);
    if (start <= bounds.start) return;
    bounds.start = start;
    let more = true;
    while (more) more = await this.#store.call('trim', { topic, partition, start: bounds.start });
  }

  async close(): Promise<void> {
    await this.#queue.close();
    this.#closed = true;
    for (const tail of this.#tails.keys()) await tail.close();
    await this.#store.close();
  }

  #boundsOf(topic: Topic, partition: number): Bounds {
    if (this.#closed) throw new LogUnavailableError('The log is closed');
    return this.#bounds.at(topic, partition);
  }

  async #write(): Promise<void> {
    while (this.#queue.ready.size > 0 && !this.#closed) await this.#commit();
    this.#writing = false;
  }

  async #commit(): Promise<void> {
    const appendTime = this.#clock();
    const batches = Array.from(this.#queue.ready, (backlog) => {
      const bounds = this.#bounds.at(backlog.topic, backlog.partition);
      return { backlog, bounds, offset: bounds.end, records: this.#queue.take(backlog) };
    });
    const chunks = batches.map(({ backlog: { topic, partition }, offset, records }) => {
      return { topic, partition, end: offset + records.length, text: encodeChunk(offset, appendTime, records) };
    });
    try {
      await this.#store.call('commit', chunks);
    } catch (error) {
      this.#outage.failed(error);
      this.#queue.failure = messageOf(error);
      for (const { backlog } of batches) this.#queue.giveBack(backlog);
      return sleep(COMMIT_RETRY_MS);
    }
    this.#outage.ended();
    this.#queue.failure = undefined;
    for (const { backlog, bounds, offset, records } of batches) {
      bounds.end = offset + records.length;
      this.#queue.acknowledge(backlog, offset, appendTime);
    }
    // After the appenders' promises, however long their chains.
    setImmediate(() => {
      for (const { backlog, offset, records } of batches) {
        for (const [tail, topic] of this.#tails) {
          if (topic === backlog.topic) tail.feed(backlog.partition, offset, appendTime, records);
        }
      }
    });
  }
}
