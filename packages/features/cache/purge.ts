import { Parameters } from '../../database/sql.ts';
import type { Ledger } from '../../ledger/index.ts';
import { purgeEntries } from './delete.ts';
import { hasTable } from './tables.ts';

const COLUMNS = { tenant: 'tenant', user: 'user_id', model: 'model', entry: 'id' } as const;

/** Every field that is given must match. `user` is the label that the call carried. */
export type PurgeFilter = Partial<Record<keyof typeof COLUMNS, string>>;

/** Takes effect on every replica, as none keeps a copy, and for calls in flight. Returns how many answers went. */
export async function purgeCache(ledger: Ledger, filter: PurgeFilter): Promise<number> {
  if (!(await hasTable(ledger, 'cache_entries'))) return 0;
  const parameters = new Parameters();
  const conditions = Object.entries(COLUMNS).flatMap(([field, column]) => {
    const value = filter[field as keyof PurgeFilter];
    return value === undefined ? [] : [`${column} = ${parameters.add(value)}`];
  });
  return purgeEntries(ledger.sql, conditions.join(' AND ') || 'true', parameters.values);
}
