import { resolve } from 'node:path';
import { type Clock, systemClock } from '../../base/clock.ts';
import { OperatorError } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import {
  decodeInstallation,
  encodeInstallation,
  type InstallationOptions,
  proposeInstallation,
} from '../installation.ts';
import { type Log, LogUnavailableError } from '../log.ts';
import { EmbeddedLog } from './embedded-log.ts';
import type { StoreOptions } from './store.ts';
import { StoreClient } from './store-client.ts';

export interface EmbeddedLogOptions extends InstallationOptions, StoreOptions {
  logger: Logger;
  /** Stamps each record, as a broker's clock would. */
  clock?: Clock;
}

/** Opens or makes the log in the data folder, and keeps other processes out of the folder until it is closed. */
export async function openEmbeddedLog(options: EmbeddedLogOptions): Promise<Log> {
  const dataDir = resolve(options.dataDir);
  const proposed = encodeInstallation(proposeInstallation(options));
  const store = new StoreClient({ dataDir, evenIfRetired: options.evenIfRetired });
  let log: EmbeddedLog | undefined;
  try {
    const installation = decodeInstallation(await store.call('install', proposed), `The log in ${dataDir}`, options);
    log = new EmbeddedLog(store, installation, options.logger, options.clock ?? systemClock);
    await log.load();
    return log;
  } catch (error) {
    await (log ?? store).close();
    throw error instanceof LogUnavailableError ? new OperatorError(error.message) : error;
  }
}
