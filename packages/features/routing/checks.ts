import { type Checked, type Checks, targetsOf, unknownName } from '../../config/checks.ts';
import type { Problem } from '../../config/problems.ts';

const DAY_MS = 86_400_000;
const RETIREMENT_NOTICE_DAYS = 30;

function* rulesNameProviders(checked: Checked): Iterable<Problem> {
  for (const [name, { providers }] of Object.entries(checked.config.routingRules)) {
    for (const [index, provider] of providers.entries()) {
      yield* unknownName(checked, 'providers', provider, ['routingRules', name, 'providers', index]);
    }
  }
}

function* someTargetHasWeight({ config }: Checked): Iterable<Problem> {
  for (const [name, { targets }] of Object.entries(config.models)) {
    if (targets.some(({ weight }) => weight !== 0)) continue;
    yield { path: ['models', name, 'targets'], cause: 'all have weight 0, so none would get traffic' };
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

export const ROUTING_CHECKS: Checks = {
  errors: [rulesNameProviders, someTargetHasWeight],
  warnings: [weightsHaveRivals, retirementsAreFar],
};
