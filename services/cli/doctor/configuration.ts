import { existsSync } from 'node:fs';
import { firstRunConfig } from '../../../packages/config/first-run.ts';
import type { Config } from '../../../packages/config/schema/config.ts';
import { kafkaOptionsFromEnv } from '../../../packages/log/kafka/index.ts';
import type { Catalogue } from '../../../packages/pricing/catalogue.ts';
import { DEFAULT_CONFIG_FILE } from '../../gateway/configuration.ts';
import { loadConfig } from '../../gateway/load-config.ts';
import { checkIntakesCanRun } from '../../worker/index.ts';
import { catalogueInUse } from '../prices/in-use.ts';
import { type Finding, ok, warn } from './findings.ts';

/** A first run's configuration needs a key, and no check uses it. */
const UNUSED_KEY = 'tg-unused-by-the-doctor';

/** Loads the configuration as `serve` would, with the same errors. */
export async function checkConfiguration(
  path: string | undefined,
  env: NodeJS.ProcessEnv,
  dataDir?: string,
): Promise<{ config: Config; catalogue: Catalogue; findings: Finding[] }> {
  const catalogue = await catalogueInUse(dataDir);
  if (path === undefined && !existsSync(DEFAULT_CONFIG_FILE)) {
    const text = `There is no ${DEFAULT_CONFIG_FILE}, so "tollgate serve" makes a first run. "tollgate init" writes one`;
    return { config: firstRunConfig(env, UNUSED_KEY), catalogue, findings: [warn(text)] };
  }
  const file = path ?? DEFAULT_CONFIG_FILE;
  const { config, warnings, notices } = await loadConfig(file, env, catalogue);
  if (config.intakes.length > 0) checkIntakesCanRun(config, kafkaOptionsFromEnv(env));
  return { config, catalogue, findings: [ok(`${file} is valid`), ...[...warnings, ...notices].map(warn)] };
}
