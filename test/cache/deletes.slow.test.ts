import pg from 'pg';
import { afterEach, beforeEach, expect, it } from 'vitest';
import { purgeEntries, sweepEntries } from '../../packages/features/cache/delete.ts';
import { ENTRY_TABLES } from '../../packages/features/cache/tables.ts';
import { describeCluster, freshDatabase } from '../support/services.ts';
import { until } from '../support/waiting.ts';
import { queryDatabase } from './support.ts';

/** More than two batches. */
const ENTRIES = 4_500;

describeCluster("Deleting cache entries in PostgreSQL, during another replica's statement", () => {
  let url: string;
  let other: pg.Client;
  const sql = { query: (text) => queryDatabase(url, text) };
  const left = async () => (await sql.query('SELECT id FROM cache_entries')).map(({ id }) => id);

  beforeEach(async () => {
    url = await freshDatabase();
    await sql.query(`${ENTRY_TABLES.sql}; INSERT INTO cache_entries (id, tenant, model, dialect, stored_at)
      SELECT id, 't', 'm', 'chat', 1 FROM generate_series(1, ${ENTRIES}) AS id`);
    other = new pg.Client(url);
    await other.connect();
    await other.query('BEGIN');
  });

  afterEach(() => other.end());

  it('sweeps around a row that is being claimed, without waiting for it', async () => {
    await other.query(`UPDATE cache_entries SET claimed_until = 1 WHERE id = '7'`);
    expect(await sweepEntries(sql, 'claimed_until = 0', [])).toBe(ENTRIES - 1);
    expect(await left()).toEqual(['7']);
  });

  it('purges all, though a row of its first batch is deleted or claimed under it', async () => {
    await other.query(
      `DELETE FROM cache_entries WHERE id = '7'; UPDATE cache_entries SET claimed_until = 1 WHERE id = '8'`,
    );
    const purged = purgeEntries(sql, 'true', []);
    const waiting = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`;
    await until('the purge to wait', async () => (await sql.query(waiting)).length > 0);
    await other.query('COMMIT');
    expect(await purged).toBe(ENTRIES - 1);
    expect(await left()).toEqual([]);
  });
});
