import type { Logger } from '../../../base/logger.ts';
import { succeedsWithin } from '../../../base/waiting.ts';
import type { KafkaOptions } from '../options.ts';
import { Brokers } from './brokers.ts';
import { Group } from './group.ts';
import { type RecordHandler, Tenure, type TenureParts } from './tenure.ts';
import { TopicWriter } from './writer.ts';

const LEAVE_WAIT_MS = 3_000;

/** An intake's side of Kafka: its share of the requests' partitions, and the topic for results. */
export class IntakeConsumer {
  readonly results: TopicWriter;
  readonly #topic: string;
  readonly #parts: TenureParts;
  readonly #tenures = new Map<number, Tenure>();
  readonly #leaving = new AbortController();
  readonly #closed = new AbortController();
  readonly #running: Promise<void>;
  #isReady = false;
  #isReleased = false;

  constructor(kafka: KafkaOptions, topics: { topic: string; results: string }, handler: RecordHandler, logger: Logger) {
    const [{ topic, results }, { signal }] = [topics, this.#closed];
    const brokers = new Brokers(kafka, [topic, results], logger, signal);
    const holder = {
      held: () => [...this.#tenures.keys()],
      onShare: (partitions: number[]) => this.#take(partitions),
      onLost: () => this.#lose(),
    };
    const group = new Group(brokers, `${kafka.prefix}.intake.${topic}`, topic, holder, signal);
    this.results = new TopicWriter(brokers, results, signal);
    this.#topic = topic;
    this.#parts = { brokers, group, resultsTopic: results, handler };
    this.#running = brokers
      .persist(`Finding ${topic} and ${results}`, this.#leaving.signal, () => brokers.refresh())
      .then(() => group.run(this.#leaving.signal))
      .catch(() => {});
  }

  /** It has joined its group. Its share may be empty. */
  get isReady(): boolean {
    return this.#isReady;
  }

  /** Summed over its share. Waits while Kafka is away. */
  async lag(): Promise<number> {
    const lags = await Promise.all(Array.from(this.#tenures.values(), (tenure) => tenure.lag()));
    return lags.reduce((sum, lag) => sum + lag, 0);
  }

  /** Starts no more records. Resolves when the running ones are published and committed. */
  async release(): Promise<void> {
    this.#isReleased = true;
    this.#take([]);
    await Promise.all(Array.from(this.#tenures.values(), ({ ended }) => ended));
  }

  async close(): Promise<void> {
    this.#isReleased = true;
    this.#lose();
    this.#leaving.abort();
    await succeedsWithin(this.#running, LEAVE_WAIT_MS);
    this.#closed.abort();
  }

  #take(share: number[]): void {
    this.#isReady = true;
    for (const [partition, tenure] of this.#tenures) if (!share.includes(partition)) tenure.release();
    for (const partition of share) {
      if (this.#isReleased || this.#tenures.has(partition)) continue;
      const tenure = new Tenure(this.#parts, { topic: this.#topic, partition });
      this.#tenures.set(partition, tenure);
      void tenure.ended.then(() => this.#tenures.delete(partition));
    }
  }

  #lose(): void {
    for (const tenure of this.#tenures.values()) tenure.lose();
  }
}
