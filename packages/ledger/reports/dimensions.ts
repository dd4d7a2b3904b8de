// The console loads this module in the browser, so it may import only types.
import type { Tags } from '../../base/text.ts';
import type { Entry } from '../projection/entries.ts';

/** Null where the call did not name one. */
export type DimensionValue = string | null;

export interface Dimension {
  /** Its filter in `tollgate spend` and `tollgate audit replay`. */
  option?: string;
  /** Its entry in the console's "Group by" menu, which is sorted by rank. */
  menu?: { title: string; rank: number };
  /** `ledger_rollups` has a column for it. The order of these dimensions is part of each rollup's stored digest. */
  inRollups?: true;
  /** It is the same for every call, so reports on calls have no such filter. */
  spendOnly?: true;
  /** How SQL and the replay work it out. Without this, it is the entry's label and column of the same name. */
  derived?: { sql: string; of(entry: Entry): DimensionValue };
}

/**
 * What spend can be grouped and filtered by, besides tags, days and months. The query schemas, the SQL, the replay,
 * the command's options and the console's menu are all made from this table.
 */
export const DIMENSIONS: Readonly<Record<string, Dimension>> = {
  tenant: { option: '--tenant <name>', menu: { title: 'Tenant', rank: 1 }, inRollups: true },
  key: { option: '--key <name>', menu: { title: 'Key', rank: 5 }, inRollups: true },
  user: { option: '--user <id>', menu: { title: 'User', rank: 6 } },
  session: { option: '--session <id>', menu: { title: 'Session', rank: 7 } },
  run: { option: '--run <id>', menu: { title: 'Run', rank: 8 } },
  model: { option: '--model <alias>', menu: { title: 'Alias', rank: 2 }, inRollups: true },
  provider: { option: '--provider <name>', menu: { title: 'Provider', rank: 3 }, inRollups: true },
  providerModel: { option: '--provider-model <id>', menu: { title: 'Provider’s model', rank: 4 }, inRollups: true },
  client: { option: '--client <name>', menu: { title: 'Client', rank: 9 } },
  charge: {
    spendOnly: true,
    derived: {
      sql: "CASE kind WHEN 'adjustment' THEN 'adjustment' ELSE 'usage' END",
      of: ({ kind }) => (kind === 'adjustment' ? 'adjustment' : 'usage'),
    },
  },
};

export const DIMENSION_NAMES = Object.keys(DIMENSIONS);
export const ROLLUP_DIMENSIONS = DIMENSION_NAMES.filter((name) => DIMENSIONS[name]?.inRollups);
export const TIME_DIMENSIONS = ['day', 'month'];

/** `tag:team` is the dimension of the tag `team`. */
export const TAG_PREFIX = 'tag:';

/** Everything that `by` takes, as help and errors list it. */
export const GROUPINGS = [...DIMENSION_NAMES, ...TIME_DIMENSIONS, `${TAG_PREFIX}NAME`].join(', ');

/** All of a call's tags as one value, which only the FOCUS export groups by. */
export const ALL_TAGS = 'tags';

export function isTagDimension(name: string): boolean {
  return name.startsWith(TAG_PREFIX) && name.length > TAG_PREFIX.length;
}

export function isTimeDimension(name: string): boolean {
  return TIME_DIMENSIONS.includes(name);
}

/** Gives the same text for the same tags, in whatever order they were written. */
export function canonicalTags(json: DimensionValue): DimensionValue {
  const pairs = Object.entries<string>(JSON.parse(json ?? '{}') as Tags).sort(([a], [b]) => (a < b ? -1 : 1));
  return pairs.length === 0 ? null : JSON.stringify(Object.fromEntries(pairs));
}
