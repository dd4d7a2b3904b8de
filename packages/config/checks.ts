import { hintAmong, isRecord, type Path, type Problem, valueAt } from './problems.ts';
import type { Config } from './schema/config.ts';
import type { TargetConfig } from './schema/models.ts';
import type { ProviderConfig } from './schema/providers.ts';

/* A check finds what no single schema can see, such as a name that no other section defines. */

export interface Checked {
  /** The entries that passed their own schemas. */
  config: Config;
  /** The whole file, so that a faulty entry still counts as defined. */
  written: unknown;
  env: NodeJS.ProcessEnv;
}

export type Check = (checked: Checked) => Iterable<Problem>;

export interface Checks {
  errors?: Check[];
  warnings?: Check[];
}

const NOUNS = { providers: 'provider', models: 'model alias', tools: 'tool', tenants: 'tenant' };

/** A problem if the section does not define the name. */
export function* unknownName(
  { written }: Checked,
  section: keyof typeof NOUNS,
  name: string,
  path: Path,
): Iterable<Problem> {
  const entries = valueAt(written, [section]);
  if (valueAt(entries, [name]) !== undefined) return;
  const names = isRecord(entries) ? Object.keys(entries) : [];
  yield { path, cause: `unknown ${NOUNS[section]} "${name}"; ${hintAmong(name, names)}` };
}

export function* targetsOf(config: Config): Iterable<{ path: Path; target: TargetConfig; provider?: ProviderConfig }> {
  for (const [alias, { targets }] of Object.entries(config.models)) {
    for (const [index, target] of targets.entries()) {
      const provider = Object.hasOwn(config.providers, target.provider) ? config.providers[target.provider] : undefined;
      yield { path: ['models', alias, 'targets', index], target, provider };
    }
  }
}
