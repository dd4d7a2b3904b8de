/** `tollgate doctor --live`: chooses the targets, tries a few at a time, and adds up the cost. */
import type { Dispatcher } from 'undici';
import { OperatorError } from '../../../../packages/base/errors.ts';
import { cleanLabel } from '../../../../packages/base/text.ts';
import type { Routes, Target } from '../../../../packages/pipeline/resolve/routes.ts';
import { type Check, type Finding, ok, warn } from '../findings.ts';
import type { Spending } from './caller.ts';
import { describeSpending, type TrialResult, tryTarget } from './target.ts';

const MAX_TARGETS = 64;
const TARGETS_AT_ONCE = 8;

/** Several aliases often share a target, which needs trying only once unless its settings differ. */
function distinctTargets({ aliases }: Routes, names: string[]): [subject: string, target: Target][] {
  const distinct = new Map<string, [string, Target]>();
  for (const name of names.length > 0 ? names : aliases.keys()) {
    const alias = aliases.get(name);
    if (alias === undefined) {
      throw new OperatorError(
        `There is no model "${cleanLabel(name)}". Known models: ${[...aliases.keys()].join(', ')}.`,
      );
    }
    for (const target of alias.targets) {
      const { weight, cheap, retiresAt, ...settings } = target.target;
      const key = JSON.stringify(settings);
      if (!distinct.has(key)) distinct.set(key, [`${name} (${target.id})`, target]);
    }
  }
  return [...distinct.values()];
}

async function total(runs: Promise<TrialResult[]>[], untried: number): Promise<Finding[]> {
  const spendings = (await Promise.all(runs)).flat().map(({ spending }) => spending);
  const sum = (field: keyof Spending): number => spendings.reduce((all, spending) => all + spending[field], 0);
  const spent = { calls: sum('calls'), costMicros: sum('costMicros'), callsWithoutUsage: sum('callsWithoutUsage') };
  return [
    ...(untried > 0
      ? [warn(`${untried} targets past the first ${MAX_TARGETS} were not tried. Name their aliases`)]
      : []),
    ok(`${describeSpending(spent)}. They are in no ledger and count against no budget`),
  ];
}

/** Starts on the targets of these aliases, or of all. Throws before any call if a name is unknown. */
export function liveChecks(routes: Routes, aliasNames: string[], dispatcher: Dispatcher): Check[] {
  const targets = distinctTargets(routes, aliasNames);
  const runs: Promise<TrialResult[]>[] = [];
  const checks = targets.slice(0, MAX_TARGETS).map(([subject, target], index): Check => {
    const run = Promise.resolve(runs[index - TARGETS_AT_ONCE]).then(() => tryTarget(target, dispatcher));
    runs.push(run);
    return [subject, run];
  });
  return [...checks, ['live calls', total(runs, targets.length - runs.length)]];
}
