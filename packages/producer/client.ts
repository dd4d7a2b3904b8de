/** The SDK's side of Kafka. It uses only what kafkajs's types publish, and joins no consumer group. */
import { isDeepStrictEqual } from 'node:util';
import kafkajs, { type Cluster, type KafkaMessage } from 'kafkajs';
import { messageOf } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import { Outage } from '../base/outage.ts';
import { pause } from '../base/waiting.ts';
import type { OutgoingBatch } from '../kafka/batches.ts';
import {
  ALL_IN_SYNC_REPLICAS,
  DisposableClient,
  LONG_POLL_MS,
  MAX_FETCH_BYTES,
  MAX_FETCH_BYTES_PER_PARTITION,
  METADATA_MAX_AGE_MS,
  protocolErrorOf,
  REQUEST_TIMEOUT_MS,
} from '../kafka/client.ts';
import type { KafkaConnection } from '../kafka/options.ts';
import { QUIET_FAILURES, RETRY_PAUSE_MS } from '../kafka/persist.ts';
import type { WriterClient } from '../kafka/topic-writer.ts';

const READ_UNCOMMITTED = 0;
const { CompressionCodecs, CompressionTypes } = kafkajs;

interface FetchAnswer {
  responses: { partitions: { partition: number; messages: KafkaMessage[] }[] }[];
}

export interface ClientOptions extends KafkaConnection {
  topic: string;
  results: string;
  logger: Logger;
}

/** A broker may compress results with a codec that kafkajs lacks. One that the application has registered stays. */
function registerMissingCodecs(): void {
  for (const type of [CompressionTypes.Snappy, CompressionTypes.LZ4, CompressionTypes.ZSTD] as const) {
    try {
      CompressionCodecs[type]();
    } catch (notImplemented) {
      CompressionCodecs[type] = () => ({
        compress: () => Promise.reject(notImplemented),
        decompress: async (bytes: Buffer) => (await import('../kafka/codecs.ts')).inflate(type, bytes),
      });
    }
  }
}

function partitionsOf(cluster: Cluster, topic: string): number[] {
  return cluster.findTopicPartitionMetadata(topic).map((_, partition) => partition);
}

/** Writes to the topic of requests, and reads every partition of the topic of results. */
export class ProducerClient implements WriterClient {
  readonly logger: Logger;
  readonly closed: AbortSignal;
  readonly #options: ClientOptions;
  readonly #onResult: (message: KafkaMessage) => void;
  /** For each partition of the results, the next offset to read. A partition that is added later starts at 0. */
  readonly #offsets: number[] = [];
  readonly #clients = new Set<DisposableClient>();
  #clientCount = 0;
  #writing!: Cluster;

  constructor(options: ClientOptions, onResult: (message: KafkaMessage) => void, closed: AbortSignal) {
    this.logger = options.logger;
    this.closed = closed;
    this.#options = options;
    this.#onResult = onResult;
    closed.addEventListener('abort', () => {
      for (const client of this.#clients) this.#discard(client);
    });
  }

  /** Resolves once it knows where the results end. If it is closed first, it rejects with the last failure. */
  async open(): Promise<void> {
    registerMissingCodecs();
    for (let failure: unknown; this.#writing === undefined; ) {
      const client = this.#newClient();
      try {
        const cluster = await this.#connect(client, [this.#options.topic, this.#options.results]);
        await this.#moveOffsets(cluster, partitionsOf(cluster, this.#options.results), { fromBeginning: false });
        this.#writing = cluster;
      } catch (error) {
        if (!this.closed.aborted || failure === undefined) failure = error;
        this.#discard(client);
        await pause(RETRY_PAUSE_MS, this.closed);
        if (this.closed.aborted) throw failure;
      }
    }
    void this.#keepReading();
  }

  partitionCount(topic: string): number {
    return this.#writing.findTopicPartitionMetadata(topic).length;
  }

  refreshSoon(): void {
    this.#writing.refreshMetadata().catch(() => {});
  }

  async produce({ topic, partition, records: messages }: OutgoingBatch): Promise<void> {
    const [nodeId = ''] = Object.keys(this.#writing.findLeaderForPartitions(topic, [partition]));
    const leader = await this.#writing.findBroker({ nodeId });
    const topicData = [{ topic, partitions: [{ partition, messages }] }];
    await leader.produce({ topicData, acks: ALL_IN_SYNC_REPLICAS, timeout: REQUEST_TIMEOUT_MS });
  }

  #newClient(): DisposableClient {
    this.closed.throwIfAborted();
    // kafkajs tries the first broker only, since it is not allowed to retry.
    const { brokers } = this.#options;
    const first = this.#clientCount++ % brokers.length;
    const client = new DisposableClient(this.#options, this.logger, {
      brokers: [...brokers.slice(first), ...brokers.slice(0, first)],
    });
    this.#clients.add(client);
    return client;
  }

  #discard(client: DisposableClient): void {
    this.#clients.delete(client);
    client.destroy(new Error('The connection is closed'));
  }

  /** Creates a missing topic with the broker's defaults, and then fails, so that its caller tries again. */
  async #connect(client: DisposableClient, topics: string[]): Promise<Cluster> {
    const cluster = await client.connect();
    for (const topic of topics) {
      await cluster.addTargetTopic(topic).catch(async (error) => {
        const isMissing = protocolErrorOf(error) === 'UNKNOWN_TOPIC_OR_PARTITION';
        throw new Error(`${topic}: ${isMissing ? await this.#createTopic(client, topic) : messageOf(error)}`);
      });
    }
    return cluster;
  }

  /** Resolves with the reason why the topic cannot be used yet. */
  async #createTopic({ kafka }: DisposableClient, topic: string): Promise<string> {
    try {
      const admin = kafka.admin();
      await admin.connect();
      await admin.createTopics({ topics: [{ topic }], waitForLeaders: false });
      return 'it has only just been created';
    } catch (error) {
      return `it does not exist, and was not created (${messageOf((error as AggregateError).errors?.[0] ?? error)})`;
    }
  }

  async #moveOffsets(cluster: Cluster, partitions: number[], to: { fromBeginning: boolean }): Promise<void> {
    const wanted = { topic: this.#options.results, partitions: partitions.map((partition) => ({ partition })), ...to };
    const [found] = await cluster.fetchTopicsOffset([wanted]);
    for (const { partition, offset } of found?.partitions ?? []) this.#offsets[partition] = Number(offset);
  }

  /** Reading has a kafkajs client of its own, which is replaced after a failure or a change of leaders. */
  async #keepReading(): Promise<void> {
    const outage = new Outage(this.logger, `Reading ${this.#options.results}`);
    for (let failures = 0; !this.closed.aborted; ) {
      const client = this.#newClient();
      const onFetched = (): void => {
        failures = 0;
        outage.ended();
      };
      await this.#read(client, onFetched).catch((error) => {
        if (++failures > QUIET_FAILURES && !this.closed.aborted) outage.failed(error);
      });
      this.#discard(client);
      await pause(RETRY_PAUSE_MS, this.closed);
    }
  }

  /** Keeps a long poll at each leader, until one fails or the leaders change. */
  async #read(client: DisposableClient, onFetched: () => void): Promise<void> {
    const { results } = this.#options;
    const cluster = await this.#connect(client, [results]);
    const findLeaders = () => cluster.findLeaderForPartitions(results, partitionsOf(cluster, results));
    const leaders = findLeaders();
    const polls = Object.entries(leaders).map(async ([nodeId, partitions]) => {
      for (; client.failure === undefined; onFetched()) await this.#poll(cluster, nodeId, partitions);
    });
    const watchLeaders = async (): Promise<void> => {
      while (client.failure === undefined && isDeepStrictEqual(findLeaders(), leaders)) {
        await pause(METADATA_MAX_AGE_MS, this.closed);
        this.refreshSoon();
        await cluster.refreshMetadata();
      }
    };
    await Promise.race([...polls, watchLeaders()]);
  }

  async #poll(cluster: Cluster, nodeId: string, partitions: number[]): Promise<void> {
    const positions = partitions.map((partition) => {
      return { partition, fetchOffset: String(this.#offsets[partition] ?? 0), maxBytes: MAX_FETCH_BYTES_PER_PARTITION };
    });
    const leader = await cluster.findBroker({ nodeId });
    const topics = [{ topic: this.#options.results, partitions: positions }];
    try {
      const request = {
        topics,
        isolationLevel: READ_UNCOMMITTED,
        maxWaitTime: LONG_POLL_MS,
        maxBytes: MAX_FETCH_BYTES,
      };
      const { responses }: FetchAnswer = await leader.fetch(request);
      for (const { partition, messages } of responses[0]?.partitions ?? []) this.#deliver(partition, messages);
    } catch (error) {
      if (protocolErrorOf(error) !== 'OFFSET_OUT_OF_RANGE') throw error;
      await this.#moveOffsets(cluster, [(error as { partition: number }).partition], { fromBeginning: true });
    }
  }

  #deliver(partition: number, messages: KafkaMessage[]): void {
    for (const message of messages) {
      // A fetch returns whole batches, so the first may start before the offset.
      if (Number(message.offset) < (this.#offsets[partition] ?? 0)) continue;
      this.#offsets[partition] = Number(message.offset) + 1;
      this.#onResult(message);
    }
  }
}
