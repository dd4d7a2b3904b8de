import { getAll } from './api.ts';
import { DIMENSIONS, TAG_PREFIX } from './dimensions.ts';
import { box, fill, h, icon } from './dom.ts';
import { change, linkWith, type Place } from './place.ts';
import { optionsOf, select } from './ui/controls.ts';

/** The titles of the dimensions that the console offers, in the order of its menu. */
export const DIMENSION_TITLES = new Map(
  Object.entries(DIMENSIONS)
    .flatMap(([name, { menu }]) => (menu ? [{ name, ...menu }] : []))
    .sort((one, other) => one.rank - other.rank)
    .map(({ name, title }) => [name, title]),
);

export function dimensionLabel(dimension: string): string {
  return DIMENSION_TITLES.get(dimension) ?? `Tag ${dimension.slice(TAG_PREFIX.length)}`;
}

export function isDimension(name: string): boolean {
  return DIMENSION_TITLES.has(name) || name.startsWith(TAG_PREFIX);
}

/** The parameters that name a dimension. An empty value selects the calls that named none. */
export function filtersOf(query: Place['query']): Place['query'] {
  return Object.fromEntries(Object.entries(query).filter(([name]) => isDimension(name)));
}

/** Each filter in force, as a link that removes it. The tenant has its own control. */
export function filterChips(query: Place['query']): HTMLElement | false {
  const chips = Object.entries(filtersOf(query))
    .filter(([name]) => name !== 'tenant')
    .map(([name, value]) => {
      const text = `${dimensionLabel(name)}: ${value || 'not set'}`;
      const attributes = {
        class: 'chip',
        href: linkWith({ [name]: undefined }),
        'aria-label': `Remove filter ${text}`,
      };
      return h('a', attributes, h('span', {}, text), icon('close'));
    });
  return chips.length > 0 && box('chips', chips);
}

export async function tenantNames(): Promise<string[]> {
  return (await getAll<{ name: string }>('tenants')).map(({ name }) => name);
}

/** Usable at once, and complete when the tenants arrive. A removed tenant can still be named in the address. */
export function tenantPicker({ tenant = '' }: Place['query']): HTMLElement {
  const choices = (names: string[]): [string, string][] =>
    [...new Set(['', ...names, tenant])].map((name) => [name, name || 'All']);
  const picker = select('Tenant', choices([]), tenant, (name) => change({ tenant: name || undefined }));
  tenantNames().then(
    (names) => fill(picker.control as HTMLElement, optionsOf(choices(names), tenant)),
    () => picker.setAttribute('title', 'The tenants could not be listed.'),
  );
  return picker;
}
