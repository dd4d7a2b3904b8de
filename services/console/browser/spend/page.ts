import type { Call } from '../../../../packages/ledger/reports/call-row.ts';
import { download, get, messageOf, type Page } from '../api.ts';
import { TAG_PREFIX } from '../dimensions.ts';
import { box, type Child, fill, h, icon } from '../dom.ts';
import { DIMENSION_TITLES, dimensionLabel, filterChips, filtersOf, isDimension, tenantPicker } from '../filters.ts';
import { day, month } from '../format.ts';
import { change, linkWith, type Place } from '../place.ts';
import { boundsOf, describeRange, grainOf, periodsOf, rangeOf, rangePicker, rangeQuery } from '../range.ts';
import { card, heading, notice, searchBox, select } from '../ui/controls.ts';
import { emptyState, loading } from '../ui/loading.ts';
import { barChart } from './chart.ts';
import { breakdown, totals } from './figures.ts';
import { CALLS, loadOverview, type Overview, SPEND, TOKENS, type View } from './report.ts';

const MEASURES = [SPEND, CALLS, TOKENS];
const CALLS_SEARCHED_FOR_TAGS = 200;
const MAX_SUGGESTED_TAGS = 20;

function dimensionOf({ by = '' }: Place['query']): string {
  return isDimension(by) ? by : 'tenant';
}

function viewOf(query: Place['query']): View {
  const measure = MEASURES.find(({ name }) => name.toLowerCase() === query.show) ?? SPEND;
  return { range: rangeOf(query), filters: filtersOf(query), by: dimensionOf(query), measure };
}

function groupPicker(by: string): Child {
  const isTag = by.startsWith(TAG_PREFIX);
  return [
    select('Group by', [...DIMENSION_TITLES, [TAG_PREFIX, 'Tag']], isTag ? TAG_PREFIX : by, (picked) =>
      change({ by: picked }),
    ),
    isTag && searchBox('Tag name', by.slice(TAG_PREFIX.length), (name = '') => change({ by: TAG_PREFIX + name })),
  ];
}

async function tagSuggestions({ range, filters }: View): Promise<Child> {
  const query = { ...filters, ...rangeQuery(range), order: 'desc', limit: String(CALLS_SEARCHED_FOR_TAGS) };
  const { data } = await get<Page<Call>>('calls', query);
  const names = [...new Set(data.flatMap(({ tags }) => Object.keys(tags)))].sort().slice(0, MAX_SUGGESTED_TAGS);
  const advice = names.length > 0 ? 'or pick one that recent calls carry.' : 'since recent calls carry none.';
  const state = emptyState('search', 'Choose a tag', `Type its name above, ${advice}`);
  const links = names.map((name) =>
    h('a', { class: 'chip', href: linkWith({ by: TAG_PREFIX + name }) }, h('span', {}, name)),
  );
  state.append(box('chips', links));
  return state;
}

function chartCard({ range, by, measure }: View, { series }: Overview): HTMLElement {
  const grain = grainOf(range);
  const title = `${grain === 'day' ? 'Daily' : 'Monthly'} ${measure.name.toLowerCase()}`;
  const switches = MEASURES.map(({ name }) => {
    const href = linkWith({ show: name.toLowerCase() });
    return h('a', { id: `show-${name}`, href, 'aria-current': name === measure.name && 'true' }, name);
  });
  const { format, formatTick } = measure;
  return card(
    [title, h('small', {}, `${dimensionLabel(by)} · ${describeRange(range)}`)],
    h('nav', { class: 'switch', 'aria-label': 'Measure' }, switches),
    barChart({ title, series, format, formatTick, periods: periodsOf(range).map(grain === 'day' ? day : month) }),
  );
}

async function report(query: Place['query']): Promise<Child> {
  const view = viewOf(query);
  if (view.by === TAG_PREFIX) return tagSuggestions(view);
  const overview = await loadOverview(view);
  if (overview.groups.length > 0) {
    return [totals(view, overview), chartCard(view, overview), breakdown(view, overview, query)];
  }
  const advice = 'Spend appears here as soon as a call is billed. Try a longer range, or fewer filters.';
  return [totals(view, overview), emptyState('overview', 'No spend in this range', advice)];
}

async function downloadCsv(query: Place['query']): Promise<void> {
  const { range, filters, by } = viewOf(query);
  const { first, last } = boundsOf(range);
  const asked = { ...filters, ...rangeQuery(range), by: [grainOf(range), by], format: 'csv' };
  await download('spend', asked, `tollgate-spend-${first}-to-${last}.csv`);
}

export function spendPage({ query }: Place): Child {
  const problem = box('problem');
  const by = dimensionOf(query);
  const onclick = (): void => {
    fill(problem);
    downloadCsv(query).catch((error) => fill(problem, notice('bad', messageOf(error))));
  };
  const csv = h('button', { onclick, disabled: by === TAG_PREFIX }, icon('download'), 'Download CSV');
  return [
    heading('Overview', 'What was spent, when and by whom.', csv),
    problem,
    box('toolbar', rangePicker(query), tenantPicker(query), groupPicker(by)),
    filterChips(query),
    loading(() => report(query)),
  ];
}
