import { sleep } from '../../packages/base/waiting.ts';
import type { Topic } from '../../packages/log/log.ts';
import { Broker } from './broker.ts';
import type { Build } from './builds.ts';
import { Connection, type Mishap } from './connection.ts';
import { Random } from './random.ts';
import { Process, World } from './world.ts';

const GATEWAYS = 3;
const RESTART_RETRY_MS = 500;
const JOB_DRAIN_MS = 500;

/** Zlib finishes on real time. */
const UNPACKED = { pack: async (bytes: Buffer) => bytes, unpack: async (bytes: Buffer) => bytes };

/** One life of one gateway. It has `client`, `directory` and `decider` once it has started. */
export interface Gateway {
  place: number;
  build: Build;
  process: Process;
  log: Connection;
  client?;
  directory?;
  decider?;
  /** Its job service, while the seed has jobs. */
  jobs?;
}

/** Three gateways, each with the real decider, cell client and directory, on one simulated log. */
export class Cluster {
  readonly world = new World();
  readonly random: Random;
  readonly broker: Broker;
  readonly gateways: Gateway[] = [];
  /** Halted partitions and unexpected errors. */
  readonly errors: string[] = [];
  readonly leaseMs: number;
  readonly waitMs: number;
  mishapOf: (gateway: Gateway, topic: Topic, firstKey: string) => Mishap | undefined = () => undefined;
  isExpectedError: (gateway: Gateway, line: string) => boolean = () => false;
  /** The build that the gateway in each place runs when it next starts. */
  readonly builds: Build[];
  #jobKindsAt: ((gateway: Gateway) => object[]) | undefined;
  readonly #snapshotEvery: number;
  readonly #trace: ((line: string) => void) | undefined;
  #lives = 0;

  constructor(seed: number, build: Build, trace?: (line: string) => void) {
    this.builds = Array.from({ length: GATEWAYS }, () => build);
    this.random = new Random(seed);
    this.broker = new Broker(this.world, this.random);
    this.leaseMs = this.random.pick([1_500, 4_500, 15_000]);
    this.waitMs = this.random.pick([1_500, 4_000, 15_000]);
    this.#snapshotEvery = this.random.pick([30, 100, 300]);
    this.#trace = trace;
  }

  get running(): Gateway[] {
    return this.gateways.filter(({ process, decider }) => decider !== undefined && !process.isDead);
  }

  note(line: string): void {
    this.#trace?.(`${String(this.world.time).padStart(7)} ms  ${line}`);
  }

  /** Runs the work in the gateway's process. It may give up on the log; any other error fails the seed. */
  within({ process, build }: Gateway, work: () => Promise<unknown>): void {
    this.world.after(0, process, () =>
      work().catch((error) => error instanceof build.LogUnavailableError || this.errors.push(error.stack)),
    );
  }

  startAll(): void {
    for (let place = 0; place < GATEWAYS; place++) this.#start(place);
  }

  /** Every gateway runs jobs from now on, also after a restart. */
  startJobs(kindsAt: (gateway: Gateway) => object[]): void {
    this.#jobKindsAt = kindsAt;
    for (const gateway of this.running) this.within(gateway, async () => this.#startJobsAt(gateway));
  }

  stopJobs(): void {
    this.#jobKindsAt = undefined;
    for (const gateway of this.running) {
      const { jobs } = gateway;
      gateway.jobs = undefined;
      this.within(gateway, async () => jobs?.stop());
    }
  }

  #startJobsAt(gateway: Gateway): void {
    if (this.#jobKindsAt === undefined || gateway.jobs !== undefined) return;
    const { build, client, directory, process } = gateway;
    // A step's error is logged with a stack only if it is not one of the gateway's own, which makes it a bug.
    const warn = (fields, message: string): void => {
      const line = `${process.name}: ${message} ${JSON.stringify(fields)}`;
      if (fields.stack === undefined) this.note(line);
      else this.errors.push(line);
    };
    const config = { holdLease: this.leaseMs, drainWait: JOB_DRAIN_MS };
    gateway.jobs = new build.JobService(
      { client, directory, clock: () => Date.now() },
      { config },
      { warn, info: warn },
    );
    gateway.jobs.start(this.#jobKindsAt(gateway));
  }

  stopGracefully(gateway: Gateway): void {
    const { decider } = gateway;
    gateway.decider = undefined;
    this.within(gateway, async () => {
      if (gateway.jobs !== undefined) await gateway.jobs.stop();
      await decider.stop();
      this.kill(gateway, 100);
    });
  }

  kill(gateway: Gateway, restartAfterMs: number): void {
    if (gateway.process.isDead) return;
    this.note(`${gateway.process.name} ends`);
    gateway.process.diedAt = Math.min(gateway.process.diedAt, this.world.time);
    this.broker.rebalanceAfter(this.random.between(100, 3_000));
    this.world.after(restartAfterMs, this.world.outside, () => this.#start(gateway.place));
  }

  #start(place: number): void {
    const process = new Process(`gateway${++this.#lives}`);
    process.jumpMs = this.gateways[place]?.process.jumpMs ?? 0;
    const build = this.builds[place];
    const log = new Connection(this.world, this.broker, this.random, process, build);
    const gateway: Gateway = { place, build, process, log };
    gateway.log.mishapOf = (topic, records) => this.mishapOf(gateway, topic, records[0].key);
    this.gateways[place] = gateway;
    this.within(gateway, () =>
      this.#boot(gateway).catch(async (error) => {
        if (!(error instanceof build.LogUnavailableError)) throw error;
        await sleep(RESTART_RETRY_MS);
        this.kill(gateway, 1);
      }),
    );
  }

  async #boot(gateway: Gateway): Promise<void> {
    const { log, process } = gateway;
    const { CellClient, Directory, startDecider } = gateway.build;
    const describe = (fields: object, message: string) => `${process.name}: ${message} ${JSON.stringify(fields)}`;
    const logger = {
      warn: (fields, message) => this.note(describe(fields, message)),
      error: (fields, message) => {
        const line = describe(fields, message);
        if (this.isExpectedError(gateway, line)) this.note(line);
        else this.errors.push(line);
      },
    };
    const directory = await Directory.open(log, logger);
    gateway.directory = directory;
    gateway.client = await CellClient.connect({ log, directory, waitMs: this.waitMs, processId: process.name });
    const snapshotEvery = this.#snapshotEvery;
    gateway.decider = await startDecider({
      log,
      logger,
      local: gateway.client,
      snapshotEvery,
      packing: UNPACKED,
      switchRules: 'if-new',
    });
    this.#startJobsAt(gateway);
    this.note(`${process.name} has started`);
  }
}
