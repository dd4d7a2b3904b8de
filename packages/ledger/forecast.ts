import type { BudgetRow } from '../contracts/limits.ts';

/** Before this share of a window has passed, its pace says too little. */
const LEAST_ELAPSED_SHARE = 0.01;

/** Both are null for a bucket, a total, and a window that has only just begun. */
export interface Forecast {
  /** What will have been spent when the window ends, in the limit's unit. */
  projected: number | null;
  /** RFC 3339; null if the budget lasts until its reset. For one that is used up, the present. */
  runsOutAt: string | null;
}

/** Extrapolates the budget's average rate of spending so far in its window. */
export function forecastOf({ startsAt, resetsAt, spent, limit }: BudgetRow, now: number): Forecast {
  if (startsAt === null || resetsAt === null) return { projected: null, runsOutAt: null };
  const start = Date.parse(startsAt);
  const lengthMs = Date.parse(resetsAt) - start;
  const elapsedMs = Math.min(now - start, lengthMs);
  const projected = elapsedMs < LEAST_ELAPSED_SHARE * lengthMs ? null : Math.round((spent * lengthMs) / elapsedMs);
  if (spent >= limit) return { projected, runsOutAt: new Date(now).toISOString() };
  const lasts = projected === null || projected <= limit;
  return { projected, runsOutAt: lasts ? null : new Date(start + (elapsedMs * limit) / spent).toISOString() };
}
