import type { EventRecord } from '../../packages/contracts/events.ts';
import { ALL_PARTITIONS } from './broker.ts';
import type { Build } from './builds.ts';
import type { Cluster, Gateway } from './cluster.ts';
import { seqOf, Violation } from './history.ts';

/** Each step of an upgrade is followed by at least this many commands. */
const COMMANDS_PER_STEP = 250;

/** The operator waits this long for an answer before trying again, since the gateway may have died. */
const RETRY_MS = 1_000;

const HALTS = 'halts of the old build';

/** Keeps calls and faults going until the condition holds. */
type Storm = (isOver: () => boolean) => Promise<void>;

export interface Upgrade {
  from: Build;
  /** If this is the same build, its log was made by an older one and only the switch is left to do. */
  to: Build;
  /** The operator forces the switch while old gateways still run, which must halt them. */
  switchesEarly?: boolean;
  /** Names what a record shows of the two versions' behaviour, so that it can be counted on each side of the switch. */
  traitsOf?(record: EventRecord): string[];
}

/** An operator who replaces the gateways one by one and then switches the rules, while calls and faults go on. */
export class RollingUpgrade {
  readonly #cluster: Cluster;
  readonly #upgrade: Upgrade;
  readonly #storm: Storm;
  readonly #counts: Record<string, number> = {};

  constructor(cluster: Cluster, upgrade: Upgrade, storm: Storm) {
    this.#cluster = cluster;
    this.#upgrade = upgrade;
    this.#storm = storm;
  }

  async play(): Promise<void> {
    const { from, to, switchesEarly } = this.#upgrade;
    await this.#letCommandsPass();
    for (const place of from === to ? [] : this.#cluster.gateways.keys()) {
      await this.#replace(place);
      await this.#letCommandsPass();
      if (switchesEarly && place === 0) await this.#switchEarly();
    }
    await this.#switchRules();
    await this.#letCommandsPass();
  }

  /** Checks that each partition switched once, and counts who decided what. `histories` has each one's records. */
  check(histories: EventRecord[][]): Record<string, number> {
    for (const [partition, records] of histories.entries()) {
      const switches = records.filter(({ events }) =>
        events.some((event) => event.type === 'RulesSwitched' && event.rules === this.#upgrade.to.RULES_VERSION),
      );
      if (switches.length !== 1)
        throw new Violation('an upgrade ends', `partition ${partition} has ${switches.length} switches`);
      const switchSeq = switches[0].seq;
      if (this.#upgrade.from !== this.#upgrade.to) this.#countWriters(partition, switchSeq);
      for (const record of records) {
        const side = record.seq > switchSeq ? 'after' : 'before';
        for (const trait of this.#upgrade.traitsOf?.(record) ?? []) this.#count(`${trait} ${side} the switch`);
      }
    }
    return this.#counts;
  }

  #count(name: string): void {
    this.#counts[name] = (this.#counts[name] ?? 0) + 1;
  }

  #countWriters(partition: number, switchSeq: number): void {
    let previous: Build | undefined;
    const { records, writers } = this.#cluster.broker.partition('events', partition);
    for (const { value, offset } of records) {
      const seq = seqOf(value);
      const build = writers[offset];
      const isOld = build === this.#upgrade.from;
      this.#count(`records by the ${isOld ? 'old' : 'new'} build ${seq < switchSeq ? 'before' : 'from'} the switch`);
      if (isOld && previous === this.#upgrade.to) this.#count('records by the old build that follow the new');
      previous = build;
    }
  }

  #letCommandsPass(): Promise<void> {
    const { broker } = this.#cluster;
    const end = broker.commandCount + COMMANDS_PER_STEP;
    return this.#storm(() => broker.commandCount >= end);
  }

  #replace(place: number): Promise<void> {
    const cluster = this.#cluster;
    const gateway = cluster.gateways[place];
    cluster.note(`${gateway.process.name} is to be replaced by the new build`);
    cluster.builds[place] = this.#upgrade.to;
    if (cluster.running.includes(gateway) && cluster.random.chance(0.7)) cluster.stopGracefully(gateway);
    else cluster.kill(gateway, cluster.random.between(50, 3_000));
    return this.#storm(() => this.#running(this.#upgrade.to).includes(cluster.gateways[place]));
  }

  #running(build: Build): Gateway[] {
    return this.#cluster.running.filter((gateway) => gateway.build === build);
  }

  /** Starts the work at a gateway of the new build again and again, until the condition holds. */
  #repeatUntil(isOver: () => boolean, work: (gateway: Gateway) => Promise<unknown>): Promise<void> {
    const cluster = this.#cluster;
    let retryAt = 0;
    return this.#storm(() => {
      const gateway = cluster.random.pick(this.#running(this.#upgrade.to));
      if (!isOver() && gateway !== undefined && cluster.world.time >= retryAt) {
        retryAt = cluster.world.time + RETRY_MS;
        cluster.within(gateway, () => work(gateway));
      }
      return isOver();
    });
  }

  async #switchRules(): Promise<void> {
    const { to } = this.#upgrade;
    let isSwitched = false;
    await this.#repeatUntil(
      () => isSwitched,
      async (gateway) => {
        await to.upgradeRules(gateway);
        isSwitched = true;
      },
    );
    this.#cluster.note(`every partition has rules ${to.RULES_VERSION}`);
  }

  async #switchEarly(): Promise<void> {
    const cluster = this.#cluster;
    const { from, to } = this.#upgrade;
    cluster.isExpectedError = ({ build }, line) => {
      const isHalt = build === from && /a partition has halted.*upgrade Tollgate/.test(line);
      if (isHalt) this.#count(HALTS);
      return isHalt;
    };
    await this.#repeatUntil(
      () => HALTS in this.#counts,
      async (gateway) => {
        await to.upgradeRules(gateway).catch((error) => {
          if (error.code !== 'conflict') throw error;
          this.#count('refusals to switch beside an old decider');
        });
        // An old gateway that owns no partition would never meet the switch.
        for (const { log } of this.#running(from)) log.assign(ALL_PARTITIONS);
        await Promise.all(ALL_PARTITIONS.map((partition) => gateway.client.switchRules(partition, to.RULES_VERSION)));
      },
    );
    await this.#handBackToOldBuild();
  }

  /** A hand-over leaves a snapshot with no record after it, so only the snapshot can tell the old build to halt. */
  async #handBackToOldBuild(): Promise<void> {
    const cluster = this.#cluster;
    const { from, to } = this.#upgrade;
    for (const { log, build } of cluster.running) log.assign(build === from ? [] : ALL_PARTITIONS);
    await this.#letCommandsPass();
    for (const gateway of this.#running(to)) cluster.stopGracefully(gateway);
    await this.#letCommandsPass();
  }
}
