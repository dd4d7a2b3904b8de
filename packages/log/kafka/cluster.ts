import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '../../base/logger.ts';
import { TOPICS } from '../installation.ts';
import type { Topic } from '../log.ts';
import type { Metadata } from './internals.ts';
import { type BrokerCall, type Link, Links } from './link.ts';
import type { KafkaOptions } from './options.ts';

export type KafkaTopic = Topic | 'installation';

export interface Place {
  topic: KafkaTopic;
  partition: number;
}

const RETRY_PAUSE_MS = 100;
/** How long one broker may keep the metadata waiting before the next is asked too. */
const HEDGE_AFTER_MS = 300;
/** A request this late makes us ask, as often, whether its broker still leads. */
const STALL_CHECK_MS = 750;
/** A leader that is cut off from its cluster answers polls with nothing, which is no error that would prompt a refresh. */
const REFRESH_INTERVAL_MS = 5000;

/** Knows the brokers and which of them leads each partition. */
export class Cluster {
  readonly options: KafkaOptions;
  readonly logger: Logger;
  metadata: Metadata = { brokers: [], controllerId: -1, topicMetadata: [] };
  readonly #links: Links;
  readonly #asking = new Map<string, Promise<Metadata>>();
  readonly #refresher = setInterval(() => this.refresh().catch(() => {}), REFRESH_INTERVAL_MS).unref();
  #leaders = new Map<KafkaTopic, (string | undefined)[]>();
  #refreshing: Promise<void> | undefined;
  #turn = 0;

  constructor(options: KafkaOptions, logger: Logger) {
    this.options = options;
    this.logger = logger;
    this.#links = this.newLinks();
  }

  /** Connections of one's own, since a broker answers the requests of a connection in turn. */
  newLinks(): Links {
    return new Links(this.options, this.logger);
  }

  /** Of a topic or a group. */
  nameOf(suffix: string): string {
    return `${this.options.prefix}.${suffix}`;
  }

  addressOf(nodeId: number): string | undefined {
    const broker = this.metadata.brokers.find((candidate) => candidate.nodeId === nodeId);
    return broker && `${broker.host}:${broker.port}`;
  }

  leaderOf({ topic, partition }: Place): string | undefined {
    return this.#leaders.get(topic)?.[partition];
  }

  noLeader({ topic, partition }: Place): Error {
    return new Error(`Partition ${partition} of ${this.nameOf(topic)} has no leader`);
  }

  /** The live brokers, starting with another one each time, and then the configured ones. */
  candidates(): string[] {
    const live = this.metadata.brokers.map(({ host, port }) => `${host}:${port}`);
    const first = this.#turn++ % Math.max(1, live.length);
    return [...new Set([...live.slice(first), ...live, ...this.options.brokers])];
  }

  refresh(): Promise<void> {
    this.#refreshing ??= this.#askAny()
      .then((metadata) => this.#learn(metadata))
      .finally(() => {
        this.#refreshing = undefined;
      });
    return this.#refreshing;
  }

  /** What to await between a failure and the next try. A refresh that takes long goes on meanwhile. */
  async recover(): Promise<void> {
    this.refresh().catch(() => {});
    await sleep(RETRY_PAUSE_MS);
  }

  /** Calls the leader of some partitions, and gives up on a silent one as soon as any of them has another leader. */
  async callLeader<Answer>(link: Link, places: Place[], call: BrokerCall<Answer>, expectedMs = 0): Promise<Answer> {
    let answered = false;
    const check = async (): Promise<void> => {
      await this.refresh().catch(() => {});
      if (answered) return;
      const moved = places.some((place) => (this.leaderOf(place) ?? link.address) !== link.address);
      if (moved) link.drop(new Error(`${link.address} is silent, and another broker has taken over`));
      else timer = setTimeout(check, STALL_CHECK_MS);
    };
    let timer = setTimeout(check, expectedMs + STALL_CHECK_MS);
    try {
      return await link.call(call);
    } finally {
      answered = true;
      clearTimeout(timer);
    }
  }

  close(): void {
    clearInterval(this.#refresher);
    this.#links.close();
  }

  async #askAny(): Promise<Metadata> {
    const attempts: Promise<Metadata>[] = [];
    for (const address of this.candidates()) {
      const attempt = this.#ask(address);
      attempts.push(attempt);
      const answer = await Promise.race([
        Promise.any(attempts).catch(() => undefined),
        attempt.catch(() => undefined),
        sleep(HEDGE_AFTER_MS, undefined, { ref: false }),
      ]);
      if (answer !== undefined) return answer;
    }
    return Promise.any(attempts).catch((error: AggregateError) => {
      throw new AggregateError(error.errors, '');
    });
  }

  #ask(address: string): Promise<Metadata> {
    const names = ['installation', ...TOPICS].map((topic) => this.nameOf(topic));
    const asking =
      this.#asking.get(address) ??
      this.#links
        .to(address)
        .call((broker) => broker.metadata(names))
        .finally(() => this.#asking.delete(address));
    this.#asking.set(address, asking);
    return asking;
  }

  #learn(metadata: Metadata): void {
    this.metadata = metadata;
    this.#leaders = new Map();
    for (const { topic, partitionMetadata } of metadata.topicMetadata) {
      const leaders: (string | undefined)[] = [];
      for (const { partitionId, leader } of partitionMetadata) leaders[partitionId] = this.addressOf(leader);
      this.#leaders.set(topic.slice(this.nameOf('').length) as KafkaTopic, leaders);
    }
  }
}
