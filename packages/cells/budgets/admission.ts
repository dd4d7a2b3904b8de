/** Sizes a call's hold to its budgets, and explains a refusal. */
import type { Demand } from '../../contracts/commands.ts';
import type { Unit } from '../../contracts/limits.ts';
import type { Refusal } from '../../contracts/replies.ts';
import { tokenCostMicros } from '../../pricing/cost.ts';
import type { Cell } from '../state.ts';
import type { MatchedBudget } from './budgets.ts';
import { type Amounts, drainTimeMs, resetTimeMs } from './counters.ts';
import { accepts, fits } from './machine.ts';
import { limitRow } from './views.ts';

const WAIT_FOR_HOLDS_MS = 1_000;

/** A call that sets no output limit takes a quarter of what is left, so that concurrent calls find room too. */
const FAIR_SHARE = 4;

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

function amountsFor(demand: Demand, inputTokens: number, outputTokens: number): Amounts {
  const micros = tokenCostMicros(inputTokens, demand.inputRate, outputTokens, demand.outputRate);
  return { micros: micros + (demand.feeMicros ?? 0), tokens: inputTokens + outputTokens, calls: 1 };
}

/** The largest output for each choice that the room pays for. */
function outputWithin(room: number, unit: Unit, demand: Demand): number {
  const { inputTokens, choices } = demand;
  if (unit === 'calls' || (unit === 'micros' && demand.outputRate === 0)) return Infinity;
  if (unit === 'tokens') return Math.floor((room - inputTokens) / choices);
  const fit = Math.floor((room - amountsFor(demand, inputTokens, 0).micros) / demand.outputRate / choices);
  // The division is floating point, so the exact sum has the last word.
  const isOver = fit > 0 && fit <= demand.outputTokens && amountsFor(demand, inputTokens, fit * choices).micros > room;
  return isOver ? fit - 1 : fit;
}

/** The longest output that this budget grants, where the call leaves that to the gateway. */
function fittedOutput({ matched, limit, counter }: MatchedBudget, demand: Demand): number {
  const { unit, onShortfall } = matched.limit;
  if (demand.callerSetOutput && onShortfall !== 'clamp') return Infinity;
  const fit = outputWithin(limit - counter.spent - counter.held, unit, demand);
  if (matched.isPerRequest) return fit;
  if (!demand.callerSetOutput && fit >= demand.outputTokens * FAIR_SHARE) return Infinity;
  const fitWithoutHolds = outputWithin(limit - counter.spent, unit, demand);
  const useful = Math.min(USEFUL_OUTPUT_TOKENS, Math.floor(fitWithoutHolds / 2));
  return Math.max(demand.callerSetOutput ? fit : Math.floor(fit / FAIR_SHARE), useful);
}

function isCrowdedByInput(budgets: MatchedBudget[], demand: Demand): boolean {
  const input = amountsFor(demand, demand.inputTokens, 0);
  return budgets.some(({ limit, counter }) => {
    return counter.unit !== 'calls' && input[counter.unit] * RECOUNT_SHARE > limit - counter.spent - counter.held;
  });
}

/** Sizes a call's hold, and asks the budget machine for it. */
export function admit(cell: Cell, budgets: MatchedBudget[], demand: Demand, now: number): Admission {
  const wanted = Math.min(demand.outputTokens, cell.tenant?.settings.typicalOutputTokens ?? Infinity);
  let held = wanted;
  for (const budget of budgets) held = Math.min(held, fittedOutput(budget, demand));
  held = Math.min(wanted, Math.max(held, demand.minOutputTokens));
  const heldOutputTokens = held * demand.choices;
  const amounts = amountsFor(demand, demand.inputTokens, heldOutputTokens);
  const isAdmitted = accepts(cell.gate, budgets, { type: 'reserve', amounts, now });
  const short = isAdmitted ? [] : budgets.filter((budget) => !fits(budget, amounts));
  const wantsRecount =
    demand.canRecount &&
    (isAdmitted
      ? held < wanted && isCrowdedByInput(budgets, demand)
      : accepts(cell.gate, short, { type: 'reserve', amounts: amountsFor(demand, 1, heldOutputTokens), now }));
  return {
    outputLimit: held < wanted ? held : demand.outputTokens,
    heldOutputTokens,
    amounts,
    isAdmitted,
    short,
    wantsRecount,
  };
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
