import { sleep } from '../../packages/base/waiting.ts';
import { ALL_PARTITIONS } from './broker.ts';
import type { Build } from './builds.ts';
import { checkBooks } from './check-books.ts';
import { checkCaps, checkPool } from './check-caps.ts';
import { billOf, checkJobs, countJobs } from './check-jobs.ts';
import { checkTimeGoesOn } from './check-time.ts';
import { Cluster } from './cluster.ts';
import { Faults } from './faults.ts';
import { checkDirectory, historyOf, Violation } from './history.ts';
import { JobWorkload } from './jobs.ts';
import { RollingUpgrade, type Upgrade } from './rolling-upgrade.ts';
import { countStreams } from './stream-counts.ts';
import { TENANTS, Workload } from './workload.ts';

const MIN_COMMANDS = 1_000;
const MIN_FAULTS = 10;
const MAX_SIMULATED_MS = 600_000;
const POLL_MS = 500;

/** With one build, this share of the seeds begin with a log of the first rules, and switch on the way. */
const OLD_LOG_SHARE = 0.3;

/** With one build, every third seed has jobs, which are this share of what its callers start. */
const JOB_SEED_STEP = 3;
const JOB_SHARE = 0.12;
const INTERRUPTED_SHARE = 0.1;

/** After this many pauses, a job or a hold has had time to end many times over. */
const MOST_WAITS = 300;

/** A seed runs one build throughout, or an upgrade from one build to another. */
export type Scenario = { build: Build } | Upgrade;

export interface Outcome {
  commands: number;
  faults: Record<string, number>;
  streams: Record<string, number>;
  jobs: Record<string, number>;
  /** How often a partition's time was set back, by itself and by the operator. */
  setBacks: Record<string, number>;
  /** What an upgrade counted, by name. */
  upgrade: Record<string, number>;
  /** The heads of the hash chains, which stand for the whole run. */
  fingerprint: string;
}

export function hasJobs(seed: number): boolean {
  return seed % JOB_SEED_STEP === 0;
}

/** One seed: calls and faults, then calm, then the checks. */
class Simulation {
  readonly cluster: Cluster;
  readonly #faults: Faults;
  readonly #workload: Workload;
  readonly #jobs: JobWorkload | undefined;
  readonly #upgrade: RollingUpgrade | undefined;
  readonly #mostGapMs: number;

  constructor(seed: number, scenario: Scenario, trace?: (line: string) => void) {
    const upgrade = 'build' in scenario ? { from: scenario.build, to: scenario.build } : scenario;
    this.cluster = new Cluster(seed, upgrade.from, trace);
    const { random, broker } = this.cluster;
    const hasOldLog = 'build' in scenario && random.chance(OLD_LOG_SHARE);
    if (!hasOldLog) broker.installation.rules = upgrade.from.RULES_VERSION;
    if (hasOldLog || upgrade === scenario) {
      this.#upgrade = new RollingUpgrade(this.cluster, upgrade, (isOver) => this.#storm(isOver));
    }
    this.#mostGapMs = random.pick([60, 120, 240]);
    this.#faults = new Faults(this.cluster);
    this.#workload = new Workload(this.cluster);
    if ('build' in scenario && hasJobs(seed)) this.#jobs = new JobWorkload(this.cluster, this.#workload);
  }

  async play(): Promise<void> {
    const { cluster } = this;
    // A seed begins anywhere in a minute, so that calls run across the end of a window.
    await sleep(cluster.random.between(1, 60_000));
    cluster.startAll();
    await this.#until(() => cluster.running.length === cluster.gateways.length);
    await this.#atGateway((gateway) => this.#workload.setUp(gateway));
    await this.#upgrade?.play();
    this.#faults.mayJump = true;
    this.#startJobs();
    await this.#storm(() => cluster.broker.commandCount >= MIN_COMMANDS && this.#faults.count >= MIN_FAULTS);
    cluster.note('the faults end');
    this.#faults.heal();
    await this.#endJobs();
    await this.#until(() => this.#isCalm());
    await this.#atGateway(checkTimeGoesOn);
    this.#faults.correctJumps();
    await this.#atGateway(checkTimeGoesOn);
    for (const tenant of TENANTS) await this.#atGateway((gateway) => this.#serveAgain(gateway, tenant));
    while ((await this.#atGateway(({ client }) => client.heads())).some(({ holds }) => holds > 0)) await this.#pause();
    // The organisation's holds are not in the heads, and end as the tenants' do.
    for (
      let waits = 0;
      (await this.#atGateway(({ client }) => this.#poolRows(client))).some(({ held }) => held > 0);
      waits++
    ) {
      if (waits === MOST_WAITS) throw new Violation('every hold ends', 'the organisation still holds money');
      await this.#pause();
    }
    await this.#until(() => this.#isCalm());
  }

  check(): Outcome {
    const { broker, running, builds } = this.cluster;
    // By now every gateway runs the newest build, which must give the whole history again.
    const histories = ALL_PARTITIONS.map((partition) => historyOf(broker, partition, builds[0]));
    const records = histories.flatMap((history) => history.records);
    const cells = histories.flatMap(({ state }) => [...state.cells.values()]);
    checkCaps(records);
    const jobs = [...(this.#jobs?.jobs.values() ?? [])];
    const bills = jobs.map((job) => ({ isPooled: job.isPooled, costMicros: billOf(job) }));
    checkPool(cells.find(({ id }) => id === 'organisation').organisation.settings.limits, [
      ...this.#workload.calls,
      ...bills,
    ]);
    checkJobs(records, jobs);
    checkBooks(records, this.#workload.calls);
    for (const { directory } of running) for (const { state } of histories) checkDirectory(directory, state);
    const upgrade = this.#upgrade?.check(histories.map((history) => history.records)) ?? {};
    const setBacks = records.filter(({ events }) => events[0].type === 'ClockSetBack');
    const fingerprint = histories.map(({ state }) => state.head.hash.slice(0, 12)).join('');
    return {
      commands: broker.commandCount,
      faults: this.#faults.struck,
      streams: countStreams(records, this.#workload.calls),
      jobs: countJobs(records),
      setBacks: {
        undone: setBacks.filter(({ command }) => command.actor === undefined).length,
        reset: setBacks.filter(({ command }) => command.actor !== undefined).length,
      },
      upgrade,
      fingerprint,
    };
  }

  async #storm(isOver: () => boolean): Promise<void> {
    const { cluster } = this;
    const { random } = cluster;
    while (!isOver()) {
      this.#stopAtAnError();
      if (random.chance(0.05)) this.#faults.inject();
      const gateway = random.pick(cluster.running);
      const startsJob = gateway?.jobs !== undefined && random.chance(JOB_SHARE);
      if (startsJob && random.chance(INTERRUPTED_SHARE)) this.#faults.interruptSoon(gateway);
      if (gateway !== undefined)
        cluster.within(gateway, () => (startsJob ? this.#jobs.start(gateway) : this.#workload.act(gateway)));
      await sleep(random.between(0, this.#mostGapMs));
    }
  }

  #startJobs(): void {
    if (this.#jobs !== undefined) this.cluster.startJobs((gateway) => this.#jobs.kindsAt(gateway));
  }

  /** A runner never rests, so it is stopped before the calm. A command that arrives late can still open a job then. */
  async #endJobs(): Promise<void> {
    if (this.#jobs === undefined) return;
    const isAnyOpen = async (): Promise<boolean> =>
      (await this.#atGateway(({ client }) => client.heads())).some(({ jobs }) => jobs !== undefined);
    await this.#until(() => this.#isHealed() && ![...this.#jobs.jobs.values()].some(({ isOpening }) => isOpening()));
    do {
      this.#startJobs();
      for (let waits = 0; await isAnyOpen(); waits++) {
        if (waits === MOST_WAITS) throw new Violation('every job ends', 'one is still open after the faults');
        await this.#pause();
      }
      this.cluster.stopJobs();
      await this.#until(() => this.#isCalm());
    } while (await isAnyOpen());
  }

  #isHealed(): boolean {
    const { world, running, gateways } = this.cluster;
    return (
      world.time > this.#faults.quietAt &&
      running.length === gateways.length &&
      running.every(({ client, decider }) => decider.ready && !client.isDegraded && client.undelivered === 0)
    );
  }

  #isCalm(): boolean {
    const { calls } = this.#workload;
    return (
      this.#isHealed() && this.cluster.world.isIdle && calls.every(({ isOver, process }) => isOver || process.isDead)
    );
  }

  /** With its limits raised, a tenant is served, unless the organisation's money is gone. */
  async #serveAgain(gateway, tenant: string): Promise<void> {
    await this.#workload.editLimits(gateway, tenant, 1_000);
    const { contactedAt, isUnreserved } = await this.#workload.call(gateway, tenant, 'app');
    if (contactedAt !== undefined && !isUnreserved) return;
    if ((await this.#poolRows(gateway.client)).some(({ limit }) => limit < 1e9)) return;
    throw new Violation('nobody with money is refused for long', `${tenant} is not served after the faults`);
  }

  async #poolRows(client) {
    return (await client.read('organisation', { kind: 'budgets', top: 1 })).figures;
  }

  /** Runs the work in a gateway. The story goes on outside it, so that its timers do not die with the gateway. */
  #atGateway(work) {
    const { world, running } = this.cluster;
    return new Promise((resolve, reject) => {
      this.cluster.within(running[0], () =>
        work(running[0]).then(
          (result) => world.after(0, world.outside, () => resolve(result)),
          (error) => reject(this.cluster.errors.length > 0 ? new Error(this.cluster.errors[0]) : error),
        ),
      );
    });
  }

  #stopAtAnError(): void {
    if (this.cluster.errors.length > 0) throw new Error(this.cluster.errors[0]);
  }

  async #pause(): Promise<void> {
    await sleep(POLL_MS);
    this.#stopAtAnError();
  }

  async #until(isSo: () => boolean): Promise<void> {
    do await this.#pause();
    while (!isSo());
  }
}

/** Throws at a broken promise. The same seed always takes the same course. */
export async function simulate(seed: number, scenario: Scenario, trace?: (line: string) => void): Promise<Outcome> {
  const simulation = new Simulation(seed, scenario, trace);
  await simulation.cluster.world.run(() => simulation.play(), MAX_SIMULATED_MS);
  return simulation.check();
}
