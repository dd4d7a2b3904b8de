import type { Demand } from '../../contracts/commands.ts';
import type { Unit } from '../../contracts/limits.ts';
import { tokenCostMicros } from '../../pricing/cost.ts';
import type { Budget } from './budget.ts';
import type { Amounts } from './counters.ts';
import { admits } from './machine.ts';

/** A call that sets no output limit takes this share of what is left, so that its neighbours find room too. */
const NEIGHBOURLY_SHARE = 4;

/** Rather than cut an answer shorter than this for the sake of other calls' holds, ask it to wait for them. */
const USEFUL_OUTPUT_TOKENS = 256;

/** A close count is worth its time when the cheap bound takes this share of what is left and shortens the answer. */
const RECOUNT_SHARE = 4;

export interface Admission {
  outputLimit: number;
  /** For all choices. */
  heldOutputTokens: number;
  amounts: Amounts;
  /** The budgets that cannot take it. */
  short: Budget[];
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
function fittedOutput({ applicable, figures }: Budget, demand: Demand): number {
  const { unit, onShortfall } = applicable.limit;
  if (demand.callerSetOutput && onShortfall !== 'clamp') return Infinity;
  const fit = outputWithin(figures.limit - figures.spent - figures.held, unit, demand);
  if (applicable.ephemeral) return fit;
  if (!demand.callerSetOutput && fit >= demand.outputTokens * NEIGHBOURLY_SHARE) return Infinity;
  const fitWithoutHolds = outputWithin(figures.limit - figures.spent, unit, demand);
  const useful = Math.min(USEFUL_OUTPUT_TOKENS, Math.floor(fitWithoutHolds / 2));
  return Math.max(demand.callerSetOutput ? fit : Math.floor(fit / NEIGHBOURLY_SHARE), useful);
}

function shortOf(budgets: Budget[], amounts: Amounts): Budget[] {
  return budgets.filter(({ state, figures, applicable }) => !admits(state, figures, amounts[applicable.limit.unit]));
}

function isCrowdedByInput(budgets: Budget[], demand: Demand): boolean {
  const input = amountsFor(demand, demand.inputTokens, 0);
  return budgets.some(({ applicable: { limit }, figures }) => {
    return limit.unit !== 'calls' && input[limit.unit] * RECOUNT_SHARE > figures.limit - figures.spent - figures.held;
  });
}

/** Sizes a call's hold, and asks every budget for it. */
export function admit(budgets: Budget[], demand: Demand, typicalOutputTokens: number | undefined): Admission {
  const wanted = Math.min(demand.outputTokens, typicalOutputTokens ?? Infinity);
  let held = wanted;
  for (const budget of budgets) held = Math.min(held, fittedOutput(budget, demand));
  held = Math.min(wanted, Math.max(held, demand.minOutputTokens));
  const heldOutputTokens = held * demand.choices;
  const amounts = amountsFor(demand, demand.inputTokens, heldOutputTokens);
  const short = shortOf(budgets, amounts);
  const wantsRecount =
    demand.canRecount &&
    (short.length > 0
      ? shortOf(short, amountsFor(demand, 1, heldOutputTokens)).length === 0
      : held < wanted && isCrowdedByInput(budgets, demand));
  return { outputLimit: held < wanted ? held : demand.outputTokens, heldOutputTokens, amounts, short, wantsRecount };
}
