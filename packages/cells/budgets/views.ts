/** Budgets as callers, admins and alerts see them. */
import type { CallLabels } from '../../contracts/calls.ts';
import { ORGANISATION_CELL } from '../../contracts/cell-ids.ts';
import type { BudgetRow, LimitRow } from '../../contracts/limits.ts';
import { LAST_TIME } from '../../contracts/settings.ts';
import { MAX_VIEW_BYTES, MAX_VIEW_ROWS, takeWithin } from '../bounds.ts';
import type { AlertLevel, Cell } from '../state.ts';
import { budgetNow, type MatchedBudget } from './budgets.ts';
import { isObsolete, resetTimeMs } from './counters.ts';
import {
  type IndexedLimit,
  indexOfLimits,
  limitsOfCaller,
  matchSubject,
  ownLimits,
  splitCounterKey,
} from './matching.ts';
import { windowAt } from './windows.ts';

/** A limit whose amount has changed starts again in `open`. */
export function alertLevelOf({ matched, limit, counter }: MatchedBudget): AlertLevel {
  return counter.marks?.find(([id, , markedLimit]) => id === matched.limit.id && markedLimit === limit)?.[1] ?? 'open';
}

export function limitRow(cell: Cell, budget: MatchedBudget, now: number): LimitRow {
  const { limit, subject } = budget.matched;
  const resetMs = resetTimeMs(budget.counter, now);
  return {
    id: limit.id,
    scope: cell.id === ORGANISATION_CELL ? 'organisation' : limit.scope,
    subject: subject === '' ? null : subject,
    window: limit.window ?? null,
    rate: limit.rate ?? null,
    unit: limit.unit,
    limit: budget.limit,
    spent: budget.counter.spent,
    held: budget.counter.held,
    resetsAt: resetMs === undefined ? null : new Date(Math.min(now + resetMs, LAST_TIME)).toISOString(),
  };
}

export function budgetRow(cell: Cell, budget: MatchedBudget, now: number): BudgetRow {
  const { window = 'total' } = budget.matched.limit;
  return {
    ...limitRow(cell, budget, now),
    state: cell.gate === 'suspended' ? cell.gate : alertLevelOf(budget),
    mode: budget.matched.isEnforced ? 'enforce' : 'observe',
    startsAt: window === 'total' ? null : new Date(windowAt(window, cell.zone, now).start).toISOString(),
  };
}

export function limitsView(cell: Cell, labels: CallLabels, now: number): LimitRow[] {
  const rows = limitsOfCaller(cell, labels).map((matched) => limitRow(cell, budgetNow(cell, matched, now), now));
  return takeWithin(rows, MAX_VIEW_ROWS, MAX_VIEW_BYTES);
}

/** For each prefix of a counter's key, its subjects from the fullest down. */
type SubjectsByUse = Map<string, [subject: string, used: number][]>;

function subjectsByUse(cell: Cell, now: number): SubjectsByUse {
  const byPrefix: SubjectsByUse = new Map();
  for (const [counterKey, counter] of cell.counters) {
    const [prefix, subject] = splitCounterKey(counterKey);
    if (subject === undefined || isObsolete(counter, now)) continue;
    const subjects = byPrefix.get(prefix) ?? [];
    subjects.push([subject, counter.spent + counter.held]);
    byPrefix.set(prefix, subjects);
  }
  for (const subjects of byPrefix.values()) subjects.sort((one, other) => other[1] - one[1]);
  return byPrefix;
}

function subjectsToShow(
  { limit, prefix }: IndexedLimit,
  all: IndexedLimit[],
  used: SubjectsByUse,
  top: number,
): string[] {
  if (limit.subject !== undefined) return [limit.subject];
  const overridden = new Set(all.filter((other) => other.prefix === prefix).map((other) => other.limit.subject));
  const fullest = (used.get(prefix) ?? []).slice(0, top + overridden.size).map(([subject]) => subject);
  return fullest.filter((subject) => !overridden.has(subject)).slice(0, top);
}

function* budgetRows(cell: Cell, top: number, now: number): Generator<BudgetRow> {
  const used = subjectsByUse(cell, now);
  for (const keyName of ['', ...cell.keys.keys()]) {
    const { all } = indexOfLimits(cell.keys.get(keyName)?.settings.limits ?? ownLimits(cell), keyName);
    for (const indexed of all) {
      const subjects = subjectsToShow(indexed, all, used, top);
      if (subjects.length === 0) subjects.push(indexed.limit.scope === 'key' ? keyName : '');
      for (const subject of subjects)
        yield budgetRow(cell, budgetNow(cell, matchSubject(cell, indexed, subject), now), now);
    }
  }
}

/** Every limit of the cell and of its keys, each with its `top` fullest subjects. */
export function budgetsView(cell: Cell, top: number, now: number): BudgetRow[] {
  return takeWithin(budgetRows(cell, top, now), MAX_VIEW_ROWS, MAX_VIEW_BYTES);
}
