import { box, type Child, h, icon } from '../dom.ts';
import { tenantPicker } from '../filters.ts';
import { capitalised, moment, NONE } from '../format.ts';
import { change, type Place } from '../place.ts';
import { badge, filterSelect, heading, searchBox, type Tone } from '../ui/controls.ts';
import { emptyState, paged } from '../ui/loading.ts';
import { type Column, table } from '../ui/table.ts';
import { type Difference, differences } from './differences.ts';

const PAGE_SIZE = 25;
const KINDS = ['tenant', 'key', 'breaker', 'organisation', 'prices'];

interface Change {
  at: string;
  tenant: string | null;
  actor: string;
  kind: string;
  name: string;
  before: { revoked?: boolean } | null;
  after: { revoked?: boolean } | null;
}

const COLUMNS: Column<Difference>[] = [
  { title: 'Setting', kind: 'wide', width: '28%', cell: ({ setting }) => h('code', {}, setting) },
  { title: 'Before', width: '36%', cell: ({ before }) => (before === undefined ? NONE : h('del', {}, before)) },
  { title: 'After', width: '36%', cell: ({ after }) => (after === undefined ? NONE : h('ins', {}, after)) },
];

function verbOf({ before, after }: Change): [string, Tone] {
  if (after === null) return ['Removed', 'bad'];
  if (after.revoked && !before?.revoked) return ['Revoked', 'bad'];
  return before === null || (before.revoked && !after.revoked) ? ['Created', 'good'] : ['Changed', 'info'];
}

function subjectOf({ kind, tenant, name }: Change): Child {
  if (kind === 'organisation' || kind === 'prices') return h('b', {}, capitalised(kind));
  return [`${capitalised(kind)} `, h('b', {}, kind === 'key' ? `${tenant} / ${name}` : name)];
}

function entry(item: Change): HTMLElement {
  const { at, actor, kind, before, after } = item;
  const changed = differences(before, after);
  const unseen = `No listed setting differs.${kind === 'key' ? ' A new secret looks like this, since secrets are never shown.' : ''}`;
  const summary = h(
    'summary',
    {},
    badge(...verbOf(item)),
    h('span', { class: 'subject' }, subjectOf(item)),
    h('small', {}, `${actor === 'file' ? 'The configuration file' : actor} · ${moment(at)}`),
    icon('down'),
  );
  const details = changed.length > 0 ? table('Before and after', COLUMNS, changed) : h('p', {}, unseen);
  return h('details', { open: before !== null && after !== null }, summary, details);
}

function list(changes: Change[]): Child {
  if (changes.length > 0) return box('card changes', changes.map(entry));
  return emptyState('changes', 'No changes match', 'Every change to a tenant, key or limit is recorded here.');
}

export function changesPage({ query }: Place): Child {
  const { tenant, kind, actor } = query;
  const kinds = KINDS.map((each) => [each, capitalised(each)] as const);
  return [
    heading('Changes', 'Who changed which setting, newest first, from the event log.'),
    box(
      'toolbar',
      searchBox('Admin’s name, or “file”', actor, (name) => change({ actor: name })),
      tenantPicker(query),
      filterSelect('Kind', 'kind', kinds, kind),
    ),
    paged('changes', () => ({ tenant, kind, actor, order: 'desc', limit: String(PAGE_SIZE) }), list),
  ];
}
