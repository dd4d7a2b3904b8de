import type { Topic } from '../../packages/log/log.ts';
import { ALL_PARTITIONS } from './broker.ts';
import type { Cluster, Gateway } from './cluster.ts';
import type { Mishap } from './connection.ts';

const JUMPS_MS = [200_000, 3_600_000, 86_400_000, 40 * 86_400_000];

const TOPICS: Topic[] = ['commands', 'commands', 'events', 'events', 'replies', 'directory', 'snapshots'];

/** Waits for appends to a topic, and befalls some of them. */
interface Trap {
  topic: Topic;
  left: number;
  spring(gateway: Gateway, firstKey: string): Mishap | undefined;
}

/** Breaks the cluster as the seed says. A fault counts when it strikes, not when it is planned. */
export class Faults {
  readonly struck: Record<string, number> = {};
  count = 0;
  /** Every outage and freeze so far is over by then. */
  quietAt = 0;
  /** The first rules wait for a clock that has gone back, so clocks jump only once the newest are in force. */
  mayJump = false;
  #hasJumped = false;
  readonly #cluster: Cluster;
  #traps: Trap[] = [];
  /** A steady share of commands is stored twice, so that repeats meet every other fault. These are not counted. */
  #duplicateShare = 0;

  readonly #kinds: ((gateway: Gateway) => void)[] = [
    (gateway) => this.#crash(gateway, 'crash'),
    () => this.#crashAtAnAppend(),
    () => this.#crashAtAnAppend(),
    () => this.#crashAfterASnapshot(),
    (gateway) => this.#stopGracefully(gateway),
    (gateway) => this.#freeze(gateway),
    (gateway) => this.#cutOff(gateway),
    () => this.#takeLogDown(),
    (gateway) => this.#leaveStaleOwner(gateway),
    (gateway) => this.#skewClock(gateway),
    () => this.#skewLogClock(),
    (gateway) => this.#jumpClocks(gateway),
    (gateway) => this.#jumpClocks(gateway),
    (gateway) => (this.#hasJumped ? this.#jumpClocks(gateway) : this.#resetClock(gateway)),
    () => this.#spoilSnapshots(),
    () => this.#disturb('lost', 'lost acknowledgement'),
    () => this.#disturb('late', 'late duplicate'),
    () => this.#disturb('slow', 'delayed append'),
    () => this.#disturb('dropped', 'lost reply', 'replies'),
  ];

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    cluster.mishapOf = (gateway, topic, firstKey) => {
      const trap = this.#traps.find((each) => each.topic === topic && each.left > 0);
      if (trap === undefined)
        return topic === 'commands' && cluster.random.chance(this.#duplicateShare) ? 'lost' : undefined;
      trap.left -= 1;
      return trap.spring(gateway, firstKey);
    };
  }

  inject(): void {
    const { random, running } = this.#cluster;
    this.#duplicateShare = random.pick([0, 0, 0.05, 0.3]);
    this.#traps = this.#traps.filter(({ left }) => left > 0);
    if (running.length > 0) random.pick(this.#kinds)(random.pick(running));
  }

  /** Stops a gateway between two of the few commands that open a job, where a fault at any time would seldom fall. */
  interruptSoon(gateway: Gateway): void {
    const { random, world } = this.#cluster;
    world.after(random.between(5, 50), world.outside, () =>
      random.chance(0.8) ? this.#freeze(gateway) : this.#crash(gateway, 'crash'),
    );
  }

  correctJumps(): void {
    this.#hasJumped = false;
    for (const clock of this.#clocks()) clock.jumpMs = 0;
  }

  /** Ends every fault but a jump of the clocks. */
  heal(): void {
    this.#traps = [];
    this.#duplicateShare = 0;
    this.#cluster.broker.skewMs = 0;
    for (const { process } of this.#cluster.gateways) process.skewMs = 0;
  }

  #strike(kind: string, detail = ''): void {
    this.count += 1;
    this.struck[kind] = (this.struck[kind] ?? 0) + 1;
    this.#cluster.note(`fault: ${kind} ${detail}`);
  }

  /** When a fault that begins now ends. The group notices an absent member in between, or does not. */
  #outlast(mostMs: number): number {
    const { world, random, broker } = this.#cluster;
    const lengthMs = random.between(200, mostMs);
    if (random.chance(0.7)) broker.rebalanceAfter(random.between(100, lengthMs));
    broker.rebalanceAfter(lengthMs + random.between(1, 1_500));
    this.quietAt = Math.max(this.quietAt, world.time + lengthMs + 1_500);
    return world.time + lengthMs;
  }

  #crash(gateway: Gateway, kind: string): void {
    if (gateway.process.isDead) return;
    this.#strike(kind, gateway.process.name);
    this.#cluster.kill(gateway, this.#cluster.random.between(50, 3_000));
  }

  /** Just before the append leaves, or while it is on its way. */
  #crashAtAnAppend(): void {
    const { random, world } = this.#cluster;
    this.#traps.push({
      topic: random.pick(TOPICS),
      left: 1,
      spring: (gateway) => {
        if (random.chance(0.5)) this.#crash(gateway, 'crash at an append');
        else world.after(random.between(0, 8), world.outside, () => this.#crash(gateway, 'crash at an append'));
        return undefined;
      },
    });
  }

  #crashAfterASnapshot(): void {
    const { random, world } = this.#cluster;
    this.#disturb('lost', 'lost acknowledgement', 'events');
    this.#traps.push({
      topic: 'snapshots',
      left: 2,
      spring: (gateway, firstKey) => {
        if (firstKey !== 'manifest') return undefined;
        world.after(random.between(0, 30), world.outside, () => this.#crash(gateway, 'crash after a snapshot'));
        return undefined;
      },
    });
  }

  #stopGracefully(gateway: Gateway): void {
    this.#strike('hand-over', gateway.process.name);
    this.#cluster.stopGracefully(gateway);
  }

  #freeze({ process }: Gateway): void {
    process.frozenUntil = Math.max(process.frozenUntil, this.#outlast(6_000));
    this.#strike('freeze', `${process.name} until ${process.frozenUntil}`);
  }

  #cutOff({ log, process }: Gateway): void {
    log.cutOffUntil = Math.max(log.cutOffUntil, this.#outlast(6_000));
    this.#strike('cut off', `${process.name} until ${log.cutOffUntil}`);
  }

  #takeLogDown(): void {
    const { broker } = this.#cluster;
    broker.downUntil = Math.max(broker.downUntil, this.#outlast(3_500));
    this.#strike('log down', `until ${broker.downUntil}`);
  }

  #leaveStaleOwner({ log, process }: Gateway): void {
    this.#strike('stale owner', process.name);
    log.assign(ALL_PARTITIONS);
    this.#cluster.broker.rebalanceAfter(this.#cluster.random.between(200, 3_000));
  }

  #skewClock({ process }: Gateway): void {
    const { random } = this.#cluster;
    const mostMs = random.pick([500, 10_000, 120_000]);
    process.skewMs = random.between(-mostMs, mostMs);
    this.#strike('skewed clock', `${process.name} by ${process.skewMs}`);
  }

  #skewLogClock(): void {
    const { broker, random } = this.#cluster;
    broker.skewMs = random.chance(0.8) ? random.between(-5_000, 5_000) : random.between(-70_000, 70_000);
    this.#strike('skewed log clock', `by ${broker.skewMs}`);
  }

  #clocks(): { jumpMs: number }[] {
    return [this.#cluster.broker, ...this.#cluster.gateways.map(({ process }) => process)];
  }

  /** Corrects the jump that stands, or makes one. When all clocks jump together, they are as an embedded machine's. */
  #jumpClocks({ process }: Gateway): void {
    const { broker, random } = this.#cluster;
    if (!this.mayJump) return;
    if (this.#hasJumped) {
      this.#strike('corrected clock');
      this.correctJumps();
      return;
    }
    const all = this.#clocks();
    const choices = {
      "a gateway's clock": [process],
      "the log's clock": [broker],
      "the gateways' clocks": all.slice(1),
    };
    const [name, clocks] = random.chance(0.5) ? ['all clocks', all] : random.pick(Object.entries(choices));
    const jumpMs = random.pick(JUMPS_MS) * (random.chance(0.6) ? 1 : -1);
    for (const clock of clocks) clock.jumpMs = jumpMs;
    this.#hasJumped = true;
    this.#strike(`jump of ${name}`, `by ${jumpMs}`);
    // The correction of clocks that were ahead from the first start looks the same, and only a reset repairs that.
    if (clocks === all && jumpMs < 0 && random.chance(0.6)) this.#resetClockSoon();
  }

  #resetClockSoon(): void {
    const { random, world } = this.#cluster;
    world.after(random.between(1, 3_000), world.outside, () => {
      const gateway = random.pick(this.#cluster.running);
      if (gateway !== undefined) this.#resetClock(gateway);
    });
  }

  /** The operator's repair, which does nothing unless a partition's time is ahead. */
  #resetClock(gateway: Gateway): void {
    if (!this.mayJump) return;
    this.#cluster.note(`${gateway.process.name} resets the clock`);
    this.#cluster.within(gateway, () =>
      Promise.all(ALL_PARTITIONS.map((each) => gateway.client.setClock(each, 'operator'))),
    );
  }

  #spoilSnapshots(): void {
    const { broker, random } = this.#cluster;
    const stored = broker.partition('snapshots', random.pick(ALL_PARTITIONS));
    if (stored.start === stored.records.length) return;
    this.#strike('lost snapshot');
    const record = random.pick(stored.records.slice(stored.start));
    if (random.chance(0.5)) stored.start = stored.records.length;
    else record.value = record.value.slice(0, random.between(0, record.value.length - 1));
  }

  #disturb(mishap: Mishap, kind: string, topic = this.#cluster.random.pick(TOPICS)): void {
    this.#traps.push({
      topic,
      left: this.#cluster.random.between(1, 4),
      spring: ({ process }) => {
        this.#strike(kind, `${process.name} ${topic}`);
        return mishap;
      },
    });
  }
}
