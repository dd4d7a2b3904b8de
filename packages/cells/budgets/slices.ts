/** Sizes a rolling hold, which takes its output a slice at a time. */
import type { Demand, Slice } from '../../contracts/commands.ts';
import { type Cell, type Hold, heldAmounts } from '../state.ts';
import { budgetsOfHold, type MatchedBudget } from './budgets.ts';
import { difference } from './counters.ts';
import { accepts } from './machine.ts';
import { limitsOfCall } from './matching.ts';
import { amountsFor, FAIR_SHARE, outputWithin, roomIn } from './sizes.ts';

/** A call takes one hold if this many of its worst case would fit, since slices would then only add commands. */
const SMALL_SHARE = 16;

/** A request's own limit has no neighbours to leave room for. */
function shareOf(tokens: number, { matched }: MatchedBudget, share: number): number {
  return matched.isPerRequest ? tokens : Math.floor(tokens / share);
}

/** The output to hold at first, for each choice. Undefined if the call should take one hold. */
export function firstSlice(budgets: MatchedBudget[], demand: Demand): number | undefined {
  const { slice, outputTokens } = demand;
  if (slice === undefined) return undefined;
  let held = slice.tokens;
  let isSmall = true;
  for (const budget of budgets) {
    const fit = outputWithin(roomIn(budget), budget.counter.unit, demand);
    isSmall &&= shareOf(fit, budget, SMALL_SHARE) >= outputTokens;
    held = Math.min(held, shareOf(fit, budget, FAIR_SHARE));
  }
  return isSmall ? undefined : Math.min(outputTokens, Math.max(held, slice.minTokens));
}

/** The hold's budgets that have an enforced limit now. A limit that is newer than the hold does not count it. */
function enforcedBudgets(cell: Cell, hold: Hold, now: number): MatchedBudget[] {
  const counters = new Map(budgetsOfHold(cell, hold, now).map(({ ref, counter }) => [ref.key, counter]));
  return limitsOfCall(cell, hold.labels, hold.caps).flatMap((matched) => {
    const { ref, limit, isEnforced } = matched;
    const counter = counters.get(ref.key);
    return counter !== undefined && isEnforced ? { ref, limit: limit.burst ?? limit.amount, counter, matched } : [];
  });
}

/** The hold's size once it covers a slice beyond `usedTokens`, or as much of one as it may have. Undefined if none. */
export function nextSlice(
  cell: Cell,
  hold: Hold,
  usedTokens: number,
  slice: Slice,
  now: number,
): { heldOutputTokens: number; heldMicros: number } | undefined {
  const { choices, inputTokens } = hold.demand;
  const together = { ...hold.demand, choices: 1, outputTokens: hold.outputLimit * choices };
  const held = heldAmounts(hold);
  const budgets = enforcedBudgets(cell, hold, now);
  let tokens = Math.min(together.outputTokens, usedTokens + slice.tokens * choices);
  for (const budget of budgets) {
    const { unit } = budget.counter;
    const most = outputWithin(roomIn(budget) + held[unit], unit, together);
    const share = Math.max(shareOf(most - usedTokens, budget, FAIR_SHARE), slice.minTokens * choices);
    tokens = Math.min(tokens, most, usedTokens + share);
  }
  if (tokens <= hold.outputTokens) return undefined;
  const grown = amountsFor(together, inputTokens, tokens);
  const isGranted = accepts(cell.gate, budgets, { type: 'grow', amounts: difference(grown, held), now });
  return isGranted ? { heldOutputTokens: tokens, heldMicros: grown.micros } : undefined;
}
