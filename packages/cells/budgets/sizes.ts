/** Converts between a call's tokens and a budget's unit. */
import type { Demand } from '../../contracts/commands.ts';
import type { Unit } from '../../contracts/limits.ts';
import { tokenCostMicros } from '../../pricing/cost.ts';
import type { Amounts } from './counters.ts';
import type { Budget } from './machine.ts';

/** Output whose size the gateway chooses takes a quarter of what is left, so that concurrent calls find room too. */
export const FAIR_SHARE = 4;

export function roomIn({ limit, counter }: Budget): number {
  return limit - counter.spent - counter.held;
}

export function amountsFor(demand: Demand, inputTokens: number, outputTokens: number): Amounts {
  const micros = tokenCostMicros(inputTokens, demand.inputRate, outputTokens, demand.outputRate);
  return { micros: micros + (demand.feeMicros ?? 0), tokens: inputTokens + outputTokens, calls: 1 };
}

/** The largest output for each choice that the room pays for. */
export function outputWithin(room: number, unit: Unit, demand: Demand): number {
  const { inputTokens, choices } = demand;
  if (unit === 'calls' || (unit === 'micros' && demand.outputRate === 0)) return Infinity;
  if (unit === 'tokens') return Math.floor((room - inputTokens) / choices);
  const fit = Math.floor((room - amountsFor(demand, inputTokens, 0).micros) / demand.outputRate / choices);
  // The division is floating point, so the exact sum has the last word.
  const isOver = fit > 0 && fit <= demand.outputTokens && amountsFor(demand, inputTokens, fit * choices).micros > room;
  return isOver ? fit - 1 : fit;
}
