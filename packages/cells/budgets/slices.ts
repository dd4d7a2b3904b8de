/** Sizes a rolling hold, which takes its output a slice at a time. */
import type { Demand, Slice } from '../../contracts/commands.ts';
import { type Cell, type Hold, heldAmounts } from '../state.ts';
import { budgetsOfHold, type MatchedBudget } from './budgets.ts';
import { difference } from './counters.ts';
import { accepts } from './machine.ts';
import { limitsOfCall } from './matching.ts';
import { amountsFor, FAIR_SHARE, outputWithin, roomIn } from './sizes.ts';

/** A call takes one hold if its worst case is at most this part of its share, since slices would only add commands. */
const SMALL_PART = 1 / 2;

/**
 * One call's share of the room: an eighth for a lone call, and less beside others. A fixed part would let the first of a
 * crowd hold most of a budget that they never use, and the last be cut for it. A request's own limit has no neighbours.
 */
function shareOf(tokens: number, { matched, counter }: MatchedBudget, part = 1): number {
  return matched.isPerRequest ? tokens : Math.floor((tokens * part) / (FAIR_SHARE * (counter.holds + 2)));
}

/** The output to hold at first, for each choice. Undefined if the call should take one hold. */
export function firstSlice(budgets: MatchedBudget[], demand: Demand): number | undefined {
  const { slice, outputTokens } = demand;
  if (slice === undefined) return undefined;
  let held = slice.tokens;
  let isSmall = true;
  for (const budget of budgets) {
    const fit = outputWithin(roomIn(budget), budget.counter.unit, demand);
    isSmall &&= shareOf(fit, budget, SMALL_PART) >= outputTokens;
    held = Math.min(held, shareOf(fit, budget));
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
    const share = Math.max(shareOf(most - usedTokens, budget), slice.minTokens * choices);
    tokens = Math.min(tokens, most, usedTokens + share);
  }
  if (tokens <= hold.outputTokens) return undefined;
  const grown = amountsFor(together, inputTokens, tokens);
  const isGranted = accepts(cell.gate, budgets, { type: 'grow', amounts: difference(grown, held), now });
  return isGranted ? { heldOutputTokens: tokens, heldMicros: grown.micros } : undefined;
}
