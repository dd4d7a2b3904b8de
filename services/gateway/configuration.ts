import { existsSync } from 'node:fs';
import { messageOf } from '../../packages/base/errors.ts';
import type { Logger } from '../../packages/base/logger.ts';
import { readTextFile } from '../../packages/base/text-file.ts';
import { sleep, succeedsWithin } from '../../packages/base/waiting.ts';
import type { Cells } from '../../packages/cell-client/cells.ts';
import { extendZones, publishConfig } from '../../packages/cell-client/publish-config.ts';
import { catalogueOf } from '../../packages/cell-client/recorded-prices.ts';
import type { OpenedConfig } from '../../packages/config/load.ts';
import type { Config } from '../../packages/config/schema/config.ts';
import { kafkaOptionsFromEnv } from '../../packages/log/kafka/index.ts';
import { LogUnavailableError } from '../../packages/log/log.ts';
import type { Services } from '../../packages/pipeline/call.ts';
import { checkIntakesCanRun } from '../worker/index.ts';
import { openConfig } from './load-config.ts';
import { copiedCatalogue } from './price-tables.ts';

export const DEFAULT_CONFIG_FILE = 'tollgate.yaml';

const PUBLISH_RETRY_MS = 250;
const EXTEND_ZONES_EVERY_MS = 86_400_000;

/** The path of a file, or what a file would hold. Undefined means the default file, if there is one. */
export type ConfigSource = string | object | undefined;

/** Gives undefined if no file was named and the default does not exist. */
export function readConfig(source: ConfigSource, env: NodeJS.ProcessEnv, dataDir: string): OpenedConfig | undefined {
  if (source === undefined && !existsSync(DEFAULT_CONFIG_FILE)) return undefined;
  const name = typeof source === 'object' ? 'config' : (source ?? DEFAULT_CONFIG_FILE);
  const text = typeof source === 'object' ? JSON.stringify(source, null, 2) : readTextFile(name);
  const opened = openConfig(text, name, env, copiedCatalogue(dataDir));
  checkIntakesCanRun(opened.config, kafkaOptionsFromEnv(env));
  return opened;
}

/** Throws if the log's price tables leave a target without a price, and otherwise logs the file's warnings. */
export function judgeConfig(opened: OpenedConfig, { directory, clock }: Cells, logger: Logger): void {
  const { warnings, notices } = opened.priceWith(catalogueOf(directory.prices()?.packed), clock());
  for (const warning of [...warnings, ...notices]) logger.warn({}, warning);
}

/** Keeps the cells and the pipeline in step with the configuration file. */
export class Configuration {
  readonly #services: Services;
  readonly #read: () => OpenedConfig | undefined;
  readonly #publishes: boolean;
  readonly #zoneTimer: NodeJS.Timeout;
  #first: Promise<void> | undefined;
  #latest: Promise<unknown> = Promise.resolve();
  #isStopped = false;

  /** Only a process that makes calls publishes: the others need not have the whole file. */
  constructor(services: Services, read: () => OpenedConfig | undefined, publishes: boolean) {
    this.#publishes = publishes;
    this.#services = services;
    this.#read = read;
    this.#zoneTimer = setInterval(() => this.#extendZones(), EXTEND_ZONES_EVERY_MS);
  }

  get isPublished(): boolean {
    return this.#first === undefined;
  }

  /** Publishes the configuration that the process started with, waiting for a decider as long as it takes. */
  start(isFromFile: boolean): Promise<void> {
    this.#first = this.#publish(this.#services.current.config, isFromFile).then(() => {
      this.#first = undefined;
      this.#extendZones();
    });
    this.#latest = this.#first;
    return this.#first;
  }

  /** Undefined once published; until then, a wait that fails after `logWait`. */
  pending(): Promise<void> | undefined {
    if (this.#first === undefined) return undefined;
    return succeedsWithin(this.#first, this.#services.client.waitMs).then((isPublished) => {
      if (!isPublished) throw new LogUnavailableError('the configuration has not reached the cells');
    });
  }

  /** Reads the file again. A bad one leaves the old configuration running. */
  reload(onReloaded: (config: Config) => unknown): Promise<unknown> {
    const { logger, directory, current } = this.#services;
    this.#latest = this.#latest
      .then(async () => {
        const opened = this.#read();
        if (opened === undefined) throw new Error(`there is no ${DEFAULT_CONFIG_FILE}`);
        // The file may name a model whose price another replica has only just recorded.
        await directory.catchUp();
        judgeConfig(opened, this.#services, logger);
        const { config } = opened;
        if (!(await this.#publish(config, true))) return;
        current.replace(config, catalogueOf(directory.prices()?.packed));
        await onReloaded(config);
        logger.info({ revision: config.revision }, 'the configuration was reloaded');
      })
      .catch((error) =>
        logger.error({ cause: messageOf(error) }, 'the configuration was not reloaded; the old one stays'),
      );
    return this.#latest;
  }

  stop(): void {
    this.#isStopped = true;
    clearInterval(this.#zoneTimer);
  }

  async #publish(config: Config, isFromFile: boolean): Promise<boolean> {
    const services = this.#services;
    if (!this.#publishes) return true;
    while (!this.#isStopped) {
      try {
        if (await publishConfig(services, config, isFromFile)) return true;
        services.logger.warn(
          { revision: config.revision },
          'a higher revision is in force, so this file changes nothing',
        );
        await services.directory.catchUp();
        return false;
      } catch (error) {
        if (!(error instanceof LogUnavailableError)) throw error;
        await sleep(PUBLISH_RETRY_MS);
      }
    }
    return false;
  }

  #extendZones(): void {
    if (!this.#publishes) return;
    const services = this.#services;
    extendZones(services).catch((error) =>
      services.logger.warn({ cause: messageOf(error) }, 'time zones were not extended'),
    );
  }
}
