import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '../../../base/logger.ts';
import { Outage } from '../../outage.ts';
import { errorFromCode, type Metadata } from '../internals.ts';
import { type BrokerCall, Link } from '../link.ts';
import type { KafkaConnection } from '../options.ts';

const RETRY_PAUSE_MS = 250;
const REFRESH_INTERVAL_MS = 5_000;
const CREATE_TIMEOUT_MS = 10_000;
const UNKNOWN_TOPIC = 3;
const BROKERS_DEFAULT = -1;

/** Resolves after the time, or sooner on the signal. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => {});
}

/** A connection that follows a role, such as a partition's leader, from broker to broker. For one call at a time. */
export class Channel {
  readonly #brokers: Brokers;
  readonly #locate: () => string | Promise<string>;
  readonly #signal: AbortSignal;
  #link: Link | undefined;

  /** The signal closes it. */
  constructor(brokers: Brokers, locate: () => string | Promise<string>, signal: AbortSignal) {
    this.#brokers = brokers;
    this.#locate = locate;
    this.#signal = signal;
    signal.addEventListener('abort', () => this.#link?.close(), { once: true });
  }

  async call<Answer>(call: BrokerCall<Answer>, timeoutMs?: number): Promise<Answer> {
    const address = await this.#locate();
    this.#signal.throwIfAborted();
    if (this.#link?.address !== address) {
      this.#link?.close();
      this.#link = new Link(address, this.#brokers.connection, this.#brokers.logger);
    }
    return this.#link.call(call, timeoutMs);
  }

  /** Tries until it works. Rejects only once the channel is closed. */
  persist<Answer>(activity: string, call: BrokerCall<Answer>): Promise<Answer> {
    return this.#brokers.persist(activity, this.#signal, () => this.call(call));
  }
}

/** Knows who leads the partitions of some topics that are not the log's own, and creates those that are missing. */
export class Brokers {
  readonly connection: KafkaConnection;
  readonly logger: Logger;
  readonly #topics: string[];
  readonly #any: Channel;
  #metadata: Metadata = { brokers: [], controllerId: -1, topicMetadata: [] };
  #refreshing: Promise<void> | undefined;
  #failures = 0;

  constructor(connection: KafkaConnection, topics: string[], logger: Logger, closed: AbortSignal) {
    this.connection = connection;
    this.logger = logger;
    this.#topics = topics;
    this.#any = new Channel(this, () => this.candidate(this.#failures), closed);
    const refresher = setInterval(() => this.refresh().catch(() => {}), REFRESH_INTERVAL_MS).unref();
    closed.addEventListener('abort', () => clearInterval(refresher), { once: true });
  }

  /** Another known broker for each turn. */
  candidate(turn: number): string {
    const all = [...this.connection.brokers, ...this.#metadata.brokers.map(({ host, port }) => `${host}:${port}`)];
    return all[turn % all.length] as string;
  }

  /** As of the last refresh that found every topic. */
  partitionsOf(topic: string): number[] {
    return this.#placesOf(topic).map((_, index) => index);
  }

  leaderChannel(topic: string, partition: number, signal: AbortSignal): Channel {
    const locate = (): string => {
      const place = this.#placesOf(topic).find(({ partitionId }) => partitionId === partition);
      const leader = this.#metadata.brokers.find(({ nodeId }) => nodeId === place?.leader);
      if (leader === undefined) throw new Error(`Partition ${partition} of ${topic} has no leader`);
      return `${leader.host}:${leader.port}`;
    };
    // A signal of its own, since Node warns of many listeners on one.
    return new Channel(this, locate, AbortSignal.any([signal]));
  }

  refresh(): Promise<void> {
    this.#refreshing ??= this.#learn()
      .catch((error) => {
        this.#failures++;
        throw error;
      })
      .finally(() => {
        this.#refreshing = undefined;
      });
    return this.#refreshing;
  }

  /** Tries until the work succeeds, or rejects on the signal. */
  async persist<Result>(activity: string, signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
    const outage = new Outage(this.logger, activity);
    for (let failures = 0; ; failures++) {
      try {
        const result = await work();
        outage.ended();
        return result;
      } catch (error) {
        signal.throwIfAborted();
        // A new topic, or a new leader, often fails once.
        if (failures > 1) outage.failed(error);
        this.refresh().catch(() => {});
        await pause(RETRY_PAUSE_MS, signal);
      }
    }
  }

  #placesOf(name: string): Metadata['topicMetadata'][number]['partitionMetadata'] {
    return this.#metadata.topicMetadata.find(({ topic }) => topic === name)?.partitionMetadata ?? [];
  }

  async #learn(): Promise<void> {
    const metadata = await this.#any.call((broker) => broker.metadata(this.#topics));
    const faulty = metadata.topicMetadata.filter(({ topicErrorCode }) => topicErrorCode !== 0);
    if (faulty.length === 0) {
      this.#metadata = metadata;
      return;
    }
    const causes: string[] = [];
    for (const { topic, topicErrorCode } of faulty) {
      const cause =
        topicErrorCode === UNKNOWN_TOPIC ? await this.#create(topic) : errorFromCode(topicErrorCode).message;
      causes.push(`${topic}: ${cause}`);
    }
    throw new Error(causes.join('; '));
  }

  /** Says how things stand. */
  #create(topic: string): Promise<string> {
    const topics = [{ topic, numPartitions: BROKERS_DEFAULT, replicationFactor: BROKERS_DEFAULT }];
    return this.#any
      .call((broker) => broker.createTopics({ topics, timeout: CREATE_TIMEOUT_MS }))
      .then(
        () => 'it has only just been created',
        (error) => `it does not exist, and was not created (${(error.errors?.[0] ?? error).message})`,
      );
  }
}
