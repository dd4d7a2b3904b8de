import type { SpendRow } from '../../../../packages/ledger/reports/spend.ts';
import { box, h } from '../dom.ts';
import { dimensionLabel } from '../filters.ts';
import { count, exactMoney, money, percent, plural, shortCount } from '../format.ts';
import { linkTo, linkWith, type Place } from '../place.ts';
import { dayCount } from '../range.ts';
import { card } from '../ui/controls.ts';
import { type Column, table } from '../ui/table.ts';
import { swatch } from './chart.ts';
import { CALLS, colourOf, type Overview, SPEND, TOKENS, totalOf, type View, valueIn } from './report.ts';

const MAX_ROWS = 50;

function tile(label: string, value: string, exact: string, detail: string): HTMLElement {
  return box('card tile', h('dt', {}, label), h('dd', { class: 'figure', title: exact }, value), h('dd', {}, detail));
}

function trend(now: number, before: number, days: number): string {
  const period = days === 1 ? 'the day before' : `the ${count(days)} days before`;
  if (before <= 0) return `None in ${period}`;
  return `${now < before ? '↓' : '↑'} ${percent(Math.abs(now / before - 1))} on ${period}`;
}

export function totals({ range }: View, { groups, earlier, savings }: Overview): HTMLElement {
  const cost = totalOf(groups, SPEND.of);
  const calls = totalOf(groups, CALLS.of);
  const tokens = totalOf(groups, TOKENS.of);
  const input = totalOf(groups, (row) => row.inputTokens);
  const { savedMicros, cacheHits } = savings;
  return h(
    'dl',
    { class: 'tiles' },
    tile('Spend', money(cost), exactMoney(cost), trend(cost, totalOf(earlier, SPEND.of), dayCount(range))),
    tile('Billed calls', count(calls), count(calls), calls > 0 ? `${money(cost / calls)} on average` : 'None'),
    tile('Tokens', shortCount(tokens), count(tokens), `${shortCount(input)} in, ${shortCount(tokens - input)} out`),
    tile('Saved by caches', money(savedMicros), exactMoney(savedMicros), plural(cacheHits, 'cache hit')),
  );
}

function breakdownColumns(
  { by, measure, filters }: View,
  groups: SpendRow[],
  query: Place['query'],
): Column<SpendRow>[] {
  const whole = totalOf(groups, (row) => Math.max(measure.of(row), 0));
  const only = (row: SpendRow): Record<string, string> => ({ [by]: valueIn(row, by) });
  const name = (row: SpendRow): HTMLElement => {
    const href = linkWith({ ...only(row), by: by === 'model' ? 'providerModel' : 'model' });
    return box('named', swatch(colourOf(groups.indexOf(row))), h('a', { href }, valueIn(row, by) || 'Not set'));
  };
  const share = (row: SpendRow): HTMLElement => {
    const size = Math.max(measure.of(row), 0) / (whole || 1);
    const bar = h('i', { '--size': size, '--colour': colourOf(groups.indexOf(row)) });
    return box('share', box('meter', bar), h('span', {}, percent(size)));
  };
  const calls = (row: SpendRow): HTMLElement => {
    const href = linkTo('calls', {
      range: query.range,
      first: query.first,
      last: query.last,
      ...filters,
      ...only(row),
    });
    return h('a', { href, title: 'List these calls' }, count(row.calls));
  };
  const cost = ({ costMicros }: SpendRow): HTMLElement => h('b', { title: exactMoney(costMicros) }, money(costMicros));
  return [
    { title: dimensionLabel(by), kind: 'wide', cell: name },
    { title: `Share of ${measure.name.toLowerCase()}`, kind: 'wide', width: '26%', cell: share },
    { title: 'Calls', kind: 'number', cell: calls },
    { title: 'Tokens', kind: 'number', cell: (row) => shortCount(TOKENS.of(row)) },
    { title: 'Spend', kind: 'number', cell: cost },
  ];
}

export function breakdown(view: View, { groups }: Overview, query: Place['query']): HTMLElement {
  const estimated = totalOf(groups, (row) => row.estimatedMicros);
  const remarks = [
    groups.length > MAX_ROWS && `The largest ${MAX_ROWS} of ${count(groups.length)}. The CSV has them all. `,
    estimated > 0 && `${money(estimated)} is estimated: no provider confirmed it.`,
  ];
  const columns = breakdownColumns(view, groups, query);
  return card('Breakdown', h('small', {}, remarks), table('Breakdown', columns, groups.slice(0, MAX_ROWS)));
}
