import { OperatorError } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import { cleanLabel } from '../base/text.ts';
import type { Driver } from '../database/driver.ts';
import { applyMigrations } from '../database/migrate.ts';
import type { Migration, Queryable, Sql } from '../database/sql.ts';
import { Supervisor } from '../database/supervisor.ts';
import { MIGRATIONS } from './schema.ts';

export interface LedgerOptions {
  /** PostgreSQL. Without it, the ledger is PGlite under `dataDir`, which the caller has locked. */
  databaseUrl?: string;
  dataDir: string;
  logId: string;
  logger: Logger;
}

/** A response that its provider keeps. `tokens` is its input and output, which a call that continues it pays for again. */
export interface StoredResponse {
  provider: string;
  tokens: number;
}

export interface Ledger {
  /** Whether queries can work now. */
  readonly ready: boolean;
  readonly sql: Sql;
  /**
   * `sql` for a feature with tables of its own. Its migrations run before its first query, and again if the ledger
   * was replaced. If they fail, as with a missing extension, only that feature's queries do.
   */
  withMigrations(migrations: readonly Migration[]): Sql;
  /** Finds the provider that stores one of the tenant's OpenAI Responses answers. The ledger lags the log briefly. */
  findResponse(tenant: string, responseId: string): Promise<StoredResponse | undefined>;
  close(): Promise<void>;
}

/** Returns without waiting for the database, which is opened, migrated and reopened in the background. */
export async function openLedger(options: LedgerOptions): Promise<Ledger> {
  const supervisor = new Supervisor({
    makeDriver: await chooseDriver(options),
    logger: options.logger,
    async prepare(connection) {
      await applyMigrations(connection, MIGRATIONS);
      await claimLedger(connection, options.logId);
    },
  });
  return {
    get ready() {
      return supervisor.ready;
    },
    sql: supervisor,
    withMigrations: (migrations) => migratedSql(supervisor, migrations),
    findResponse: (tenant, responseId) => findResponse(supervisor, tenant, responseId),
    close: () => supervisor.close(),
  };
}

async function chooseDriver({ databaseUrl, dataDir, logger }: LedgerOptions): Promise<() => Driver> {
  if (!databaseUrl) {
    const { EmbeddedDriver } = await import('../database/embedded.ts');
    return () => new EmbeddedDriver(dataDir, logger);
  }
  if (!/^postgres(?:ql)?:\/\//.test(databaseUrl)) {
    throw new OperatorError('TOLLGATE_DATABASE_URL must look like postgres://USER:PASSWORD@HOST:5432/DATABASE');
  }
  const { PostgresDriver } = await import('../database/postgres.ts');
  return () => new PostgresDriver(databaseUrl);
}

/** Ties a new ledger to the log, and refuses one that was made from another. */
async function claimLedger(sql: Queryable, logId: string): Promise<void> {
  await sql.query('INSERT INTO ledger_identity (log_id) VALUES ($1) ON CONFLICT DO NOTHING', [logId]);
  const [owner] = await sql.query<{ log_id: string }>('SELECT log_id FROM ledger_identity');
  if (owner?.log_id === logId) return;
  throw new Error(
    `it was made from the log ${owner?.log_id}, but this gateway's log is ${logId}. ` +
      'Go back to that log, or start an empty ledger (a new database, or no "ledger" in the data folder)',
  );
}

async function findResponse(sql: Sql, tenant: string, responseId: string): Promise<StoredResponse | undefined> {
  const rows = await sql.query<StoredResponse>(
    `SELECT provider, (input_tokens + output_tokens)::float8 AS tokens FROM ledger_entries
     WHERE response_id = $1 AND tenant = $2 ORDER BY tokens DESC LIMIT 1`,
    [cleanLabel(responseId), tenant],
  );
  return rows[0];
}

function migratedSql(supervisor: Supervisor, migrations: readonly Migration[]): Sql {
  let migratedOpening: number | undefined;
  async function migrated(): Promise<Sql> {
    const opening = supervisor.openings;
    if (migratedOpening !== opening) await supervisor.migrate(migrations);
    migratedOpening = opening;
    return supervisor;
  }
  return {
    query: async (text, values) => (await migrated()).query(text, values),
    transaction: async (work) => (await migrated()).transaction(work),
  };
}
