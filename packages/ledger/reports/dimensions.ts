import type { Tags } from '../../base/text.ts';
import { columnOf, type Parameters } from '../../database/sql.ts';
import type { Entry } from '../projection/entries.ts';

const LABELS = ['tenant', 'key', 'user', 'session', 'run', 'model', 'provider', 'providerModel'] as const;
const TAG_PREFIX = 'tag:';

/** Every dimension but the tags and the two of time. `charge` is `usage` or `adjustment`. */
export const NAMED_DIMENSIONS: readonly string[] = [...LABELS, 'charge'];

/** All of a call's tags as one value, which only the FOCUS export groups by. */
export const ALL_TAGS = 'tags';

/** Null where the call did not name it. */
export type DimensionValue = string | null;

export interface Filter {
  name: string;
  /** Any of these. */
  values: DimensionValue[];
}

export function isTagDimension(name: string): boolean {
  return name.startsWith(TAG_PREFIX) && name.length > TAG_PREFIX.length;
}

export function isTimeDimension(name: string): boolean {
  return name === 'day' || name === 'month';
}

/** SQL for a dimension or another text field of `ledger_entries`. The name has been checked. */
export function fieldSql(name: string, parameters: Parameters): string {
  if (isTagDimension(name)) return `(tags ->> ${parameters.add(name.slice(TAG_PREFIX.length))}::text)`;
  if (name === 'charge') return "CASE kind WHEN 'adjustment' THEN 'adjustment' ELSE 'usage' END";
  return name === ALL_TAGS ? 'tags::text' : columnOf(name);
}

export function filterSql(field: string, { values }: Filter, parameters: Parameters): string {
  const tests = values.map((value) =>
    value === null ? `coalesce(${field}, '') = ''` : `${field} = ${parameters.add(value)}::text`,
  );
  return `(${tests.join(' OR ')})`;
}

/** What `fieldSql` gives for the entry. */
export function fieldOf(name: string, { kind, labels }: Entry): DimensionValue {
  if (name === 'charge') return kind === 'adjustment' ? 'adjustment' : 'usage';
  if (name === ALL_TAGS) return labels.tags ? JSON.stringify(labels.tags) : null;
  if (!isTagDimension(name)) return labels[name as (typeof LABELS)[number]] ?? null;
  const tag = name.slice(TAG_PREFIX.length);
  return labels.tags && Object.hasOwn(labels.tags, tag) ? (labels.tags[tag] ?? null) : null;
}

export function matches({ name, values }: Filter, entry: Entry): boolean {
  return values.includes(fieldOf(name, entry) || null);
}

/** The same text for the same tags, in whatever order they were written. */
export function canonicalTags(json: DimensionValue): DimensionValue {
  const pairs = Object.entries<string>(JSON.parse(json ?? '{}') as Tags).sort(([a], [b]) => (a < b ? -1 : 1));
  return pairs.length === 0 ? null : JSON.stringify(Object.fromEntries(pairs));
}
