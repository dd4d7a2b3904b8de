import type { Call } from '../../../../packages/ledger/reports/call-row.ts';
import type { Query } from '../api.ts';
import { box, type Child, h } from '../dom.ts';
import { filterChips, filtersOf, tenantPicker } from '../filters.ts';
import { callMoney, count, duration, moment, NONE, second } from '../format.ts';
import { change, type Place } from '../place.ts';
import { rangeOf, rangePicker, rangeQuery } from '../range.ts';
import { filterSelect, heading, searchBox, twoLines } from '../ui/controls.ts';
import { emptyState, paged } from '../ui/loading.ts';
import { type Column, table } from '../ui/table.ts';
import { STATUSES, statusBadge, targetOf } from './status.ts';
import { openTrail } from './trail.ts';

const PAGE_SIZE = 25;

function opener(call: Call): HTMLElement {
  const attributes = { class: 'opener', title: moment(call.at), 'aria-haspopup': 'dialog' };
  return h('button', { ...attributes, onclick: () => openTrail(call) }, second(call.at));
}

function tokens({ inputTokens, outputTokens }: Call): Child {
  return inputTokens + outputTokens === 0 ? NONE : twoLines(`${count(inputTokens)} in`, `${count(outputTokens)} out`);
}

function cost({ costMicros, estimated }: Call): Child {
  return costMicros === 0 ? NONE : twoLines(callMoney(costMicros), estimated && 'estimated');
}

const COLUMNS: Column<Call>[] = [
  { title: 'Time (UTC)', cell: opener },
  { title: 'Status', cell: (call) => twoLines(statusBadge(call), call.errorCode) },
  { title: 'Caller', cell: (call) => twoLines(`${call.tenant} / ${call.key}`, call.user) },
  { title: 'Model', cell: (call) => twoLines(call.model ?? NONE, targetOf(call)) },
  { title: 'Tokens', kind: 'number', cell: tokens },
  { title: 'Latency', kind: 'number', cell: (call) => duration(call.latencyMs) },
  { title: 'Cost', kind: 'number', cell: cost },
];

function list(calls: Call[]): Child {
  if (calls.length > 0) return box('card calls', table('Calls', COLUMNS, calls));
  return emptyState('calls', 'No calls match', 'Try a longer range, other words or fewer filters.');
}

export function callsPage({ query }: Place): Child {
  const { q, status } = query;
  const statuses = Object.entries(STATUSES).map(([value, [label]]) => [value, label] as const);
  const asked = (): Query => {
    return { ...filtersOf(query), ...rangeQuery(rangeOf(query)), q, status, order: 'desc', limit: String(PAGE_SIZE) };
  };
  return [
    heading('Calls', 'Every attempt, refusal and cache hit, newest first. Open one to see its trail.'),
    box(
      'toolbar',
      searchBox('Search users, tags, models or ids', q, (text) => change({ q: text })),
      rangePicker(query),
      tenantPicker(query),
      filterSelect('Status', 'status', statuses, status),
    ),
    filterChips(query),
    paged('calls', asked, list),
  ];
}
