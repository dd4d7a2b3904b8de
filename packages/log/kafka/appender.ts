import { messageOf } from '../../base/errors.ts';
import { AppendQueue, type Lane } from '../append-queue.ts';
import type { Installation, Topic } from '../log.ts';
import { Outage } from '../outage.ts';
import { PartitionTable } from '../partition-table.ts';
import type { Cluster } from './cluster.ts';
import { errorFromCode, type Produced } from './internals.ts';
import type { Link, Links } from './link.ts';
import { produce, type TopicRecords } from './produce.ts';

/** A batch is at most 1 MB, and a broker takes requests of 100 MB. */
const MAX_PARTITIONS_PER_REQUEST = 64;
/** A broker with one replica syncs the partitions of a request one after another, but works on connections in parallel. */
const URGENT_CONNECTIONS = 3;

/** Keeps one request outstanding on each connection, which carries every partition that is waiting for it. */
export class Appender {
  readonly queue: AppendQueue;
  readonly #cluster: Cluster;
  /** For commands and replies, which calls wait for. */
  readonly #urgent: Links[];
  /** For the rest, so that no call waits behind events or a snapshot. */
  readonly #background: Links;
  readonly #outage: Outage;
  readonly #busy = new Set<Link>();
  readonly #underWay: PartitionTable<{ request?: Promise<void> | undefined }>;
  #failedLanes = 0;
  #scheduled = false;
  #closed = false;

  constructor(cluster: Cluster, installation: Installation) {
    this.#cluster = cluster;
    this.#urgent = Array.from({ length: URGENT_CONNECTIONS }, () => cluster.newLinks());
    this.#background = cluster.newLinks();
    this.#outage = new Outage(cluster.logger, 'Appending to Kafka');
    this.#underWay = new PartitionTable(installation, () => ({}));
    this.queue = new AppendQueue(installation, () => this.#schedule());
  }

  /** Settles once the request that now carries the partition's records, if any, has been answered. */
  requestUnderWay(topic: Topic, partition: number): Promise<void> | undefined {
    return this.#underWay.at(topic, partition).request;
  }

  async close(): Promise<void> {
    await this.queue.close();
    this.#closed = true;
    for (const links of [...this.#urgent, this.#background]) links.close();
  }

  /** Waiting for the end of this turn of the event loop lets its appends share one request. */
  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      if (!this.#closed) this.#dispatch();
    });
  }

  #linkFor(lane: Lane): Link | undefined {
    const leader = this.#cluster.leaderOf(lane);
    const urgent = lane.topic === 'commands' || lane.topic === 'replies';
    const links = urgent ? this.#urgent[lane.partition % URGENT_CONNECTIONS] : this.#background;
    return leader === undefined ? undefined : links?.to(leader);
  }

  #dispatch(): void {
    const requests = new Map<Link, Lane[]>();
    for (const lane of this.queue.ready) {
      const link = this.#linkFor(lane);
      if (link === undefined) {
        this.queue.take(lane);
        void this.#retry([lane], this.#cluster.noLeader(lane));
      } else if (!this.#busy.has(link)) {
        const lanes = requests.get(link) ?? [];
        if (lanes.length < MAX_PARTITIONS_PER_REQUEST) lanes.push(lane);
        requests.set(link, lanes);
      }
    }
    for (const [link, lanes] of requests) {
      const request = this.#send(link, lanes);
      for (const { topic, partition } of lanes) this.#underWay.at(topic, partition).request = request;
    }
  }

  async #send(link: Link, lanes: Lane[]): Promise<void> {
    this.#busy.add(link);
    try {
      const outcomeOf = await this.#produce(link, lanes);
      for (const lane of lanes) this.#settle(lane, outcomeOf(lane));
    } catch (error) {
      void this.#retry(lanes, error);
    }
    for (const { topic, partition } of lanes) this.#underWay.at(topic, partition).request = undefined;
    this.#busy.delete(link);
    if (this.queue.ready.size > 0) this.#schedule();
  }

  async #produce(link: Link, lanes: Lane[]): Promise<(lane: Lane) => Produced | undefined> {
    const byTopic = new Map<Topic, TopicRecords['partitions']>();
    for (const lane of lanes) {
      const partitions = byTopic.get(lane.topic) ?? [];
      partitions.push({ partition: lane.partition, records: this.queue.take(lane) });
      byTopic.set(lane.topic, partitions);
    }
    const topicData = Array.from(byTopic, ([topic, partitions]) => ({
      topic: this.#cluster.nameOf(topic),
      partitions,
    }));
    const { topics } = await this.#cluster.callLeader(link, lanes, (broker) => produce(broker, topicData));
    return (lane) => {
      const name = this.#cluster.nameOf(lane.topic);
      const answer = topics.find(({ topicName }) => topicName === name);
      return answer?.partitions.find(({ partition }) => partition === lane.partition);
    };
  }

  #settle(lane: Lane, outcome: Produced | undefined): void {
    if (outcome?.errorCode !== 0) {
      const cause = outcome === undefined ? 'The answer left it out' : errorFromCode(outcome.errorCode).message;
      void this.#retry(
        [lane],
        new Error(`Partition ${lane.partition} of ${this.#cluster.nameOf(lane.topic)}: ${cause}`),
      );
      return;
    }
    this.queue.acknowledge(lane, Number(outcome.baseOffset), Number(outcome.logAppendTime));
    if (this.#failedLanes > 0) return;
    this.queue.failure = undefined;
    this.#outage.ended();
  }

  /** The lanes stay taken during the pause, so that only they wait. */
  async #retry(lanes: Lane[], error: unknown): Promise<void> {
    if (this.#closed) return;
    this.queue.failure = messageOf(error);
    this.#outage.failed(error);
    this.#failedLanes += lanes.length;
    await this.#cluster.recover();
    this.#failedLanes -= lanes.length;
    for (const lane of lanes) this.queue.giveBack(lane);
    this.#schedule();
  }
}
