/** Asks whether a batch would fit its budgets. The questions leave no record, and the holds have the last word. */
import type { LineDemand } from '../../../contracts/jobs.ts';
import type { Limit, LimitRow } from '../../../contracts/limits.ts';
import type { Refusal } from '../../../contracts/replies.ts';
import { Claims } from '../../../pipeline/meter/claims.ts';
import type { Draft } from './draft.ts';
import type { Planned } from './planning.ts';
import { demandOf, type HoldGroup } from './tally.ts';

/** A batch may have a hold for each of thousands of users. Only those that share a limit with the dearest are asked about. */
const MAX_GROUPS_ASKED = 8;

/** A batch as it might become. */
export interface Supposing {
  /** The highest output limit for the lines that set none. */
  limit: number;
  /** The output of those lines counts this many times, so that room is left beside it. */
  times: number;
  /** Its prompts count for nothing, which no close count can beat. */
  isInputFree?: boolean;
}

/** Holds have different rates, so a question gives its price as a fee. */
const NO_RATES = { inputRate: 0, outputRate: 0 };

/** The labels by which a limit may apply to only some of a batch's holds. */
const NARROWING_LABELS = ['user', 'model', 'provider'] as const;

type Groups = [HoldGroup, ...HoldGroup[]];

function needOf(
  groups: HoldGroup[],
  { limit, times, isInputFree }: Supposing,
): Required<LineDemand> & { calls: number } {
  const need = { inputTokens: 0, outputTokens: 0, feeMicros: 0, calls: 0 };
  for (const { sum } of groups) {
    const { outputTokens, choices } = sum.chosen;
    const added = times * Math.min(outputTokens, choices * limit) - outputTokens;
    const freed = isInputFree ? sum.inputTokens : 0;
    need.inputTokens += sum.inputTokens - freed;
    need.outputTokens += sum.outputTokens + added;
    need.feeMicros += Math.ceil(sum.micros + added * sum.outputRate - freed * sum.inputRate);
    need.calls += sum.lines;
  }
  return need;
}

export function totalMicrosOf(groups: HoldGroup[]): number {
  return groups.reduce((micros, { sum }) => micros + sum.micros, 0);
}

/** The sets of holds that may count against one limit. */
function setsOf(groups: HoldGroup[]): Groups[] {
  const dearest = groups.toSorted((one, other) => other.sum.micros - one.sum.micros).slice(0, MAX_GROUPS_ASKED);
  const sets = new Map<string, HoldGroup[]>([['', groups]]);
  for (const name of NARROWING_LABELS) {
    for (const value of new Set(dearest.map(({ labels }) => labels[name]))) {
      const some = groups.filter(({ labels }) => labels[name] === value);
      if (some.length < groups.length) sets.set(`${name}=${value}`, some);
    }
  }
  return [...sets.values()] as Groups[];
}

/** A cell judges a set by its first hold's labels, so it may name a limit that the others do not count against. */
function bindsAll(limits: Limit[], { id, scope }: LimitRow, groups: Groups): boolean {
  if (scope === 'user' && groups.some(({ labels }) => labels.user !== groups[0].labels.user)) return false;
  const applies = ({ models, provider }: Limit): boolean =>
    groups.every(
      ({ labels }) =>
        (models?.includes(labels.model ?? '') ?? true) && (provider ?? labels.provider) === labels.provider,
    );
  return limits.filter((limit) => limit.id === id).every(applies);
}

export async function lackOfRoom(
  { services, call, limits }: Draft,
  groups: HoldGroup[],
  supposing: Supposing,
): Promise<Refusal | undefined> {
  const claims = new Claims(services, call.caller);
  const ask = async (some: Groups): Promise<Refusal | undefined> => {
    const [{ labels, sum }] = some;
    const need = needOf(some, supposing);
    const largest = sum.largestLine(supposing.limit);
    const line = supposing.isInputFree ? { ...largest, inputTokens: 0 } : largest;
    const job = { largestLine: { ...line, feeMicros: sum.microsOf(line) } };
    const refusal = await claims.lackOfRoom({ labels, demand: demandOf(need, need.calls, NO_RATES), job });
    return refusal?.limit !== undefined && bindsAll(limits, refusal.limit, some) ? refusal : undefined;
  };
  return (await Promise.all(setsOf(groups).map(ask))).find((refusal) => refusal !== undefined);
}

/** The caller's own cap counts too. */
export async function hasRoom(
  draft: Draft,
  { groups, maxMicros = Infinity }: Planned,
  supposing: Supposing,
): Promise<boolean> {
  if (needOf(groups, { ...supposing, times: 1 }).feeMicros > maxMicros) return false;
  return (await lackOfRoom(draft, groups, supposing)) === undefined;
}
