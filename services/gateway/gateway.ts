import { messageOf } from '../../packages/base/errors.ts';
import type { Logger } from '../../packages/base/logger.ts';
import { connectCells } from '../../packages/cell-client/cells.ts';
import { firstRunConfig } from '../../packages/config/first-run.ts';
import { type Config, configSchema } from '../../packages/config/schema/config.ts';
import { startCacheSweeps } from '../../packages/features/cache/sweep.ts';
import { startRetention } from '../../packages/features/policy/retention/sweeper.ts';
import { startTelemetry } from '../../packages/features/telemetry/index.ts';
import { type Ledger, openLedger } from '../../packages/ledger/index.ts';
import { kafkaOptionsFromEnv } from '../../packages/log/kafka/index.ts';
import type { Log } from '../../packages/log/log.ts';
import { Pipeline } from '../../packages/pipeline/pipeline.ts';
import { welcome } from '../cli/serve/welcome.ts';
import { consoleRoutes } from '../console/index.ts';
import { type Decider, startDecider } from '../decider/index.ts';
import { startAlerts } from '../projector/alerts/index.ts';
import { startProjector } from '../projector/index.ts';
import { startWorker, type Worker } from '../worker/index.ts';
import { Configuration, readConfig } from './configuration.ts';
import { keptSecret } from './kept-secrets.ts';
import { metricsRoute } from './metrics-route.ts';
import { openLog } from './open-log.ts';
import { parseRoles, type Role } from './roles.ts';
import { Server } from './server.ts';

export interface ServeOptions {
  config?: string;
  host: string;
  port: number;
  dataDir: string;
  roles: string;
}

/** One process: the parts that its roles need, started in order and stopped in reverse. */
export class Gateway {
  readonly #options: ServeOptions;
  readonly #logger: Logger;
  readonly #roles: Set<Role>;
  readonly #stops: (() => unknown)[] = [];
  readonly #readiness = new Map<string, () => boolean>();
  #configuration: Configuration | undefined;
  #decider: Decider | undefined;
  #worker: Worker | undefined;

  constructor(options: ServeOptions, logger: Logger) {
    this.#options = options;
    this.#logger = logger;
    this.#roles = parseRoles(options.roles, process.env);
  }

  /** Resolves once it listens, with what is still to come: the configuration reaching the cells. */
  async start(print: (text: string) => void): Promise<{ configured: Promise<void> }> {
    const { dataDir, host, port } = this.#options;
    const makesCalls = this.#roles.has('ingress') || this.#roles.has('worker');
    const written = await readConfig(this.#options.config, this.#logger);
    const log = await openLog(dataDir, process.env, this.#logger);
    this.#stops.push(() => log.close());
    const firstKey =
      written === undefined && makesCalls ? await keptSecret(dataDir, 'first-run-key', 'tg-') : undefined;
    const config = written ?? (firstKey === undefined ? configSchema.parse({}) : firstRunConfig(process.env, firstKey));
    const pipeline = await this.#startCore(log, config);
    const telemetry = await startTelemetry(pipeline.services, process.env);
    this.#stops.push(() => telemetry.stop());
    const configuration = new Configuration(pipeline, this.#options.config, makesCalls);
    const configured = this.#publish(configuration, written !== undefined);
    if (this.#roles.has('worker')) this.#startWorker(pipeline, configured);
    const server = await this.#serverFor(log, pipeline);
    const sources = { pipeline, log, decider: this.#decider, worker: this.#worker, load: server.load };
    metricsRoute(server.app, telemetry.scraperOf(sources), process.env.TOLLGATE_METRICS_KEY || undefined);
    const url = await server.listen(host, port);
    this.#stops.push(() => server.drain(pipeline.routes.config.drainWait));
    print(`Tollgate is listening on ${url}\n${firstKey === undefined ? '' : welcome(url, firstKey, config)}`);
    return { configured };
  }

  reload(): void {
    this.#configuration?.reload((config) => this.#worker?.reconfigure(config));
  }

  async stop(): Promise<void> {
    // Intakes drain alongside HTTP, not after it.
    void this.#worker?.stop();
    for (const stop of this.#stops.splice(0).reverse()) {
      try {
        await stop();
      } catch (error) {
        this.#logger.warn({ cause: messageOf(error) }, 'a part did not stop cleanly');
      }
    }
  }

  async #startCore(log: Log, config: Config): Promise<Pipeline> {
    const logger = this.#logger;
    const ledger = await this.#startLedger(log);
    const cells = await connectCells(log, logger, config.logWait);
    this.#stops.push(() => Promise.all([cells.client.close(), cells.directory.close()]));
    if (this.#roles.has('decider')) {
      const skipLostCommands = process.env.TOLLGATE_SKIP_LOST_COMMANDS === 'true';
      const decider = await startDecider({ log, logger, local: cells.client, skipLostCommands });
      this.#decider = decider;
      this.#stops.push(() => decider.stop());
      this.#readiness.set('decider', () => decider.ready);
    }
    const pipeline = new Pipeline({ ...cells, ledger, logger }, config);
    this.#stops.push(() => pipeline.close());
    const retention = startRetention(pipeline.services, this.#roles.has('projector'));
    this.#stops.push(() => retention.stop());
    this.#stops.push(startCacheSweeps(pipeline).stop);
    if (this.#roles.has('projector')) {
      const { dispatcher } = pipeline.services;
      const alerts = startAlerts({ ledger, logger, config: () => pipeline.routes.config, dispatcher });
      this.#stops.push(() => alerts.stop());
    }
    return pipeline;
  }

  async #startLedger(log: Log): Promise<Ledger> {
    const [logger, { dataDir }] = [this.#logger, this.#options];
    const databaseUrl = process.env.TOLLGATE_DATABASE_URL || undefined;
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

  #startWorker(pipeline: Pipeline, configured: Promise<void>): void {
    const worker = startWorker({ pipeline, kafka: kafkaOptionsFromEnv(process.env), logger: this.#logger, configured });
    this.#worker = worker;
    this.#stops.push(() => worker.stop());
    this.#readiness.set('worker', () => worker.ready);
  }

  async #serverFor(log: Log, pipeline: Pipeline): Promise<Server> {
    const waitingFor = (): string[] => [...this.#readiness].filter(([, isReady]) => !isReady()).map(([name]) => name);
    if (!this.#roles.has('ingress')) return new Server({ logger: this.#logger, waitingFor });
    const adminKey =
      process.env.TOLLGATE_ADMIN_KEY || (await keptSecret(this.#options.dataDir, 'admin-key', 'tg-admin-'));
    const ingress = { pipeline, log, adminKey, configuring: () => this.#configuration?.pending() };
    const server = new Server({ logger: this.#logger, waitingFor, ingress });
    server.app.register(consoleRoutes);
    return server;
  }
}
