import type { WrittenLimit } from '../../../../packages/config/schema/limits.ts';
import { box, type Child, h, icon } from '../dom.ts';
import { tenantNames } from '../filters.ts';
import { capitalised, count, date, MICROS_PER_DOLLAR, minute, money, periodOf } from '../format.ts';
import { change, type Place } from '../place.ts';
import type { Admin } from '../store.ts';
import { badge, card, heading, notice, select, type Tone, twoLines } from '../ui/controls.ts';
import { emptyState, loading, paged } from '../ui/loading.ts';
import { type Column, table } from '../ui/table.ts';
import { createKey, type Key, keysPath, revokeKey, rotateKey } from './dialogs.ts';

const PAGE_SIZE = 100;
const TONES: Record<Key['status'], Tone> = { active: 'good', expired: 'warn', revoked: 'bad' };
const OWNERS: Record<Key['owner'], string> = { file: 'From the configuration file', api: 'Made here or by the API' };

function describeLimit(limit: WrittenLimit): HTMLElement {
  const { usd, tokens, calls = 0, scope = 'key' } = limit;
  const counted = tokens === undefined ? `${count(calls)} calls` : `${count(tokens)} tokens`;
  const size = usd === undefined ? counted : money(usd * MICROS_PER_DOLLAR);
  return box('', `${size} ${periodOf(limit)}${scope === 'key' ? '' : `, for each ${scope}`}`);
}

function statusOf({ status, graceUntil }: Key): Child {
  const grace = graceUntil && `Old secret until ${minute(graceUntil)} UTC`;
  return twoLines(badge(capitalised(status), TONES[status]), grace);
}

const COLUMNS: Column<Key>[] = [
  { title: 'Key', kind: 'wide', cell: ({ name, owner }) => twoLines(h('b', {}, name), OWNERS[owner]) },
  { title: 'Status', cell: statusOf },
  { title: 'Aliases', cell: ({ models }) => (models === undefined ? 'All' : models.join(', ') || 'None') },
  { title: 'Own limits', cell: ({ limits }) => (limits.length > 0 ? limits.map(describeLimit) : 'None') },
  { title: 'Expires', cell: ({ expiresAt }) => (expiresAt ? date(expiresAt) : 'Never') },
];

function actionsColumn(redraw: () => void): Column<Key> {
  const button = (label: string, key: Key, act: typeof rotateKey): HTMLElement => {
    const name = `${label} ${key.name}`;
    return h('button', { id: `${label}-${key.name}`, 'aria-label': name, onclick: () => act(key, redraw) }, label);
  };
  const cell = (key: Key): Child =>
    key.status !== 'revoked' && [
      key.owner === 'api' && button('Rotate', key, rotateKey),
      button('Revoke', key, revokeKey),
    ];
  return { title: 'Actions', kind: 'actions', cell };
}

function list(tenant: string, keys: Key[], mayChange: boolean, redraw: () => void): Child {
  const attributes = { id: 'create-key', class: 'primary', onclick: () => createKey(tenant, redraw) };
  const create = mayChange && h('button', attributes, icon('plus'), 'Create key');
  const columns = mayChange ? [...COLUMNS, actionsColumn(redraw)] : COLUMNS;
  const content =
    keys.length > 0
      ? table('Keys', columns, keys)
      : emptyState('keys', 'No keys yet', 'An application needs a key to make calls as this tenant.');
  const aboutTheFile =
    'The configuration file owns the keys that it names. To rotate or change one, edit the file and reload the gateway. An admin can always revoke one here.';
  return [card(tenant, create, content), keys.some(({ owner }) => owner === 'file') && notice('info', aboutTheFile)];
}

async function keysOfTenant({ query }: Place, mayChange: boolean): Promise<Child> {
  const names = await tenantNames();
  const tenant = query.tenant ?? names[0];
  if (tenant === undefined) {
    const route = h('code', {}, 'POST /admin/tenants');
    return emptyState('keys', 'No tenants yet', 'Keys belong to a tenant. Add one in the file, or with ', route, '.');
  }
  const choices = [...new Set([...names, tenant])].map((name) => [name, name] as const);
  const picker = select('Tenant', choices, tenant, (name) => change({ tenant: name }));
  const draw = (keys: Key[], redraw: () => void): Child => list(tenant, keys, mayChange, redraw);
  return [box('toolbar', picker), paged(keysPath(tenant), () => ({ limit: String(PAGE_SIZE) }), draw)];
}

export function keysPage(place: Place, { role }: Admin): Child {
  const mayChange = role === 'admin';
  const summary = `The virtual keys that applications call with.${mayChange ? '' : ' As a reader, you cannot change them.'}`;
  return [heading('Keys', summary), loading(() => keysOfTenant(place, mayChange))];
}
