// Loads a configuration with every feature's checks, so that each command judges a file as the gateway will.
import { readTextFile } from '../../packages/base/text-file.ts';
import * as config from '../../packages/config/load.ts';
import { BUNDLED_CATALOGUE, type Catalogue } from '../../packages/pricing/catalogue.ts';
import { FEATURES } from './features.ts';

const FEATURE_CHECKS = FEATURES.flatMap(({ checks }) => checks ?? []);

export function openConfig(
  text: string,
  name: string,
  env: NodeJS.ProcessEnv,
  likelyCatalogue: Catalogue,
): config.OpenedConfig {
  return config.openConfig(text, name, env, FEATURE_CHECKS, likelyCatalogue);
}

export function parseConfig(
  text: string,
  name: string,
  env: NodeJS.ProcessEnv,
  catalogue: Catalogue = BUNDLED_CATALOGUE,
): config.LoadedConfig {
  return openConfig(text, name, env, catalogue).priceWith(catalogue, Date.now());
}

export async function loadConfig(
  path: string,
  env: NodeJS.ProcessEnv,
  catalogue?: Catalogue,
): Promise<config.LoadedConfig> {
  return parseConfig(readTextFile(path), path, env, catalogue);
}
