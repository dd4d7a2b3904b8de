// Decides which parts of a spend report's time are read from daily rollups, hourly rollups or single entries.
import { LATE_AFTER_MS } from '../projection/entries.ts';
import { DAY_MS, floorTo, HOUR_MS, type Span } from './calendar.ts';
import { isTimeDimension } from './dimensions.ts';
import { periodOf, type SpendQuery } from './spend.ts';

/** A span within one day or month of the report. `period` is a time in that day or month. */
export interface PlannedSpan extends Span {
  period: number;
}

/** Where to read each part of the selected time, so that every entry counts once. */
export interface SpendPlan {
  days: PlannedSpan[];
  hours: PlannedSpan[];
  /** Entries that are not late, where no rollup fits. */
  onTime: PlannedSpan[];
  /** Entries that were recorded too late for the rollups. */
  late: PlannedSpan[];
}

export function groupsByTime(query: SpendQuery): boolean {
  return query.by.some(isTimeDimension);
}

/** `utcDays` are the midnights, in order, of the days that hold entries; only a report by time needs them. */
export function planSpend(query: SpendQuery, utcDays: number[], useRollups: boolean): SpendPlan {
  const plan: SpendPlan = { days: [], hours: [], onTime: [], late: [] };
  const recordedBefore = (query.asOf ?? Infinity) + 1;
  for (const { start, end, period } of periodsOf(query, utcDays)) {
    const addSpan = (spans: PlannedSpan[], from: number, to: number): void => {
      if (from < to) spans.push({ start: from, end: to, period });
    };
    addSpan(plan.late, start, end);
    // An entry that is not late was recorded within LATE_AFTER_MS of its time, so older rollups are final.
    const hours = wholeSteps(start, useRollups ? Math.min(end, recordedBefore - LATE_AFTER_MS) : start, HOUR_MS);
    const days = wholeSteps(hours.start, hours.end, DAY_MS);
    addSpan(plan.onTime, start, hours.start);
    addSpan(plan.hours, hours.start, days.start);
    addSpan(plan.days, days.start, days.end);
    addSpan(plan.hours, days.end, hours.end);
    addSpan(plan.onTime, hours.end, Math.min(end, recordedBefore));
  }
  return plan;
}

/** The whole steps within a span; if there are none, an empty span at its start. */
function wholeSteps(start: number, end: number, stepMs: number): Span {
  const inner = { start: floorTo(start + stepMs - 1, stepMs), end: floorTo(end, stepMs) };
  return inner.start < inner.end ? inner : { start, end: start };
}

function periodsOf(query: SpendQuery, utcDays: number[]): PlannedSpan[] {
  if (!groupsByTime(query)) return [{ start: query.start, end: query.end, period: 0 }];
  const grain = query.by.includes('day') ? 'day' : 'month';
  const periods: PlannedSpan[] = [];
  for (const span of utcDays.flatMap((day) => query.calendar.split(day))) {
    const start = Math.max(span.start, query.start);
    const end = Math.min(span.end, query.end);
    if (start >= end) continue;
    const last = periods.at(-1);
    if (last && periodOf(query, grain, last.period) === periodOf(query, grain, start)) last.end = end;
    else periods.push({ start, end, period: start });
  }
  return periods;
}
