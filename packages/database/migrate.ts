import { type Connection, inTransaction } from './driver.ts';
import type { Migration } from './sql.ts';

/** "toll" in ASCII. */
const MIGRATION_LOCK = 0x746f6c6c;

/** Applies those that are new, all or none, while other processes wait. */
export function applyMigrations(connection: Connection, migrations: readonly Migration[]): Promise<void> {
  return inTransaction(connection, async () => {
    await connection.script(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK});
      CREATE TABLE IF NOT EXISTS ledger_migrations (name text PRIMARY KEY, applied_at timestamptz DEFAULT now())`);
    const applied = await connection.query<{ name: string }>('SELECT name FROM ledger_migrations');
    for (const { name, sql } of migrations) {
      if (applied.some((row) => row.name === name)) continue;
      await connection.script(sql);
      await connection.query('INSERT INTO ledger_migrations (name) VALUES ($1)', [name]);
    }
  });
}

/** Ties a new ledger to the log, and refuses one that was made from another. */
export async function claimLedger(connection: Connection, logId: string): Promise<void> {
  await connection.query('INSERT INTO ledger_identity (log_id) VALUES ($1) ON CONFLICT DO NOTHING', [logId]);
  const [owner] = await connection.query<{ log_id: string }>('SELECT log_id FROM ledger_identity');
  if (owner?.log_id === logId) return;
  throw new Error(
    `it was made from the log ${owner?.log_id}, but this gateway's log is ${logId}. ` +
      'Go back to that log, or start an empty ledger (a new database, or no "ledger" in the data folder)',
  );
}
