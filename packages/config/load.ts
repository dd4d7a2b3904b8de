import { dirname } from 'node:path';
import { readTextFile } from '../base/text-file.ts';
import type { Checks } from './checks.ts';
import { parseSource } from './document.ts';
import { fileError, isRecord, problemLines } from './problems.ts';
import { resolveReferences } from './references.ts';
import type { Config } from './schema/config.ts';
import { validate } from './validate.ts';

export interface LoadedConfig {
  config: Config;
  /** Each warning reads `file:line: path: cause`. */
  warnings: string[];
}

/** Throws one `OperatorError` that lists every problem. `${file:PATH}` is relative to the folder of `name`. */
export function parseConfig(text: string, name: string, env: NodeJS.ProcessEnv, featureChecks: Checks[]): LoadedConfig {
  const source = parseSource(text, name);
  const references = resolveReferences(source.value, dirname(name), env);
  if (!isRecord(references.value)) {
    const fault = references.value === null ? 'is empty' : 'is not a mapping';
    const cause = `${fault}; expected sections such as providers, models and tenants`;
    throw fileError(name, [source.place({ path: [], cause })]);
  }
  // A JSON file points editors to its schema with this key.
  const { $schema: _editorHint, ...written } = references.value;
  const { config, problems, warnings } = validate(written, env, featureChecks, references.problems);
  if (config === undefined) throw fileError(name, problems.map(source.place));
  return { config, warnings: problemLines(name, warnings.map(source.place)) };
}

export async function loadConfig(path: string, env: NodeJS.ProcessEnv, featureChecks: Checks[]): Promise<LoadedConfig> {
  return parseConfig(readTextFile(path), path, env, featureChecks);
}
