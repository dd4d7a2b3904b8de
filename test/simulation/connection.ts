import type { Appended, Installation, Log, NewRecord, Tail, TailListener, Topic } from '../../packages/log/log.ts';
import type { Broker, Member } from './broker.ts';
import type { Build } from './builds.ts';
import type { Random } from './random.ts';
import type { Process, World } from './world.ts';

const RETRY_MS = 250;

/** `lost`: stored, but the acknowledgement is lost. `late`: stored long after its retry. `slow`: stored late. */
export type Mishap = 'lost' | 'late' | 'slow' | 'dropped';

interface Pending {
  records: NewRecord[];
  deadline: number;
  resolve(appended: Appended): void;
  reject(error: Error): void;
}

interface Lane {
  topic: Topic;
  partition: number;
  waiting: Pending[];
  isBusy: boolean;
}

/** One process's `Log`: it keeps the interface's promises, and takes every liberty that the interface leaves. */
export class Connection implements Log, Member {
  readonly installation: Installation;
  readonly process: Process;
  cutOffUntil = 0;
  /** Asked about each batch as it is sent. */
  mishapOf: (topic: Topic, records: NewRecord[]) => Mishap | undefined = () => undefined;
  /** The product knows the log's errors by their classes, so they must be those of its own build. */
  readonly #build: Build;
  readonly #world: World;
  readonly #broker: Broker;
  readonly #random: Random;
  readonly #lanes = new Map<string, Lane>();
  #onAssigned: ((partitions: number[]) => void) | undefined;

  constructor(world: World, broker: Broker, random: Random, process: Process, build: Build) {
    this.installation = broker.installation;
    this.process = process;
    this.#build = build;
    this.#world = world;
    this.#broker = broker;
    this.#random = random;
  }

  append(topic: Topic, partition: number, records: NewRecord[], waitMs = Infinity): Promise<Appended> {
    const lane = this.#lanes.get(topic + partition) ?? { topic, partition, waiting: [], isBusy: false };
    this.#lanes.set(topic + partition, lane);
    return new Promise((resolve, reject) => {
      lane.waiting.push({ records, deadline: this.#world.time + waitMs, resolve, reject });
      if (!lane.isBusy) this.#send(lane);
    });
  }

  read(topic: Topic, partition: number, fromOffset: number) {
    return this.#request(() => this.#fetch(topic, partition, fromOffset));
  }

  bounds(topic: Topic, partition: number) {
    const stored = this.#broker.partition(topic, partition);
    return this.#request(() => ({ start: stored.start, end: stored.records.length }));
  }

  trim(topic: Topic, partition: number, beforeOffset: number) {
    const stored = this.#broker.partition(topic, partition);
    return this.#request(() => {
      stored.start = Math.max(stored.start, beforeOffset);
    });
  }

  tail(topic: Topic, listener: TailListener): Tail {
    const stops = new Map<number, () => void>();
    return {
      follow: (partition, fromOffset) => {
        stops.get(partition)?.();
        stops.set(partition, this.#follow(topic, partition, fromOffset, listener));
      },
      unfollow: (partition) => stops.get(partition)?.(),
      close: async () => {
        for (const stop of stops.values()) stop();
      },
    };
  }

  async join(_group: string, onAssigned: (partitions: number[]) => void) {
    this.#onAssigned = onAssigned;
    this.#broker.members.add(this);
    this.#broker.rebalanceAfter(this.#latencyMs());
    return {
      leave: async () => {
        this.#broker.members.delete(this);
        this.#broker.rebalanceAfter(this.#latencyMs());
      },
    };
  }

  assign(partitions: number[]): void {
    this.#world.after(1, this.process, () => this.#onAssigned?.(partitions));
  }

  async close(): Promise<void> {}

  get #outageMs(): number {
    return Math.max(0, this.cutOffUntil - this.#world.time, this.#broker.downUntil - this.#world.time);
  }

  #latencyMs(): number {
    return this.#random.between(1, 6);
  }

  /** Some duplicates come after the cells have forgotten the first copy. */
  #travelMs(mishap: Mishap | undefined): number {
    if (mishap === 'late' && this.#random.chance(0.1)) return this.#random.between(60_000, 75_000);
    return mishap === 'late' || mishap === 'slow' ? this.#random.between(300, 4_000) : this.#latencyMs();
  }

  #fetch(topic: Topic, partition: number, fromOffset: number) {
    const { start, records } = this.#broker.partition(topic, partition);
    if (fromOffset < start || fromOffset > records.length)
      throw new this.#build.MissingOffsetError(`no offset ${fromOffset}`);
    return records.slice(fromOffset, fromOffset + this.#random.between(1, 200));
  }

  /** The answer is taken at once and arrives later, so it may be out of date by then. */
  #request<Answer>(answer: () => Answer): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.#outageMs > 0 || this.process.isDead) {
        this.#world.after(RETRY_MS, this.process, () => reject(new this.#build.LogUnavailableError('unreachable')));
        return;
      }
      const value = answer();
      this.#world.after(this.#latencyMs(), this.process, () => resolve(value));
    });
  }

  #send(lane: Lane): void {
    const batch = lane.waiting.splice(0);
    lane.isBusy = batch.length > 0;
    if (!lane.isBusy) return;
    const records = batch.length === 1 ? batch[0].records : batch.flatMap((pending) => pending.records);
    const mishap = this.mishapOf(lane.topic, records);
    if (this.#outageMs > 0 || this.process.isDead) {
      this.#retry(lane, batch);
      return;
    }
    const isAcknowledged = mishap !== 'late' && mishap !== 'lost';
    if (!isAcknowledged) this.#retry(lane, batch);
    // Once sent, it lands even if its sender dies.
    this.#world.after(this.#travelMs(mishap), this.#world.outside, () => {
      const appended = this.#broker.store(lane.topic, lane.partition, mishap === 'dropped' ? [] : records, this.#build);
      if (!isAcknowledged) return;
      this.#world.after(this.#latencyMs(), this.process, () => this.#acknowledge(lane, batch, appended));
    });
  }

  #acknowledge(lane: Lane, batch: Pending[], { offset, appendTime }: Appended): void {
    let next = offset;
    for (const { records, resolve } of batch) {
      resolve({ offset: next, appendTime });
      next += records.length;
    }
    this.#send(lane);
  }

  #retry(lane: Lane, batch: Pending[]): void {
    this.#world.after(RETRY_MS, this.process, () => {
      const { time } = this.#world;
      const all = batch.concat(lane.waiting);
      for (const { deadline, reject } of all)
        if (deadline <= time) reject(new this.#build.LogUnavailableError('no answer'));
      lane.waiting = all.filter(({ deadline }) => deadline > time);
      this.#send(lane);
    });
  }

  #follow(topic: Topic, partition: number, fromOffset: number, listener: TailListener): () => void {
    const { records, watchers } = this.#broker.partition(topic, partition);
    let next = fromOffset;
    let isDue = false;
    const deliver = (): void => {
      isDue = false;
      if (!watchers.has(wake) || this.process.isDead) return;
      if (this.#outageMs === 0) {
        const { start } = this.#broker.partition(topic, partition);
        const fetched = next < start ? [] : this.#fetch(topic, partition, next);
        next += fetched.length;
        if (fetched.length > 0) listener.onRecords(partition, fetched);
        else if (next < start && watchers.delete(wake))
          listener.onError(partition, new this.#build.MissingOffsetError('trimmed'));
      }
      wake();
    };
    const wake = (): void => {
      if (isDue || next >= records.length) return;
      isDue = true;
      this.#world.after(this.#outageMs + this.#latencyMs(), this.process, deliver);
    };
    watchers.add(wake);
    wake();
    return () => watchers.delete(wake);
  }
}
