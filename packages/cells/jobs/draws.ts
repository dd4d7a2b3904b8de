/** Lets a job's line run as an ordinary call, with room that its job already holds. */
import type { CommandOf } from '../../contracts/commands.ts';
import type { Event, EventOf } from '../../contracts/events.ts';
import { budgetsOfHold, type MatchedBudget } from '../budgets/budgets.ts';
import type { Budget } from '../budgets/machine.ts';
import { type Cell, type Hold, heldAmounts } from '../state.ts';
import { partWithin, restOf, restWith, restWithout } from './rest.ts';

/** The hold that a call of this tenant can draw on. Without one, the call is reserved as any other. */
export function holdToDrawOn(cell: Cell, id: string | undefined, tenant: string): Hold | undefined {
  const hold = id === undefined ? undefined : cell.holds.get(id);
  return hold?.demand.calls !== undefined && hold.labels.tenant === tenant ? hold : undefined;
}

/** Tells whether a budget is one of these, in the same window. */
function isAmong(budgets: Budget[]): (budget: Budget) => boolean {
  const starts = new Map(budgets.map(({ ref, counter }) => [ref.key, counter.since]));
  return ({ ref, counter }) => starts.get(ref.key) === counter.since;
}

/** The budgets as a drawing call sees them: what the job holds in the same window is room. */
export function creditedWith(cell: Cell, source: Hold, budgets: MatchedBudget[], now: number): MatchedBudget[] {
  const isShared = isAmong(budgetsOfHold(cell, source, now));
  const amounts = heldAmounts(source);
  return budgets.map((budget) => {
    const { counter } = budget;
    return isShared(budget)
      ? { ...budget, counter: { ...counter, held: counter.held - amounts[counter.unit] } }
      : budget;
  });
}

/** Shrinks the job's hold by what the call takes, as far as it goes. */
export function drawOn(
  { draw: hold = '', demand }: CommandOf<'Reserve'>,
  source: Hold,
  reserved: EventOf<'Reserved'>,
): Event[] {
  const { heldMicros: micros, heldOutputTokens: outputTokens } = reserved;
  const rest = restOf(source);
  const part = partWithin(rest, { micros, inputTokens: demand.inputTokens, outputTokens, calls: 1 });
  return [
    { type: 'Resized', hold, rest: restWithout(rest, part) },
    { ...reserved, drawn: { hold, part } },
  ];
}

/**
 * Gives an unbilled attempt's room back to its job, for the next attempt. Room that the attempt did not keep in use, as
 * in a window that it did not count in, may have gone to another call, and then nothing goes back.
 */
export function giveBack(cell: Cell, hold: Hold | undefined, now: number): Event[] {
  const source = hold?.drawn && cell.holds.get(hold.drawn.hold);
  if (hold?.drawn === undefined || source === undefined || hold.consumedTokens) return [];
  if (!budgetsOfHold(cell, source, now).every(isAmong(budgetsOfHold(cell, hold, now)))) return [];
  return [{ type: 'Resized', hold: hold.drawn.hold, rest: restWith(restOf(source), hold.drawn.part) }];
}
