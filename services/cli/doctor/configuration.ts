import { existsSync } from 'node:fs';
import { firstRunConfig } from '../../../packages/config/first-run.ts';
import type { Config } from '../../../packages/config/schema/config.ts';
import { kafkaOptionsFromEnv } from '../../../packages/log/kafka/index.ts';
import { DEFAULT_CONFIG_FILE } from '../../gateway/configuration.ts';
import { loadConfig } from '../../gateway/load-config.ts';
import { checkIntakesCanRun } from '../../worker/index.ts';
import { type Finding, ok, warn } from './findings.ts';

/** A first run's configuration needs a key, and no check uses it. */
const UNUSED_KEY = 'tg-unused-by-the-doctor';

/** Loads the configuration as `serve` would, with the same errors. */
export async function checkConfiguration(
  path: string | undefined,
  env: NodeJS.ProcessEnv,
  _dataDir?: string,
): Promise<{ config: Config; findings: Finding[] }> {
  if (path === undefined && !existsSync(DEFAULT_CONFIG_FILE)) {
    const text = `There is no ${DEFAULT_CONFIG_FILE}, so "tollgate serve" makes a first run. "tollgate init" writes one`;
    return { config: firstRunConfig(env, UNUSED_KEY), findings: [warn(text)] };
  }
  const file = path ?? DEFAULT_CONFIG_FILE;
  const { config, warnings } = await loadConfig(file, env);
  if (config.intakes.length > 0) checkIntakesCanRun(config, kafkaOptionsFromEnv(env));
  return { config, findings: [ok(`${file} is valid`), ...warnings.map(warn)] };
}
