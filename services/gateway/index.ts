import { EventEmitter } from 'node:events';
import type { Clock } from '../../packages/base/clock.ts';
import { newDispatcher } from '../../packages/base/dispatcher.ts';
import { messageOf } from '../../packages/base/errors.ts';
import type { Logger } from '../../packages/base/logger.ts';
import { connectCells } from '../../packages/cell-client/cells.ts';
import { catalogueOf } from '../../packages/cell-client/recorded-prices.ts';
import { firstRunConfig } from '../../packages/config/first-run.ts';
import type { OpenedConfig } from '../../packages/config/load.ts';
import { type Config, configSchema } from '../../packages/config/schema/config.ts';
import type { FeatureContext, StartedFeature } from '../../packages/features/feature.ts';
import type { ReadBack } from '../../packages/features/read-back.ts';
import { type Ledger, openLedger } from '../../packages/ledger/index.ts';
import { kafkaOptionsFromEnv } from '../../packages/log/kafka/index.ts';
import type { Log } from '../../packages/log/log.ts';
import type { Services } from '../../packages/pipeline/call.ts';
import { JobService } from '../../packages/pipeline/jobs/jobs.ts';
import { Objects } from '../../packages/pipeline/objects/objects.ts';
import { Pipeline } from '../../packages/pipeline/pipeline.ts';
import { liveConfig } from '../../packages/pipeline/resolve/live-config.ts';
import { consoleRoutes } from '../console/index.ts';
import { type Decider, startDecider } from '../decider/index.ts';
import type { IngressContext } from '../ingress/context.ts';
import { startAlerts } from '../projector/alerts/index.ts';
import { startProjector } from '../projector/index.ts';
import { startWorker, type Worker } from '../worker/index.ts';
import { type ConfigSource, Configuration, judgeConfig, readConfig } from './configuration.ts';
import { FEATURES } from './features.ts';
import { keptSecret } from './kept-secrets.ts';
import { LogProbe } from './log-probe.ts';
import { openLog } from './open-log.ts';
import { followPrices } from './price-tables.ts';
import { parseRoles, ROLES, type Role, runsJobs } from './roles.ts';
import { Server } from './server.ts';

export interface GatewayOptions {
  config?: ConfigSource;
  /** Stands in for `process.env`, both for the gateway's own settings and for `${NAME}` in the configuration. */
  env: NodeJS.ProcessEnv;
  logger: Logger;
  dataDir: string;
  host: string;
  /** With 0, the system picks a free one. */
  port: number;
  /** Names with commas between. The default is every role. */
  roles?: string;
  /** Times budgets, leases and expiry. On Kafka, the brokers' clocks stamp the log whatever this says. */
  clock?: Clock;
}

/** A running gateway. */
export interface Gateway {
  readonly url: string;
  /** Set when there was no configuration, so that the gateway made one with a single key. */
  readonly firstRun?: { key: string; config: Config };
  /** Resolves once the configuration has reached the cells, and rejects if they refuse it. */
  readonly configured: Promise<void>;
  /** Reads the configuration again. A bad one is logged, and leaves the old one running. */
  reload(): Promise<unknown>;
  /** Lets running calls finish, then closes everything. */
  stop(): Promise<void>;
}

/** Starts the parts that the roles need, and resolves once the gateway listens. It leaves nothing running if it fails. */
export async function createGateway(options: GatewayOptions): Promise<Gateway> {
  const parts = new Parts(options);
  try {
    return await parts.start();
  } catch (error) {
    await parts.stop();
    throw error;
  }
}

/** The parts of one gateway, started in order and stopped in reverse. */
class Parts {
  readonly #options: GatewayOptions;
  readonly #logger: Logger;
  readonly #roles: Set<Role>;
  readonly #stops: (() => unknown)[] = [];
  readonly #readiness = new Map<string, () => boolean>();
  #configuration: Configuration | undefined;
  #decider: Decider | undefined;
  #jobs: JobService | undefined;
  #pipeline: Pipeline | undefined;
  #worker: Worker | undefined;
  #server: Server | undefined;

  constructor(options: GatewayOptions) {
    this.#options = options;
    this.#logger = options.logger;
    this.#roles = parseRoles(options.roles ?? ROLES.join(','), options.env);
  }

  async start(): Promise<Gateway> {
    const { dataDir, host, port, env, clock } = this.#options;
    const read = (): OpenedConfig | undefined => readConfig(this.#options.config, env, dataDir);
    const makesCalls = this.#roles.has('ingress') || this.#roles.has('worker');
    const written = read();
    const log = await openLog(dataDir, env, this.#logger, clock);
    this.#stops.push(() => log.close());
    const firstKey =
      written === undefined && makesCalls ? await keptSecret(dataDir, 'first-run-key', 'tg-') : undefined;
    const config =
      written?.config ??
      (firstKey === undefined ? configSchema.parse({}) : firstRunConfig(this.#options.env, firstKey));
    const services = await this.#startServices(log, config, written);
    const features = await this.#startFeatures(services, log);
    const pipeline = new Pipeline(
      services,
      features.flatMap(({ stages }) => stages ?? []),
    );
    this.#pipeline = pipeline;
    this.#stops.push(() => pipeline.stop());
    const configuration = new Configuration(services, read, makesCalls);
    const configured = this.#publish(configuration, written !== undefined);
    if (this.#roles.has('worker')) this.#startWorker(services, pipeline, configured);
    this.#startJobs(features, configured);
    const server = await this.#serverFor({ log, services, pipeline }, features);
    this.#server = server;
    const url = await server.listen(host, port);
    this.#stops.push(() => {
      pipeline.closeQueue();
      return server.drain(services.current.config.drainWait);
    });
    return {
      url,
      firstRun: firstKey === undefined ? undefined : { key: firstKey, config },
      configured,
      reload: () => configuration.reload((reloaded) => this.#worker?.reconfigure(reloaded)),
      stop: () => this.stop(),
    };
  }

  async stop(): Promise<void> {
    // Intakes and jobs drain alongside HTTP, not after it.
    void this.#worker?.stop();
    void this.#jobs?.drain();
    for (const stop of this.#stops.splice(0).reverse()) {
      try {
        await stop();
      } catch (error) {
        this.#logger.warn({ cause: messageOf(error) }, 'a part did not stop cleanly');
      }
    }
  }

  async #startServices(log: Log, config: Config, written: OpenedConfig | undefined): Promise<Services> {
    const logger = this.#logger;
    const ledger = await this.#startLedger(log);
    const cells = await connectCells(log, logger, config.logWait, this.#options.clock);
    this.#stops.push(() => Promise.all([cells.client.close(), cells.directory.close()]));
    if (written !== undefined) judgeConfig(written, cells, logger);
    if (this.#roles.has('decider')) {
      const skipLostCommands = this.#options.env.TOLLGATE_SKIP_LOST_COMMANDS === 'true';
      const switchRules = kafkaOptionsFromEnv(this.#options.env) === undefined ? 'always' : 'if-new';
      const decider = await startDecider({
        log,
        logger,
        local: cells.client,
        now: cells.clock,
        skipLostCommands,
        switchRules,
      });
      this.#decider = decider;
      this.#stops.push(() => decider.stop());
      this.#readiness.set('decider', () => decider.ready);
    }
    const current = liveConfig(config, cells.clock, catalogueOf(cells.directory.prices()?.packed));
    followPrices({ directory: cells.directory, current, logger }, this.#options.dataDir);
    current.watch(
      ({ logWait }) => logWait,
      (waitMs) => {
        cells.client.waitMs = waitMs;
      },
    );
    const dispatcher = newDispatcher(this.#options.env);
    this.#stops.push(() => dispatcher.destroy());
    if (this.#roles.has('projector')) {
      const alerts = startAlerts({ ledger, logger, config: () => current.config, dispatcher, clock: cells.clock });
      this.#stops.push(() => alerts.stop());
    }
    this.#jobs = new JobService(cells, current, logger);
    return {
      ...cells,
      current,
      ledger,
      objects: new Objects({ client: cells.client, installation: log.installation, ledger, logger }),
      logger,
      dispatcher,
      jobs: this.#jobs,
      events: new EventEmitter(),
    };
  }

  async #startFeatures(services: Services, log: Log): Promise<StartedFeature[]> {
    const features: StartedFeature[] = [];
    const context: FeatureContext = {
      services,
      log,
      env: this.#options.env,
      host: this.#options.host,
      roles: this.#roles,
      parts: () => ({ decider: this.#decider, worker: this.#worker, load: this.#server?.load }),
      pipeline: () => this.#pipeline as Pipeline,
      async screen(sender, sent) {
        for (const feature of features) sent = (await feature.screen?.(sender, sent)) ?? sent;
        return sent;
      },
      readBack: () => features.find(({ readBack }) => readBack)?.readBack as ReadBack,
      async eraseUser(tenant, labels) {
        const counts = {};
        for (const feature of features) Object.assign(counts, await feature.eraseUser?.(tenant, labels));
        return counts;
      },
    };
    for (const feature of FEATURES) {
      const started = await feature.start(context);
      features.push(started);
      this.#stops.push(() => started.stop?.());
    }
    return features;
  }

  async #startLedger(log: Log): Promise<Ledger> {
    const logger = this.#logger;
    const { dataDir } = this.#options;
    const databaseUrl = this.#options.env.TOLLGATE_DATABASE_URL || undefined;
    const ledger = await openLedger({ databaseUrl, dataDir, logId: log.installation.logId, logger });
    this.#stops.push(() => ledger.close());
    if (this.#roles.has('projector')) {
      const projector = await startProjector({ log, ledger, logger, isAlone: databaseUrl === undefined });
      this.#stops.push(() => projector.stop());
      // Calls flow while the ledger is down, so after its first success it must not take an ingress out of service.
      let wasReady = false;
      this.#readiness.set('projector', () => {
        wasReady = projector.ready || (wasReady && this.#roles.has('ingress'));
        return wasReady;
      });
    }
    return ledger;
  }

  #publish(configuration: Configuration, isFromFile: boolean): Promise<void> {
    this.#configuration = configuration;
    this.#stops.push(() => configuration.stop());
    this.#readiness.set('configuration', () => configuration.isPublished);
    const configured = configuration.start(isFromFile);
    // The caller hears of a failure, but perhaps only after the server has started.
    configured.catch(() => {});
    return configured;
  }

  #startWorker(services: Services, pipeline: Pipeline, configured: Promise<void>): void {
    const worker = startWorker({
      services,
      pipeline,
      kafka: kafkaOptionsFromEnv(this.#options.env),
      logger: this.#logger,
      configured,
    });
    this.#worker = worker;
    this.#stops.push(() => worker.stop());
    this.#readiness.set('worker', () => worker.ready);
  }

  #startJobs(features: StartedFeature[], configured: Promise<void>): void {
    const jobs = this.#jobs as JobService;
    this.#stops.push(() => jobs.stop());
    if (!runsJobs(this.#roles, this.#options.env)) return;
    const kinds = features.flatMap(({ jobKinds }) => jobKinds ?? []);
    configured.then(
      () => jobs.start(kinds),
      () => {},
    );
  }

  async #serverFor(
    parts: Pick<IngressContext, 'log' | 'services' | 'pipeline'>,
    features: StartedFeature[],
  ): Promise<Server> {
    const { directory, clock, current } = parts.services;
    const probe = new LogProbe({ log: parts.log, directory, clock, logWaitMs: () => current.config.logWait });
    const waitingFor = async (): Promise<string[]> => [
      ...((await probe.canServe()) ? [] : ['log']),
      ...[...this.#readiness].filter(([, isReady]) => !isReady()).map(([name]) => name),
    ];
    if (!this.#roles.has('ingress')) return new Server({ logger: this.#logger, waitingFor, features });
    const adminKey =
      this.#options.env.TOLLGATE_ADMIN_KEY || (await keptSecret(this.#options.dataDir, 'admin-key', 'tg-admin-'));
    const ingress = { ...parts, adminKey, configuring: () => this.#configuration?.pending() };
    const server = new Server({ logger: this.#logger, waitingFor, ingress, features });
    server.app.register(consoleRoutes);
    return server;
  }
}
