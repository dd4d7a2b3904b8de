import { messageOf, OperatorError } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import {
  type Appended,
  type Bounds,
  type Installation,
  type Log,
  type LogRecord,
  LogUnavailableError,
  type Membership,
  type NewRecord,
  type Tail,
  type TailListener,
  type Topic,
} from '../log.ts';
import { PartitionTable } from '../partition-table.ts';
import { Appender } from './appender.ts';
import { Cluster, type Place } from './cluster.ts';
import { GroupMember } from './group-member.ts';
import { KafkaTail } from './kafka-tail.ts';
import type { KafkaOptions } from './options.ts';
import { Reader } from './reader.ts';
import { awaitsHistory, recordMoved, startUp } from './start-up.ts';

export class KafkaLog implements Log {
  readonly installation: Installation;
  readonly #cluster: Cluster;
  readonly #reader: Reader;
  readonly #appender: Appender;
  readonly #places: PartitionTable<Place>;
  readonly #members: GroupMember[] = [];
  #tails: KafkaTail[] = [];
  #closed = false;

  static async open(options: KafkaOptions, logger: Logger): Promise<KafkaLog> {
    const cluster = new Cluster(options, logger);
    const reader = new Reader(cluster);
    try {
      return new KafkaLog(cluster, reader, await startUp(cluster, reader));
    } catch (error) {
      reader.close();
      cluster.close();
      const lostContact = error instanceof LogUnavailableError || error instanceof AggregateError;
      throw lostContact ? new OperatorError(`Cannot start on Kafka: ${messageOf(error)}`) : error;
    }
  }

  private constructor(cluster: Cluster, reader: Reader, installation: Installation) {
    this.installation = installation;
    this.#cluster = cluster;
    this.#reader = reader;
    this.#appender = new Appender(cluster, installation);
    this.#places = new PartitionTable(installation, (topic, partition) => ({ topic, partition }));
  }

  append(topic: Topic, partition: number, records: NewRecord[], waitMs?: number): Promise<Appended> {
    return this.#appender.queue.add(topic, partition, records, waitMs);
  }

  async read(topic: Topic, partition: number, fromOffset: number): Promise<LogRecord[]> {
    return this.#reader.read(this.#places.at(topic, partition), fromOffset);
  }

  async bounds(topic: Topic, partition: number): Promise<Bounds> {
    return this.#reader.bounds(this.#places.at(topic, partition));
  }

  tail(topic: Topic, listener: TailListener): Tail {
    const tail = new KafkaTail(this.#cluster, this.#appender, topic, listener);
    this.#tails = [...this.#tails.filter(({ closed }) => !closed), tail];
    if (this.#closed) void tail.close();
    return tail;
  }

  async join(group: 'deciders' | 'projectors', onAssigned: (partitions: number[]) => void): Promise<Membership> {
    if (this.#closed) throw new LogUnavailableError('The log is closed');
    const member = new GroupMember(this.#cluster, {
      groupId: this.#cluster.nameOf(group),
      topicName: this.#cluster.nameOf(group === 'deciders' ? 'commands' : 'events'),
      partitionCount: this.installation.partitions,
      onAssigned,
    });
    this.#members.push(member);
    await member.start().catch(async (error) => {
      await member.leave();
      throw error;
    });
    return member;
  }

  /** Kafka expires records by age. */
  async trim(): Promise<void> {}

  /** It was seeded with another log's installation, and no gateway can open it before `finishMove`. */
  awaitsHistory(): Promise<boolean> {
    return awaitsHistory(this.#reader);
  }

  finishMove(): Promise<void> {
    return recordMoved(this.#cluster, this.#reader);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([this.#appender.close(), ...this.#members.map((member) => member.leave())]);
    for (const tail of this.#tails) await tail.close();
    this.#reader.close();
    this.#cluster.close();
  }
}
