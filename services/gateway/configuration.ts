import { existsSync } from 'node:fs';
import { messageOf } from '../../packages/base/errors.ts';
import type { Logger } from '../../packages/base/logger.ts';
import { sleep, succeedsWithin } from '../../packages/base/waiting.ts';
import { extendZones, publishConfig } from '../../packages/cell-client/publish-config.ts';
import type { Config } from '../../packages/config/schema/config.ts';
import { kafkaOptionsFromEnv } from '../../packages/log/kafka/index.ts';
import { LogUnavailableError } from '../../packages/log/log.ts';
import type { Services } from '../../packages/pipeline/call.ts';
import { checkIntakesCanRun } from '../worker/index.ts';
import { loadConfig, parseConfig } from './load-config.ts';

export const DEFAULT_CONFIG_FILE = 'tollgate.yaml';

const PUBLISH_RETRY_MS = 250;
const EXTEND_ZONES_EVERY_MS = 86_400_000;

/** The path of a file, or what a file would hold. Undefined means the default file, if there is one. */
export type ConfigSource = string | object | undefined;

/** Gives undefined if no file was named and the default does not exist. */
export async function readConfig(
  source: ConfigSource,
  env: NodeJS.ProcessEnv,
  logger: Logger,
): Promise<Config | undefined> {
  if (source === undefined && !existsSync(DEFAULT_CONFIG_FILE)) return undefined;
  const { config, warnings } =
    typeof source === 'object'
      ? parseConfig(JSON.stringify(source, null, 2), 'config', env)
      : await loadConfig(source ?? DEFAULT_CONFIG_FILE, env);
  checkIntakesCanRun(config, kafkaOptionsFromEnv(env));
  for (const warning of warnings) logger.warn({}, warning);
  return config;
}

/** Keeps the cells and the pipeline in step with the configuration file. */
export class Configuration {
  readonly #services: Services;
  readonly #read: () => Promise<Config | undefined>;
  readonly #publishes: boolean;
  readonly #zoneTimer: NodeJS.Timeout;
  #first: Promise<void> | undefined;
  #latest: Promise<unknown> = Promise.resolve();
  #isStopped = false;

  /** Only a process that makes calls publishes: the others need not have the whole file. */
  constructor(services: Services, read: () => Promise<Config | undefined>, publishes: boolean) {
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
    const { logger } = this.#services;
    this.#latest = this.#latest
      .then(async () => {
        const config = await this.#read();
        if (config === undefined) throw new Error(`there is no ${DEFAULT_CONFIG_FILE}`);
        if (!(await this.#publish(config, true))) return;
        this.#services.current.replace(config);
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
