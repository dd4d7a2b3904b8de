import { dirname } from 'node:path';
import type { Catalogue } from '../pricing/catalogue.ts';
import type { Checks } from './checks.ts';
import { parseSource } from './document.ts';
import { fileError, isRecord, type Problem, problemLines } from './problems.ts';
import { resolveReferences } from './references.ts';
import type { Config } from './schema/config.ts';
import { checkAgainstTables } from './table-checks.ts';
import { validate } from './validate.ts';

export interface LoadedConfig {
  config: Config;
  /** Each warning reads `file:line: path: cause`. */
  warnings: string[];
  /** The same, for what comes with time: retirements and old price tables. */
  notices: string[];
}

/** A file that is valid if its targets have prices. A gateway must open its log before it can know that. */
export interface OpenedConfig {
  config: Config;
  /** Throws an `OperatorError` if a target has no price. */
  priceWith(catalogue: Catalogue, nowMs: number): LoadedConfig;
}

/**
 * Throws one `OperatorError` that lists every problem, including the prices that `likelyCatalogue` lacks if there is
 * any other. `${file:PATH}` is relative to the folder of `name`.
 */
export function openConfig(
  text: string,
  name: string,
  env: NodeJS.ProcessEnv,
  featureChecks: Checks[],
  likelyCatalogue: Catalogue,
): OpenedConfig {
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
  if (config === undefined || problems.length > 0) {
    const unpriced = config === undefined ? [] : checkAgainstTables(config, likelyCatalogue, Date.now()).problems;
    throw fileError(name, [...problems, ...unpriced].map(source.place));
  }
  const linesOf = (found: Problem[]): string[] => problemLines(name, found.map(source.place));
  return {
    config,
    priceWith(catalogue, nowMs) {
      const found = checkAgainstTables(config, catalogue, nowMs);
      if (found.problems.length > 0) throw fileError(name, found.problems.map(source.place));
      return { config, warnings: linesOf([...warnings, ...found.warnings]), notices: linesOf(found.notices) };
    },
  };
}
