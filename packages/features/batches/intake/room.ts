/** Asks whether a batch would fit its budgets. The questions leave no record, and the holds have the last word. */
import { Claims } from '../../../pipeline/meter/claims.ts';
import type { Draft } from './draft.ts';
import type { Planned } from './planning.ts';
import { demandOf, type HoldGroup, Sum } from './tally.ts';

/** A batch may have a hold for each of thousands of users. Only the dearest are asked about by themselves. */
const MAX_GROUPS_ASKED = 16;

/** A batch as it might become. */
export interface Supposing {
  /** The highest output limit for the lines that set none. */
  limit: number;
  /** The output of those lines counts this many times, so that room is left beside it. */
  times: number;
  /** Its prompts count for nothing, which no close count can beat. */
  isInputFree?: boolean;
}

const NO_RATES = new Sum({ inputRate: 0, outputRate: 0 });

function needOf(groups: HoldGroup[], { limit, times, isInputFree }: Supposing) {
  const need = { inputTokens: 0, outputTokens: 0, micros: 0, calls: 0 };
  for (const { sum } of groups) {
    const { outputTokens, choices } = sum.chosen;
    const added = times * Math.min(outputTokens, choices * limit) - outputTokens;
    const freed = isInputFree ? sum.inputTokens : 0;
    need.inputTokens += sum.inputTokens - freed;
    need.outputTokens += sum.outputTokens + added;
    need.micros += Math.ceil(sum.micros + added * sum.outputRate - freed * sum.inputRate);
    need.calls += sum.lines;
  }
  return need;
}

export function totalMicrosOf(groups: HoldGroup[]): number {
  return groups.reduce((micros, { sum }) => micros + sum.micros, 0);
}

export async function hasRoom({ services, call }: Draft, planned: Planned, supposing: Supposing): Promise<boolean> {
  const { groups, maxMicros = Infinity } = planned;
  if (needOf(groups, { ...supposing, times: 1 }).micros > maxMicros) return false;
  const claims = new Claims(services, call.caller);
  const fits = async (some: HoldGroup[], { labels, sum }: HoldGroup): Promise<boolean> => {
    const need = needOf(some, supposing);
    const largest = sum.largestLine(supposing.limit);
    const line = supposing.isInputFree ? { ...largest, inputTokens: 0 } : largest;
    const refusal = await claims.lackOfRoom({
      labels,
      demand: demandOf(NO_RATES, need, need.micros, need.calls),
      job: { largestLine: { ...line, feeMicros: sum.microsOf(line) } },
    });
    // One user's limit does not count the other users' lines.
    return (
      refusal?.limit === undefined ||
      (refusal.limit.scope === 'user' && some.some((each) => each.labels.user !== labels.user))
    );
  };
  const dearest = groups.toSorted((one, other) => other.sum.micros - one.sum.micros).slice(0, MAX_GROUPS_ASKED);
  const asked = dearest.map((group) => fits([group], group));
  if (groups.length > 1) asked.push(fits(groups, dearest[0] as HoldGroup));
  return (await Promise.all(asked)).every(Boolean);
}
