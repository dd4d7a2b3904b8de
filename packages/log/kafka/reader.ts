import { messageOf } from '../../base/errors.ts';
import { type Bounds, type LogRecord, LogUnavailableError, MissingOffsetError } from '../log.ts';
import type { Cluster, Place } from './cluster.ts';
import { fetchFrom, READ_UNCOMMITTED, recordsOf } from './fetch.ts';
import type { RawBroker } from './internals.ts';
import type { BrokerCall, Link, Links } from './link.ts';

/** Outlasts the election that follows a broker's death. */
const RETRY_LIMIT_MS = 15_000;
const EARLIEST = -2;
const LATEST = -1;

/** Single requests to a partition's leader, retried for a while. */
export class Reader {
  readonly #cluster: Cluster;
  readonly #links: Links;
  readonly #lastCalls = new Map<Link, Promise<unknown>>();
  #closed = false;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#links = cluster.newLinks();
  }

  read(place: Place, offset: number): Promise<LogRecord[]> {
    const name = this.#cluster.nameOf(place.topic);
    return this.atLeader(
      place,
      (broker) => fetchFrom(broker, name, [{ ...place, offset }], 0),
      ([fetched]) => {
        const records = fetched ? recordsOf(name, fetched, offset) : [];
        if (records.length > 0 || (fetched && offset >= fetched.highWatermark)) return records;
        throw new Error('The broker sent no records, as it does over a quota');
      },
    );
  }

  bounds(place: Place): Promise<Bounds> {
    const offsetAt = async (broker: RawBroker, timestamp: number): Promise<number> => {
      const topics = [{ topic: this.#cluster.nameOf(place.topic), partitions: [{ ...place, timestamp }] }];
      const { responses } = await broker.listOffsets({ isolationLevel: READ_UNCOMMITTED, topics });
      return Number(responses[0]?.partitions[0]?.offset);
    };
    const call = async (broker: RawBroker): Promise<Bounds> => {
      return { start: await offsetAt(broker, EARLIEST), end: await offsetAt(broker, LATEST) };
    };
    return this.atLeader(place, call, (bounds) => bounds);
  }

  /** `interpret` may throw to have the call made again. */
  async atLeader<Answer, Result>(
    place: Place,
    call: BrokerCall<Answer>,
    interpret: (answer: Answer) => Result,
  ): Promise<Result> {
    const deadline = performance.now() + RETRY_LIMIT_MS;
    for (;;) {
      try {
        return interpret(await this.#inTurn(place, call, deadline));
      } catch (error) {
        if (error instanceof MissingOffsetError) throw error;
        if (this.#closed || performance.now() > deadline) {
          const name = this.#cluster.nameOf(place.topic);
          throw new LogUnavailableError(`Partition ${place.partition} of ${name} is out of reach: ${messageOf(error)}`);
        }
        await this.#cluster.recover();
      }
    }
  }

  close(): void {
    this.#closed = true;
    this.#links.close();
  }

  #inTurn<Answer>(place: Place, call: BrokerCall<Answer>, deadline: number): Promise<Answer> {
    const leader = this.#cluster.leaderOf(place);
    if (leader === undefined) throw this.#cluster.noLeader(place);
    const link = this.#links.to(leader);
    const start = (): Promise<Answer> => {
      const outdated = performance.now() > deadline || this.#cluster.leaderOf(place) !== leader;
      if (outdated) throw new Error(`${leader} did not answer`);
      return this.#cluster.callLeader(link, [place], call);
    };
    const answer = (this.#lastCalls.get(link) ?? Promise.resolve()).then(start);
    const forget = (): void => {};
    this.#lastCalls.set(link, answer.then(forget, forget));
    return answer;
  }
}
