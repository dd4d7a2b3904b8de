import type { SpendReport, SpendRow } from '../../../../packages/ledger/reports/spend.ts';
import { get, type Query } from '../api.ts';
import { count, money, shortCount, shortMoney } from '../format.ts';
import { grainOf, periodsOf, type Range, rangeBefore, rangeQuery } from '../range.ts';
import type { Series } from './chart.ts';

/** A chart has one series for each colour of the palette, and draws the rest as one. */
const MAX_SERIES = 7;

export interface Measure {
  name: string;
  of(row: SpendRow): number;
  format(value: number): string;
  formatTick(value: number): string;
}

export const SPEND: Measure = { name: 'Spend', of: (row) => row.costMicros, format: money, formatTick: shortMoney };
export const CALLS: Measure = { name: 'Calls', of: (row) => row.calls, format: count, formatTick: shortCount };
export const TOKENS: Measure = { ...CALLS, name: 'Tokens', of: (row) => row.inputTokens + row.outputTokens };

export interface View {
  range: Range;
  filters: Query;
  by: string;
  measure: Measure;
}

export interface Overview {
  /** One row for each value of the dimension, largest first. */
  groups: SpendRow[];
  series: Series[];
  /** The total of the equally long range before this one. */
  earlier: SpendRow[];
  savings: SpendReport['savings'];
}

export function totalOf(rows: SpendRow[], of: Measure['of']): number {
  return rows.reduce((total, row) => total + of(row), 0);
}

/** Gives the row's value as a filter takes it, which is empty if the calls named none. */
export function valueIn(row: SpendRow, dimension: string): string {
  return String(row[dimension] ?? '');
}

export function colourOf(rank: number): string {
  return rank < MAX_SERIES ? `var(--series-${rank + 1})` : 'var(--series-rest)';
}

function spend({ range, filters }: View, query: Query = {}): Promise<SpendReport> {
  return get('spend', { ...filters, ...rangeQuery(range), ...query });
}

/** Asks only for the leading values by period, since every user on every day could be too many rows. */
async function seriesOf(view: View, groups: SpendRow[]): Promise<Series[]> {
  const { range, by, measure } = view;
  const grain = grainOf(range);
  const periods = periodsOf(range);
  const leaders = groups.slice(0, MAX_SERIES).map((row) => valueIn(row, by));
  const [{ data: led }, whole] = await Promise.all([
    spend(view, { by: [grain, by], [by]: leaders }),
    groups.length > MAX_SERIES && spend(view, { by: grain }),
  ]);
  const totalIn = (rows: SpendRow[], period: string): number =>
    totalOf(
      rows.filter((row) => row[grain] === period),
      measure.of,
    );
  const series = leaders.map((leader, rank) => {
    const own = led.filter((row) => valueIn(row, by) === leader);
    return { name: leader || 'Not set', colour: colourOf(rank), values: periods.map((each) => totalIn(own, each)) };
  });
  if (!whole) return series;
  const values = periods.map((period) => totalIn(whole.data, period) - totalIn(led, period));
  return [...series, { name: `${count(groups.length - MAX_SERIES)} more`, colour: colourOf(MAX_SERIES), values }];
}

export async function loadOverview(view: View): Promise<Overview> {
  const [{ data, savings }, earlier] = await Promise.all([
    spend(view, { by: view.by }),
    spend({ ...view, range: rangeBefore(view.range) }),
  ]);
  const groups = data.toSorted((one, other) => view.measure.of(other) - view.measure.of(one));
  return { groups, savings, earlier: earlier.data, series: groups.length > 0 ? await seriesOf(view, groups) : [] };
}
