import kafkajs from 'kafkajs';
import type { OutgoingBatch, OutgoingRecord } from './batches.ts';
import { protocolErrorOf } from './client.ts';
import { persist, type Retrying } from './persist.ts';

/** Half of what a topic takes by default. A larger record goes alone. */
const MAX_BATCH_BYTES = 512 * 1024;
const RECORD_OVERHEAD_BYTES = 512;
const TOO_LARGE_ERRORS = ['MESSAGE_TOO_LARGE', 'RECORD_LIST_TOO_LARGE'];

export class RecordTooLargeError extends Error {}

/** How a writer reaches Kafka. The gateway has a `Cluster`, and `tollgate/producer` has kafkajs's. */
export interface WriterClient extends Retrying {
  readonly closed: AbortSignal;
  partitionCount(topic: string): number;
  /** Makes one attempt to append a batch with `acks=all`. */
  produce(batch: OutgoingBatch): Promise<unknown>;
}

interface Pending {
  record: OutgoingRecord;
  signal: AbortSignal | undefined;
  resolve(): void;
  reject(error: unknown): void;
}

function takeBatch(queue: Pending[]): Pending[] {
  let sizeBytes = 0;
  const count = queue.findIndex(({ record }) => {
    sizeBytes += Buffer.byteLength(record.key) + Buffer.byteLength(record.value) + RECORD_OVERHEAD_BYTES;
    return sizeBytes > MAX_BATCH_BYTES;
  });
  return queue.splice(0, count === -1 ? queue.length : Math.max(1, count));
}

/** Appends keyed records to one topic, with one request outstanding for each partition. Callers bound what may wait. */
export class TopicWriter {
  readonly #client: WriterClient;
  readonly #topic: string;
  /** It chooses as Java's clients do, so that a consumer can join the topic with its own by key. */
  readonly #partitioner = kafkajs.Partitioners.DefaultPartitioner();
  /** A partition has a queue only while it is being drained. */
  readonly #queues = new Map<number, Pending[]>();

  constructor(client: WriterClient, topic: string) {
    this.#client = client;
    this.#topic = topic;
  }

  /**
   * Tries until every in-sync replica has the record, so it may be written twice. After the signal, it is not tried
   * again. Rejects with `RecordTooLargeError`, or once the client is closed.
   */
  write(record: OutgoingRecord, signal?: AbortSignal): Promise<void> {
    // For a record with a key, only the number of partitions counts.
    const partitionMetadata = new Array(this.#client.partitionCount(this.#topic));
    const partition = this.#partitioner({ topic: this.#topic, partitionMetadata, message: record });
    return new Promise((resolve, reject) => {
      const pending = { record, signal, resolve, reject };
      const queue = this.#queues.get(partition);
      if (queue === undefined) void this.#drain(partition, [pending]);
      else queue.push(pending);
    });
  }

  /** For a record that cannot be made smaller: if it is too large, this waits for the topic's limit to be raised. */
  writeUntilAccepted(record: OutgoingRecord): Promise<void> {
    return persist(this.#client, `Writing to ${this.#topic}`, this.#client.closed, () => this.write(record));
  }

  async #drain(partition: number, queue: Pending[]): Promise<void> {
    this.#queues.set(partition, queue);
    while (queue.length > 0) {
      const batch = takeBatch(queue);
      await this.#send(partition, batch).catch((error) => {
        for (const { reject } of batch) reject(error);
      });
    }
    this.#queues.delete(partition);
  }

  async #send(partition: number, batch: Pending[]): Promise<void> {
    const activity = `Writing to partition ${partition} of ${this.#topic}`;
    if (await persist(this.#client, activity, this.#client.closed, () => this.#tryToProduce(partition, batch))) {
      for (const { resolve } of batch) resolve();
    } else if (batch.length === 1) {
      batch[0]?.reject(new RecordTooLargeError(`The record is larger than max.message.bytes of ${this.#topic}`));
    } else {
      await this.#send(partition, batch.slice(0, batch.length >> 1));
      await this.#send(partition, batch.slice(batch.length >> 1));
    }
  }

  /** Gives false if the batch is too large. */
  async #tryToProduce(partition: number, batch: Pending[]): Promise<boolean> {
    const records = batch.filter(({ signal }) => !signal?.aborted).map(({ record }) => record);
    try {
      if (records.length > 0) await this.#client.produce({ topic: this.#topic, partition, records });
      return true;
    } catch (error) {
      if (TOO_LARGE_ERRORS.includes(protocolErrorOf(error) ?? '')) return false;
      throw error;
    }
  }
}
