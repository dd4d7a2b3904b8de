import { availableParallelism } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import { pino } from 'pino';
import { OperatorError } from '../../../packages/base/errors.ts';
import type { Logger } from '../../../packages/base/logger.ts';
import { createGateway, type Gateway, type GatewayOptions } from '../../gateway/index.ts';
import { welcome } from './welcome.ts';

/** The command's flags. */
export type ServeOptions = Pick<GatewayOptions, 'config' | 'host' | 'port' | 'dataDir' | 'roles'>;

const LEVELS = ['debug', 'info', 'warn', 'error'];
const STANDARD_ERROR = 2;
const V8_HELPER_THREADS = 4;

function tuneV8(): void {
  // Under load, V8 takes some of a call's objects for long-lived ones and allocates them in its old generation. There
  // they keep the rest of the call alive after it has ended, so that each small collection has more to copy.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // V8 shares each small collection among its helper threads, which only burns CPU where they have no cores to run on.
  if (availableParallelism() <= V8_HELPER_THREADS) setFlagsFromString('--no-parallel-scavenge');
}

/** Makes a logger that writes JSON lines to standard error. */
export function newLogger(): Logger {
  const level = process.env.TOLLGATE_LOG_LEVEL || 'info';
  if (!LEVELS.includes(level)) throw new OperatorError(`TOLLGATE_LOG_LEVEL must be one of ${LEVELS.join(', ')}.`);
  const formatters = { level: (label: string): object => ({ level: label }) };
  return pino(
    { level, formatters, base: undefined, timestamp: pino.stdTimeFunctions.isoTime },
    pino.destination(STANDARD_ERROR),
  );
}

function stopSignal(): Promise<string> {
  return new Promise((resolve) => {
    // Later signals are ignored too: npm passes on a Ctrl-C that this process has already had.
    for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => resolve(signal));
  });
}

/** Runs a gateway until it is told to stop, and drains it. */
export async function serve(options: ServeOptions): Promise<void> {
  tuneV8();
  const logger = newLogger();
  let gateway: Gateway | undefined;
  process.on('SIGHUP', () => void gateway?.reload());
  gateway = await createGateway({ ...options, env: process.env, logger });
  try {
    const { url, firstRun, configured } = gateway;
    const stopped = stopSignal();
    process.stdout.write(
      `Tollgate is listening on ${url}\n${firstRun ? welcome(url, firstRun.key, firstRun.config) : ''}`,
    );
    logger.info({ signal: await Promise.race([stopped, configured.then(() => stopped)]) }, 'draining');
  } finally {
    await gateway.stop();
  }
}
