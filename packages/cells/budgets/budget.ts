import { ORGANISATION_CELL } from '../../contracts/cell-ids.ts';
import type { BudgetRow, BudgetState, LimitRow } from '../../contracts/limits.ts';
import { type Cell, type Counter, NEVER } from '../state.ts';
import { counterNow, counterOf, drainTimeMs } from './counters.ts';
import type { BudgetFigures } from './machine.ts';
import type { Applicable } from './matching.ts';
import { windowAt } from './windows.ts';

/** The last time that a date can show. */
const LAST_TIME = 253_402_300_799_999;

/** One limit and one subject at one moment: what the budget machine decides on. */
export interface Budget {
  applicable: Applicable;
  counter: Counter;
  state: BudgetState;
  figures: BudgetFigures;
}

export function budgetNow(cell: Cell, applicable: Applicable, now: number): Budget {
  const { id, amount, burst, warnAt } = applicable.limit;
  const counter = counterNow(cell, counterOf(applicable), now);
  const limit = burst ?? amount;
  const state = counter.marks?.find((mark) => mark[0] === id && mark[2] === limit)?.[1] ?? 'open';
  const warnFrom = warnAt === undefined ? Infinity : Math.max(1, Math.round(limit * warnAt));
  return { applicable, counter, state, figures: { limit, spent: counter.spent, held: counter.held, warnFrom } };
}

/** How long until the window ends or the bucket is full; undefined for a total. */
export function resetTimeMs({ counter }: Budget, now: number): number | undefined {
  if (counter.drain !== undefined) return drainTimeMs(counter, counter.spent);
  return counter.endsAt === NEVER ? undefined : counter.endsAt - now;
}

export function limitRow(cell: Cell, budget: Budget, now: number): LimitRow {
  const { limit, subject } = budget.applicable;
  const resetMs = resetTimeMs(budget, now);
  return {
    id: limit.id,
    scope: cell.id === ORGANISATION_CELL ? 'organisation' : limit.scope,
    subject: subject === '' ? null : subject,
    window: limit.window ?? null,
    rate: limit.rate ?? null,
    unit: limit.unit,
    limit: budget.figures.limit,
    spent: budget.figures.spent,
    held: budget.figures.held,
    resetsAt: resetMs === undefined ? null : new Date(Math.min(now + resetMs, LAST_TIME)).toISOString(),
  };
}

export function budgetRow(cell: Cell, budget: Budget, now: number): BudgetRow {
  const { window = 'total' } = budget.applicable.limit;
  return {
    ...limitRow(cell, budget, now),
    state: cell.gate === 'suspended' ? cell.gate : budget.state,
    mode: budget.applicable.enforced ? 'enforce' : 'observe',
    startsAt: window === 'total' ? null : new Date(windowAt(window, cell.zone, now).start).toISOString(),
  };
}
