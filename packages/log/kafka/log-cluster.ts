import { messageOf } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import type { TopicPartition } from '../../kafka/batches.ts';
import { Cluster } from '../../kafka/cluster.ts';
import type { BrokerCall } from '../../kafka/connection.ts';
import { consecutiveRecordsOf, EARLIEST, fetchFrom, LATEST, NoSuchOffsetError, offsetAt } from '../../kafka/fetch.ts';
import { produceOne } from '../../kafka/produce.ts';
import { TOPICS } from '../installation.ts';
import {
  type Bounds,
  type LogRecord,
  LogUnavailableError,
  MissingOffsetError,
  type NewRecord,
  type Topic,
} from '../log.ts';
import type { KafkaOptions } from './options.ts';

/** It outlasts the election that follows a broker's death. */
export const RETRY_LIMIT_MS = 15_000;

export type KafkaTopic = Topic | 'installation';

/** The cluster as one installation sees it: its topics' names, and single requests that are retried for a while. */
export class LogCluster extends Cluster {
  readonly options: KafkaOptions;
  readonly #pool = this.openPool();

  constructor(options: KafkaOptions, logger: Logger) {
    super(
      options,
      ['installation', ...TOPICS].map((topic) => `${options.prefix}.${topic}`),
      logger,
    );
    this.options = options;
  }

  /** The full name of a topic or a group. */
  nameOf(suffix: string): string {
    return `${this.options.prefix}.${suffix}`;
  }

  read(topic: KafkaTopic, partition: number, offset: number): Promise<LogRecord[]> {
    const place = { topic: this.nameOf(topic), partition };
    return this.#request(place, async (broker) => {
      const [fetched] = await fetchFrom(broker, place.topic, [{ partition, offset }], 0);
      const records = fetched ? await consecutiveRecordsOf(fetched, offset) : [];
      if (records.length > 0 || (fetched && offset >= fetched.highWatermark)) return records;
      throw new Error('The broker sent no records, as it does over a quota');
    });
  }

  bounds(topic: KafkaTopic, partition: number): Promise<Bounds> {
    const place = { topic: this.nameOf(topic), partition };
    return this.#request(place, async (broker) => ({
      start: await offsetAt(broker, place, EARLIEST),
      end: await offsetAt(broker, place, LATEST),
    }));
  }

  appendToInstallation(record: NewRecord): Promise<void> {
    const place = { topic: this.nameOf('installation'), partition: 0 };
    return this.#request(place, (broker) => produceOne(broker, { ...place, records: [record] }));
  }

  async #request<Answer>(place: TopicPartition, call: BrokerCall<Answer>): Promise<Answer> {
    const isMissing = (error: unknown): boolean => error instanceof NoSuchOffsetError;
    try {
      return await this.retry(RETRY_LIMIT_MS, () => this.callLeader(this.#pool, [place], call), isMissing);
    } catch (error) {
      if (isMissing(error)) throw new MissingOffsetError(messageOf(error));
      throw new LogUnavailableError(
        `Partition ${place.partition} of ${place.topic} is out of reach: ${messageOf(error)}`,
      );
    }
  }
}
