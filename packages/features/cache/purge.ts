import { Parameters, type Queryable } from '../../database/sql.ts';
import type { Ledger } from '../../ledger/index.ts';
import { hasTable } from './tables.ts';

/** One statement deletes this many rows, so that the embedded ledger's one connection is soon free again. */
const DELETE_BATCH = 2_000;

const COLUMNS = { tenant: 'tenant', user: 'user_id', model: 'model', entry: 'id' } as const;

/** Every field that is given must match. `user` is the label that the call carried. */
export type PurgeFilter = Partial<Record<keyof typeof COLUMNS, string>>;

/** Deletes the rows whose ids the query selects, with their vectors and samples. Counts those that held an answer. */
export async function deleteEntries(sql: Queryable, selection: string, values: unknown[]): Promise<number> {
  let answers = 0;
  for (;;) {
    const rows = await sql.query<{ answered: boolean }>(
      `DELETE FROM cache_entries WHERE id IN (${selection} LIMIT ${DELETE_BATCH}) RETURNING stored_at > 0 AS answered`,
      values,
    );
    answers += rows.filter(({ answered }) => answered).length;
    if (rows.length < DELETE_BATCH) return answers;
  }
}

/** Takes effect on every replica, as none keeps a copy, and for calls in flight. Returns how many answers went. */
export async function purgeCache(ledger: Ledger, filter: PurgeFilter): Promise<number> {
  if (!(await hasTable(ledger, 'cache_entries'))) return 0;
  const parameters = new Parameters();
  const conditions = Object.entries(COLUMNS).flatMap(([field, column]) => {
    const value = filter[field as keyof PurgeFilter];
    return value === undefined ? [] : [`${column} = ${parameters.add(value)}`];
  });
  const selection = `SELECT id FROM cache_entries WHERE ${conditions.join(' AND ') || 'true'}`;
  return deleteEntries(ledger.sql, selection, parameters.values);
}
