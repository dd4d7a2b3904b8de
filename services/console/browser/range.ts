import type { Query } from './api.ts';
import { h } from './dom.ts';
import { date } from './format.ts';
import { change, type Place } from './place.ts';
import { select } from './ui/controls.ts';

const DAY_MS = 86_400_000;
const MAX_DAYS = 3_660;
const MAX_DAILY_BARS = 92;

/** Whole UTC days, in milliseconds; `end` is exclusive. */
export interface Range {
  start: number;
  end: number;
}

export type Grain = 'day' | 'month';

function today(): number {
  return Math.floor(Date.now() / DAY_MS) * DAY_MS;
}

function monthStart(monthsAgo: number): number {
  const now = new Date(today());
  return Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - monthsAgo);
}

function since(start: number): Range {
  return { start, end: today() + DAY_MS };
}

export function lastDays(days: number): Range {
  return since(today() - (days - 1) * DAY_MS);
}

const PRESETS = [
  { id: 'today', label: 'Today', range: (): Range => lastDays(1) },
  ...[7, 30, 90].map((days) => ({ id: `${days}d`, label: `Last ${days} days`, range: (): Range => lastDays(days) })),
  { id: 'month', label: 'This month', range: (): Range => since(monthStart(0)) },
  { id: 'last-month', label: 'Last month', range: (): Range => ({ start: monthStart(1), end: monthStart(0) }) },
  { id: '12m', label: 'Last 12 months', range: (): Range => since(monthStart(11)) },
];

function dayOf(ms: number): string {
  return new Date(ms).toISOString().slice(0, 10);
}

/** `first` and `last` are both inside the range. Throws if they make none. */
export function rangeOf({ range, first = '', last = '' }: Place['query']): Range {
  if (range !== 'custom') return PRESETS.find(({ id }) => id === range)?.range() ?? lastDays(30);
  const start = Date.parse(`${first}T00:00Z`);
  const end = Date.parse(`${last}T00:00Z`) + DAY_MS;
  if (!(start < end)) throw new Error('Choose a first day, and a last day that is not before it.');
  if (end - start > MAX_DAYS * DAY_MS) throw new Error('Choose a range of ten years at most.');
  return { start, end };
}

export function rangeBefore({ start, end }: Range): Range {
  return { start: Math.max(0, 2 * start - end), end: start };
}

export function rangeQuery({ start, end }: Range): Query {
  return { from: dayOf(start), to: dayOf(end) };
}

export function dayCount({ start, end }: Range): number {
  return (end - start) / DAY_MS;
}

export function boundsOf({ start, end }: Range): { first: string; last: string } {
  return { first: dayOf(start), last: dayOf(end - DAY_MS) };
}

export function describeRange(range: Range): string {
  return `${[...new Set(Object.values(boundsOf(range)))].map(date).join(' – ')}, UTC`;
}

export function grainOf(range: Range): Grain {
  return dayCount(range) > MAX_DAILY_BARS ? 'month' : 'day';
}

/** Each day or month of the range, as reports name it. */
export function periodsOf(range: Range): string[] {
  const days = Array.from({ length: dayCount(range) }, (_, index) => dayOf(range.start + index * DAY_MS));
  return grainOf(range) === 'day' ? days : [...new Set(days.map((each) => each.slice(0, 7)))];
}

/** A button applies the days, since a date field reports a change at every digit. */
function customDays({ first, last }: Place['query']): HTMLElement {
  const field = (label: string, value?: string): HTMLInputElement =>
    h('input', { id: label.replace(' ', '-'), type: 'date', 'aria-label': label, value, required: true });
  const firstField = field('First day', first);
  const lastField = field('Last day', last);
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    change({ first: firstField.value, last: lastField.value });
  };
  return h('form', { class: 'days', onsubmit }, firstField, lastField, h('button', { id: 'apply-days' }, 'Apply'));
}

export function rangePicker(query: Place['query']): HTMLElement[] {
  const options = [...PRESETS, { id: 'custom', label: 'Custom' }].map(({ id, label }) => [id, label] as const);
  const chosen = options.find(([id]) => id === query.range)?.[0] ?? '30d';
  const picker = select('Range', options, chosen, (range) =>
    change({ range, ...(range === 'custom' ? boundsOf(rangeOf(query)) : { first: undefined, last: undefined }) }),
  );
  return chosen === 'custom' ? [picker, customDays(query)] : [picker];
}
