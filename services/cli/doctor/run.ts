import { systemClock } from '../../../packages/base/clock.ts';
import { newDispatcher } from '../../../packages/base/dispatcher.ts';
import type { Config } from '../../../packages/config/schema/config.ts';
import { telemetrySettings } from '../../../packages/features/telemetry/settings.ts';
import { routesOf } from '../../../packages/pipeline/resolve/routes.ts';
import { checkClock } from './clock.ts';
import { checkConfiguration } from './configuration.ts';
import { checkDataFolder } from './data-folder.ts';
import { type Check, examine, type Finding, ok } from './findings.ts';
import { checkKafka } from './kafka.ts';
import { liveChecks } from './live/index.ts';
import { checkPostgres } from './postgres.ts';
import { checkProvider } from './providers.ts';

export interface DoctorOptions {
  config?: string;
  dataDir: string;
  /** The aliases whose targets get real calls; `true` means all. */
  live?: string[] | true;
}

async function checkTelemetry(env: NodeJS.ProcessEnv): Promise<Finding[]> {
  const { traces } = telemetrySettings(env);
  return [ok(traces ? `Traces go out by OTLP (${traces.protocol}); the collector was not tried` : 'Traces are off')];
}

/** Starts every check at once. */
function remoteChecks(config: Config | undefined, dataDir: string, env: NodeJS.ProcessEnv): Check[] {
  const kafka = checkKafka(env);
  const dispatcher = newDispatcher(env);
  const needs = {
    vectors: Object.values(config?.models ?? {}).some(({ cache }) => cache?.semantic),
    logId: kafka.then(({ logId }) => logId).catch(() => undefined),
  };
  const providers = Object.keys(config?.providers ?? {}).map(
    (name): Check => [`provider ${name}`, examine(() => checkProvider(config as Config, name, dispatcher))],
  );
  return [
    ['Kafka', examine(async () => (await kafka).findings)],
    ['clock', examine(async () => checkClock(dataDir, env, (await needs.logId) !== undefined))],
    ['PostgreSQL', examine(() => checkPostgres(env.TOLLGATE_DATABASE_URL, needs))],
    ...providers,
  ];
}

/** Prints a line for each finding, and says whether no check failed. */
export async function doctor(
  options: DoctorOptions,
  env: NodeJS.ProcessEnv,
  print: (text: string) => void,
): Promise<boolean> {
  const counts = { ok: 0, warn: 0, FAIL: 0 };
  const report = async ([subject, findings]: Check): Promise<void> => {
    for (const { level, text } of await findings) {
      counts[level] += 1;
      print(`${level.padEnd(5)} ${subject}: ${text.replaceAll('\n', '\n      ')}\n`);
    }
  };
  const loading = checkConfiguration(options.config, env, options.dataDir);
  await report(['configuration', examine(async () => (await loading).findings)]);
  await report(['telemetry', examine(() => checkTelemetry(env))]);
  await report(['data folder', examine(() => checkDataFolder(options.dataDir, env))]);
  const { config, catalogue } = (await loading.catch(() => undefined)) ?? {};
  for (const check of remoteChecks(config, options.dataDir, env)) await report(check);
  if (config !== undefined && options.live) {
    const aliasNames = options.live === true ? [] : options.live;
    const routes = routesOf(config, systemClock, catalogue);
    for (const check of liveChecks(routes, aliasNames, newDispatcher(env))) await report(check);
  }
  if (config === undefined) print('\nProviders are checked once the configuration is valid.');
  print(`\n${counts.ok} passed, ${counts.warn} to look at, ${counts.FAIL} failed\n`);
  return counts.FAIL === 0;
}
