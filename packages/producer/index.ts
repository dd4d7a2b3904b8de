/** The package's `tollgate/producer`: publishes a request to an intake, and awaits its result. */
import { randomUUID } from 'node:crypto';
import { messageOf } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import { type BatchResult, type BatchUrl, isCustomId, MAX_CUSTOM_ID_LENGTH } from '../contracts/batch.ts';
import type { KafkaRecord } from '../log/kafka/intake/batches.ts';
import { Brokers, pause } from '../log/kafka/intake/brokers.ts';
import { PartitionReader } from '../log/kafka/intake/reader.ts';
import { TopicWriter } from '../log/kafka/intake/writer.ts';
import type { KafkaConnection } from '../log/kafka/options.ts';

export type { BatchResult, BatchUrl };

const DEFAULT_TIMEOUT_MS = 600_000;
const MAX_TIMEOUT_MS = 2 ** 31 - 1;
const CONNECT_WAIT_MS = 10_000;
const CONNECT_PAUSE_MS = 250;
const NEW_PARTITIONS_CHECK_MS = 1_000;
const MAX_AWAITED = 100_000;
const SILENT: Logger = { debug() {}, info() {}, warn() {}, error() {} };

export interface ProducerOptions extends KafkaConnection {
  /** As in the intake's configuration. */
  topic: string;
  results: string;
  /** Hears of outages, which are retried. */
  logger?: Logger;
}

export interface RequestOptions {
  /** By default a UUID. */
  customId?: string;
  /** By default `/v1/chat/completions`. */
  url?: BatchUrl;
  /** `x-tollgate-*` and `traceparent`. */
  headers?: Record<string, string>;
  /** By default 10 minutes. Giving up does not withdraw a request that was published. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** A result with its record's headers. */
export type ProducerResult<Body = unknown> = BatchResult<Body> & { headers: Record<string, string> };

export class Producer {
  readonly #resultsTopic: string;
  readonly #closed = new AbortController();
  readonly #brokers: Brokers;
  readonly #writer: TopicWriter;
  readonly #awaited = new Map<string, { resolve(result: ProducerResult): void; reject(error: unknown): void }>();

  private constructor({ topic, results, logger = SILENT, ...connection }: ProducerOptions) {
    this.#resultsTopic = results;
    this.#brokers = new Brokers(connection, [topic, results], logger, this.#closed.signal);
    this.#writer = new TopicWriter(this.#brokers, topic, this.#closed.signal);
  }

  /** Resolves once it is sure to see the result of any later request. */
  static async connect(options: ProducerOptions): Promise<Producer> {
    if (!options.brokers?.length) throw new TypeError('`brokers` must list at least one host:port');
    const producer = new Producer(options);
    const timer = setTimeout(() => producer.close(), CONNECT_WAIT_MS);
    try {
      await producer.#open();
      return producer;
    } catch (cause) {
      throw new Error(`Cannot use ${options.topic} and ${options.results}: ${messageOf(cause)}`, { cause });
    } finally {
      clearTimeout(timer);
    }
  }

  /** Resolves with a refusal or a provider's error too: see `response.status_code`. */
  async request<Body = unknown>(body: object, options: RequestOptions = {}): Promise<ProducerResult<Body>> {
    const { customId = randomUUID(), url, headers = {}, timeoutMs = DEFAULT_TIMEOUT_MS, signal } = options;
    this.#check(customId, signal);
    const value = Buffer.from(JSON.stringify({ custom_id: customId, url, body }));
    const over = new AbortController();
    return new Promise<ProducerResult>((resolve, reject) => {
      const giveUp = (): void => reject(new Error(`No result for "${customId}" in ${timeoutMs} ms`));
      const timer = setTimeout(giveUp, Math.min(timeoutMs, MAX_TIMEOUT_MS));
      const onAbort = (): void => reject(signal?.reason);
      signal?.addEventListener('abort', onAbort);
      over.signal.onabort = () => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', onAbort);
        this.#awaited.delete(customId);
      };
      this.#awaited.set(customId, { resolve, reject });
      this.#writer.write({ key: Buffer.from(customId), value, headers }, over.signal).catch(reject);
    }).finally(() => over.abort()) as Promise<ProducerResult<Body>>;
  }

  /** Rejects the requests that are still awaited. */
  close(): void {
    this.#closed.abort(new Error('The producer is closed'));
    for (const { reject } of this.#awaited.values()) reject(this.#closed.signal.reason);
  }

  #check(customId: string, signal: AbortSignal | undefined): void {
    this.#closed.signal.throwIfAborted();
    signal?.throwIfAborted();
    if (!isCustomId(customId)) throw new TypeError(`\`customId\` must be 1 to ${MAX_CUSTOM_ID_LENGTH} characters`);
    if (this.#awaited.has(customId)) throw new Error(`The result for "${customId}" is already awaited`);
    if (this.#awaited.size >= MAX_AWAITED) throw new Error(`${MAX_AWAITED} results are already awaited`);
  }

  async #open(): Promise<void> {
    const { signal } = this.#closed;
    while (this.#partitions.length === 0) {
      await this.#brokers.refresh().catch(async (error) => {
        await pause(CONNECT_PAUSE_MS, signal);
        if (signal.aborted) throw error;
      });
    }
    const readers = this.#partitions.map((partition) => this.#readerOf(partition));
    await Promise.all(readers.map(async (reader) => this.#follow(reader, await reader.end())));
    void this.#followNewPartitions(readers.length);
  }

  get #partitions(): number[] {
    return this.#brokers.partitionsOf(this.#resultsTopic);
  }

  #readerOf(partition: number): PartitionReader {
    return new PartitionReader(this.#brokers, { topic: this.#resultsTopic, partition }, this.#closed.signal);
  }

  async #followNewPartitions(followed: number): Promise<void> {
    while (!this.#closed.signal.aborted) {
      while (followed < this.#partitions.length) this.#follow(this.#readerOf(followed++), 0);
      await pause(NEW_PARTITIONS_CHECK_MS, this.#closed.signal);
    }
  }

  #follow(reader: PartitionReader, offset: number): void {
    const read = async (): Promise<void> => {
      for await (const record of reader.records(offset)) this.#deliver(record);
    };
    read().catch(() => this.close());
  }

  #deliver({ key, value, headers }: KafkaRecord): void {
    const awaited = this.#awaited.get(String(key));
    try {
      awaited?.resolve({ ...JSON.parse(String(value)), headers: Object.fromEntries(headers) });
    } catch {
      awaited?.reject(new Error(`The record for "${key}" in ${this.#resultsTopic} is not a result`));
    }
  }
}
