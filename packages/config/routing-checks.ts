import { messageOf } from '../base/errors.ts';
import { compileSchema } from '../features/tools/compile-schema.ts';
import { type Check, type Checked, targetsOf, unknownName } from './cross-checks.ts';
import type { Problem } from './problems.ts';
import type { AliasConfig } from './schema/models.ts';

const DAY_MS = 86_400_000;
const RETIREMENT_NOTICE_DAYS = 30;

function* rulesNameProviders(checked: Checked): Iterable<Problem> {
  for (const [name, { providers }] of Object.entries(checked.config.routingRules)) {
    for (const [index, provider] of providers.entries()) {
      yield* unknownName(checked, 'providers', provider, ['routingRules', name, 'providers', index]);
    }
  }
}

function* toolSchemasCompile({ config }: Checked): Iterable<Problem> {
  for (const [name, { parameters }] of Object.entries(config.tools)) {
    try {
      if (parameters !== undefined) compileSchema(parameters);
    } catch (error) {
      yield { path: ['tools', name, 'parameters'], cause: `is not a usable JSON Schema: ${messageOf(error)}` };
    }
  }
}

function targetsFault({ targets, cascade }: AliasConfig): string | undefined {
  const live = targets.filter(({ weight }) => weight !== 0);
  if (live.length === 0) return 'all have weight 0, so none would get traffic';
  if (cascade === undefined)
    return targets.some(({ cheap }) => cheap) ? 'has a cheap target, which needs a cascade' : undefined;
  if (!live.some(({ cheap }) => cheap)) return 'needs a target with cheap: true, for the cascade to start at';
  if (live.every(({ cheap }) => cheap)) return 'needs a target that is not cheap, for the cascade to escalate to';
  const isOrdered = targets.findLastIndex(({ cheap }) => cheap) < targets.findIndex(({ cheap }) => !cheap);
  return isOrdered ? undefined : 'must list the cheap targets first';
}

function* targetsCanServe({ config }: Checked): Iterable<Problem> {
  for (const [name, alias] of Object.entries(config.models)) {
    const cause = targetsFault(alias);
    if (cause !== undefined) yield { path: ['models', name, 'targets'], cause };
  }
}

/** Without log-probabilities, every draft would be paid for or passed over, and then escalated. */
function* draftsHaveLogprobs({ config }: Checked): Iterable<Problem> {
  for (const { path, target, provider } of targetsOf(config)) {
    if (!target.cheap || !provider || config.models[String(path[1])]?.cascade?.minLogprob === undefined) continue;
    if (['openai', 'openai-compatible', 'azure'].includes(provider.api) && target.endpoint !== 'responses') continue;
    yield { path, cause: 'gives no log-probabilities for minLogprob: only a Chat Completions target does' };
  }
}

function* weightsHaveRivals({ config }: Checked): Iterable<Problem> {
  for (const { path, target } of targetsOf(config)) {
    const rivals = config.models[String(path[1])]?.targets.filter(
      ({ weight, cheap }) => weight !== undefined && !cheap === !target.cheap,
    );
    if (!target.weight || rivals?.length !== 1) continue;
    yield { path: [...path, 'weight'], cause: 'has no effect: traffic is split among the targets that have a weight' };
  }
}

function* retirementsAreFar({ config }: Checked): Iterable<Problem> {
  for (const { path, target } of targetsOf(config)) {
    const days = Math.ceil(((target.retiresAt ?? Infinity) - Date.now()) / DAY_MS);
    if (days > RETIREMENT_NOTICE_DAYS) continue;
    const state = days > 0 ? `retires in ${days} day${days === 1 ? '' : 's'}` : 'has retired';
    const cause = `"${target.model}" ${state}; "tollgate models retiring" lists the keys that still call it`;
    yield { path: [...path, 'retiresAt'], cause };
  }
}

export function* routingErrors(checked: Checked): Iterable<Problem> {
  const checks: Check[] = [rulesNameProviders, toolSchemasCompile, targetsCanServe, draftsHaveLogprobs];
  for (const check of checks) yield* check(checked);
}

export function* routingWarnings(checked: Checked): Iterable<Problem> {
  yield* weightsHaveRivals(checked);
  yield* retirementsAreFar(checked);
}
