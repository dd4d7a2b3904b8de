import { type Checked, targetsOf } from '../../config/checks.ts';
import type { Problem } from '../../config/problems.ts';
import type { AliasConfig } from '../../config/schema/models.ts';
import { givesLogprobs } from '../../providers/openai/provider.ts';

function targetsFault({ targets, cascade }: AliasConfig): string | undefined {
  const live = targets.filter(({ weight }) => weight !== 0);
  // The routing feature reports an alias whose targets all have weight 0.
  if (live.length === 0) return undefined;
  if (cascade === undefined)
    return targets.some(({ cheap }) => cheap) ? 'has a cheap target, which needs a cascade' : undefined;
  if (!live.some(({ cheap }) => cheap)) return 'needs a target with cheap: true, for the cascade to start at';
  if (live.every(({ cheap }) => cheap)) return 'needs a target that is not cheap, for the cascade to escalate to';
  const isOrdered = targets.findLastIndex(({ cheap }) => cheap) < targets.findIndex(({ cheap }) => !cheap);
  return isOrdered ? undefined : 'must list the cheap targets first';
}

export function* cascadesHaveBothKinds({ config }: Checked): Iterable<Problem> {
  for (const [name, alias] of Object.entries(config.models)) {
    const cause = targetsFault(alias);
    if (cause !== undefined) yield { path: ['models', name, 'targets'], cause };
  }
}

/** Without log-probabilities, every draft would be paid for or passed over, and then escalated. */
export function* draftsHaveLogprobs({ config }: Checked): Iterable<Problem> {
  for (const { path, target, provider } of targetsOf(config)) {
    if (!target.cheap || !provider || config.models[String(path[1])]?.cascade?.minLogprob === undefined) continue;
    if (givesLogprobs(provider, target)) continue;
    yield { path, cause: 'gives no log-probabilities for minLogprob: only a Chat Completions target does' };
  }
}
