// Loads a configuration with every feature's checks, so that each command judges a file as the gateway will.
import * as config from '../../packages/config/load.ts';
import { FEATURES } from './features.ts';

const FEATURE_CHECKS = FEATURES.flatMap(({ checks }) => checks ?? []);

export function parseConfig(text: string, name: string, env: NodeJS.ProcessEnv): config.LoadedConfig {
  return config.parseConfig(text, name, env, FEATURE_CHECKS);
}

export function loadConfig(path: string, env: NodeJS.ProcessEnv): Promise<config.LoadedConfig> {
  return config.loadConfig(path, env, FEATURE_CHECKS);
}
