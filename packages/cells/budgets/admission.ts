/** Sizes a call's hold to its budgets, and explains a refusal. */
import type { Demand } from '../../contracts/commands.ts';
import type { Refusal } from '../../contracts/replies.ts';
import type { Cell } from '../state.ts';
import type { MatchedBudget } from './budgets.ts';
import { type Amounts, drainTimeMs, resetTimeMs } from './counters.ts';
import { accepts, fits } from './machine.ts';
import { amountsFor, FAIR_SHARE, outputWithin, roomIn } from './sizes.ts';
import { firstSlice } from './slices.ts';
import { limitRow } from './views.ts';

const WAIT_FOR_HOLDS_MS = 1_000;

/** Rather than cut an answer shorter than this for the sake of other calls' holds, ask it to wait for them. */
const USEFUL_OUTPUT_TOKENS = 256;

/** A close count is worth its time when the cheap bound takes this share of what is left and shortens the answer. */
const RECOUNT_SHARE = 4;

export interface Admission {
  outputLimit: number;
  /** The output that is held, for all choices together. */
  heldOutputTokens: number;
  amounts: Amounts;
  isAdmitted: boolean;
  /** The budgets that have no room for it. */
  short: MatchedBudget[];
  /** A smaller input would get it in, or get it a longer answer. */
  wantsRecount: boolean;
}

/** Each figure is for one choice. */
interface HoldSize {
  held: number;
  outputLimit: number;
  /** A budget has kept it below what the call may use. */
  isReduced: boolean;
}

/** The longest output that this budget grants, where the call leaves that to the gateway. */
function fittedOutput(budget: MatchedBudget, demand: Demand): number {
  const { matched, limit, counter } = budget;
  const { unit, onShortfall } = matched.limit;
  if (demand.callerSetOutput && onShortfall !== 'clamp') return Infinity;
  const fit = outputWithin(roomIn(budget), unit, demand);
  if (matched.isPerRequest) return fit;
  if (!demand.callerSetOutput && fit >= demand.outputTokens * FAIR_SHARE) return Infinity;
  const fitWithoutHolds = outputWithin(limit - counter.spent, unit, demand);
  const useful = Math.min(USEFUL_OUTPUT_TOKENS, Math.floor(fitWithoutHolds / 2));
  return Math.max(demand.callerSetOutput ? fit : Math.floor(fit / FAIR_SHARE), useful);
}

function isCrowdedByInput(budgets: MatchedBudget[], demand: Demand): boolean {
  const input = amountsFor(demand, demand.inputTokens, 0);
  return budgets.some((budget) => {
    const { unit } = budget.counter;
    return unit !== 'calls' && input[unit] * RECOUNT_SHARE > roomIn(budget);
  });
}

/** Asks the budget machine for this much output for each choice. */
function ask(cell: Cell, budgets: MatchedBudget[], demand: Demand, size: HoldSize, now: number): Admission {
  const heldOutputTokens = size.held * demand.choices;
  const amounts = amountsFor(demand, demand.inputTokens, heldOutputTokens);
  const isAdmitted = accepts(cell.gate, budgets, { type: 'reserve', amounts, now });
  const short = isAdmitted ? [] : budgets.filter((budget) => !fits(budget, amounts));
  const wantsRecount =
    demand.canRecount &&
    (isAdmitted
      ? size.isReduced && isCrowdedByInput(budgets, demand)
      : accepts(cell.gate, short, { type: 'reserve', amounts: amountsFor(demand, 1, heldOutputTokens), now }));
  return { outputLimit: size.outputLimit, heldOutputTokens, amounts, isAdmitted, short, wantsRecount };
}

/** One hold for the whole call, with a lower output limit if the call leaves that to the gateway. */
function wholeSize(cell: Cell, budgets: MatchedBudget[], demand: Demand): HoldSize {
  const wanted = Math.min(demand.outputTokens, cell.tenant?.settings.typicalOutputTokens ?? Infinity);
  let held = wanted;
  for (const budget of budgets) held = Math.min(held, fittedOutput(budget, demand));
  held = Math.min(wanted, Math.max(held, demand.minOutputTokens));
  return { held, outputLimit: held < wanted ? held : demand.outputTokens, isReduced: held < wanted };
}

/** Lines already have their output limits, so their hold is taken whole or not at all. */
function admitLines(cell: Cell, budgets: MatchedBudget[], demand: Demand, calls: number, now: number): Admission {
  const { inputTokens, outputTokens: outputLimit, choices } = demand;
  const heldOutputTokens = outputLimit * choices;
  const { micros, tokens } = amountsFor(demand, inputTokens, heldOutputTokens);
  // Each line's price is rounded up by itself.
  const rounding = demand.inputRate + demand.outputRate > 0 ? calls - 1 : 0;
  const amounts = { micros: micros + rounding, tokens, calls };
  const isAdmitted = accepts(cell.gate, budgets, { type: 'reserve', amounts, now });
  const short = budgets.filter((budget) => !fits(budget, amounts));
  return { outputLimit, heldOutputTokens, amounts, isAdmitted, short, wantsRecount: false };
}

/** Sizes a call's hold, and asks the budget machine for it. */
export function admit(cell: Cell, budgets: MatchedBudget[], demand: Demand, now: number): Admission {
  if (demand.calls !== undefined) return admitLines(cell, budgets, demand, demand.calls, now);
  const held = firstSlice(budgets, demand);
  if (held === undefined) return ask(cell, budgets, demand, wholeSize(cell, budgets, demand), now);
  const sliced = ask(cell, budgets, demand, { held, outputLimit: demand.outputTokens, isReduced: true }, now);
  if (sliced.isAdmitted || sliced.wantsRecount) return sliced;
  // Where not even the smallest slice fits, a low output limit still may.
  const whole = ask(cell, budgets, demand, wholeSize(cell, budgets, demand), now);
  return whole.isAdmitted ? whole : sliced;
}

type Shortfall = Pick<Refusal, 'code' | 'retryAfterMs'>;

function shortfallOf(budget: MatchedBudget, needed: number, now: number): Shortfall {
  const { limit } = budget;
  const { spent } = budget.counter;
  if (spent + needed <= limit) return { code: 'rate_limited', retryAfterMs: WAIT_FOR_HOLDS_MS };
  if (budget.counter.drain === undefined)
    return { code: 'budget_exceeded', retryAfterMs: resetTimeMs(budget.counter, now) };
  const retryAfterMs = drainTimeMs(budget.counter, spent + needed - limit);
  return needed > limit || retryAfterMs === undefined
    ? { code: 'exceeds_limit' }
    : { code: 'rate_limited', retryAfterMs };
}

/** A call that can never fit comes first, then an exhausted budget, then the longest wait. */
function isWorse(one: Shortfall, other: Shortfall): boolean {
  const order = ['rate_limited', 'budget_exceeded', 'exceeds_limit'];
  if (one.code !== other.code) return order.indexOf(one.code) > order.indexOf(other.code);
  return (one.retryAfterMs ?? Infinity) > (other.retryAfterMs ?? Infinity);
}

/** Explains a refusal by the budget that will stand in the way longest. */
export function explainShortfall(cell: Cell, { short, amounts }: Admission, now: number): Refusal {
  const { budget, needed, shortfall } = short
    .map((each) => {
      const amount = amounts[each.matched.limit.unit];
      return { budget: each, needed: amount, shortfall: shortfallOf(each, amount, now) };
    })
    .reduce((worst, each) => (isWorse(each.shortfall, worst.shortfall) ? each : worst));
  return { ...shortfall, limit: limitRow(cell, budget, now), provider: budget.matched.limit.provider, needed };
}
