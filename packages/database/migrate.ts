import { type Connection, inTransaction } from './driver.ts';
import type { Migration } from './sql.ts';

/** "toll" in ASCII. */
const MIGRATION_LOCK = 0x746f6c6c;

/** Every database has this table once it is migrated. Its name is stored, and so stays. */
export const MIGRATIONS_TABLE = 'ledger_migrations';

/** Applies the migrations that are new, all or none, while other processes wait. */
export function applyMigrations(connection: Connection, migrations: readonly Migration[]): Promise<void> {
  return inTransaction(connection, async () => {
    await connection.script(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK});
      CREATE TABLE IF NOT EXISTS ${MIGRATIONS_TABLE} (name text PRIMARY KEY, applied_at timestamptz DEFAULT now())`);
    const applied = await connection.query<{ name: string }>(`SELECT name FROM ${MIGRATIONS_TABLE}`);
    for (const { name, sql } of migrations) {
      if (applied.some((row) => row.name === name)) continue;
      await connection.script(sql);
      await connection.query(`INSERT INTO ${MIGRATIONS_TABLE} (name) VALUES ($1)`, [name]);
    }
  });
}
