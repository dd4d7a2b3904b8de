import type { Checks } from './checks.ts';
import { CORE_CHECKS } from './cross-checks.ts';
import { isRecord, type Problem } from './problems.ts';
import { type Config, configSchema } from './schema/config.ts';
import { schemaProblems } from './schema-problems.ts';
import { USER_CHECKS } from './user-checks.ts';

export interface Validation {
  /** If there are problems, the entries that have none of their own. */
  config?: Config;
  problems: Problem[];
  warnings: Problem[];
}

/** Leaves out each provider, alias, tenant or section that has a problem, so that the rest can be cross-checked. */
function soundPart(written: Record<string, unknown>, problems: Problem[]): Config | undefined {
  const sound = structuredClone(written);
  for (const { path } of problems) {
    const [sectionName, entryName] = path.map(String);
    const section = sound[sectionName ?? ''];
    if (isRecord(section) && entryName !== undefined) delete section[entryName];
    else delete sound[sectionName ?? ''];
  }
  return configSchema.safeParse(sound).data;
}

function isWithin({ path }: Problem, outer: Problem): boolean {
  return outer.path.every((step, index) => path[index] === step);
}

/** Checks a file's values. `unresolved` are the references that could not be read: nothing more is said of those. */
export function validate(
  written: Record<string, unknown>,
  env: NodeJS.ProcessEnv,
  featureChecks: Checks[],
  unresolved: Problem[],
): Validation {
  const parsed = configSchema.safeParse(written);
  const found = parsed.success ? [] : schemaProblems(parsed.error.issues, written);
  const problems = [...unresolved, ...found.filter((problem) => !unresolved.some((outer) => isWithin(problem, outer)))];
  const config = problems.length === 0 ? parsed.data : soundPart(written, problems);
  if (config === undefined) return { problems, warnings: [] };
  const checked = { config, written, env };
  const run = (kind: keyof Checks): Problem[] =>
    [CORE_CHECKS, USER_CHECKS, ...featureChecks]
      .flatMap((checks) => checks[kind] ?? [])
      .flatMap((check) => [...check(checked)]);
  const all = [...problems, ...run('errors')];
  const warnings = run('warnings');
  return { config, problems: all, warnings };
}
