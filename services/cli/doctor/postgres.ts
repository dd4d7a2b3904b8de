import pg from 'pg';
import { messageOf } from '../../../packages/base/errors.ts';
import { sqlStateOf } from '../../../packages/database/driver.ts';
import { type Finding, fail, ok, warn } from './findings.ts';

const ANSWER_WAIT_MS = 5_000;
const OLDEST_VERSION = 15;

export interface LedgerNeeds {
  /** Whether any alias has a semantic cache. */
  vectors: boolean;
  /** The id of the log, if it is known. */
  logId: Promise<string | undefined>;
}

interface Facts {
  version: number;
  database: string;
  user: string;
  isReadOnly: boolean;
  mayCreate: boolean | null;
  hasLedger: boolean;
  hasVector: boolean;
  /** Null if the server does not have pgvector. */
  mayAddVector: boolean | null;
}

const FACTS = `SELECT current_setting('server_version_num')::integer / 10000 AS version,
  current_database() AS database, current_user AS "user",
  current_setting('transaction_read_only')::boolean AS "isReadOnly",
  has_schema_privilege(current_schema(), 'CREATE') AS "mayCreate",
  to_regclass('ledger_identity') IS NOT NULL AS "hasLedger",
  EXISTS (SELECT FROM pg_extension WHERE extname = 'vector') AS "hasVector",
  (SELECT current_setting('is_superuser')::boolean
      OR bool_or(trusted) AND has_database_privilege(current_database(), 'CREATE')
    FROM pg_available_extension_versions WHERE name = 'vector' HAVING count(*) > 0) AS "mayAddVector"`;

function adviceOn(error: unknown): string {
  const state = sqlStateOf(error) ?? '';
  if (state === '3D000') return 'Create the database; the gateway makes only its tables';
  if (state.startsWith('28'))
    return "Check the user and password in TOLLGATE_DATABASE_URL, and the server's pg_hba.conf";
  if (/certificate|SSL/i.test(messageOf(error))) return 'Check sslmode and sslrootcert in TOLLGATE_DATABASE_URL';
  return 'Check that PostgreSQL is running, and the host and port in TOLLGATE_DATABASE_URL';
}

function serverFinding({ version, database, user, isReadOnly, mayCreate, hasLedger }: Facts): Finding {
  if (version < OLDEST_VERSION) return fail(`PostgreSQL ${version} is too old. Use ${OLDEST_VERSION} or later`);
  if (isReadOnly) return fail(`The database ${database} is read-only. Point TOLLGATE_DATABASE_URL at the primary`);
  if (!mayCreate) return fail(`${user} may not create tables. Run: GRANT CREATE ON SCHEMA public TO "${user}"`);
  const state = hasLedger ? 'holds a ledger' : 'will get its tables at the first start';
  return ok(`PostgreSQL ${version}; the database ${database} ${state}`);
}

function vectorFinding({ hasVector, mayAddVector, database }: Facts): Finding {
  if (hasVector || mayAddVector) return ok(`pgvector is ${hasVector ? 'installed' : 'available'}`);
  if (mayAddVector === null)
    return fail('The semantic cache needs pgvector. Install it on the server, or remove `semantic` from the aliases');
  return warn(`This user may be unable to add pgvector. As a superuser, run in ${database}: CREATE EXTENSION vector`);
}

async function ledgerFindings(client: pg.Client, logId: string | undefined): Promise<Finding[]> {
  const { rows } = await client.query(`SELECT (SELECT log_id FROM ledger_identity) AS owner,
    (SELECT string_agg(partition::text, ', ' ORDER BY partition) FROM ledger_positions WHERE halted) AS halted`);
  const [{ owner, halted }] = rows;
  if (logId !== undefined && owner !== null && owner !== logId)
    return [fail('The ledger was made from another log. Check TOLLGATE_TOPIC_PREFIX, or use a new database')];
  if (halted === null) return [];
  const advice = 'Run "tollgate audit verify"; if the log was restored from a backup, run "tollgate ledger rebuild"';
  return [fail(`The log does not continue the ledger in partitions ${halted}. ${advice}`)];
}

/** Checks the database without writing to it. The URL is never shown, since it may hold a password. */
export async function checkPostgres(url: string | undefined, needs: LedgerNeeds): Promise<Finding[]> {
  if (!url) return [ok('Not used: without TOLLGATE_DATABASE_URL, the ledger is embedded')];
  if (!/^postgres(?:ql)?:\/\//.test(url))
    return [fail('TOLLGATE_DATABASE_URL must look like postgres://USER:PASSWORD@HOST:5432/DATABASE')];
  let client: pg.Client | undefined;
  try {
    const waits = { connectionTimeoutMillis: ANSWER_WAIT_MS, query_timeout: ANSWER_WAIT_MS };
    client = new pg.Client({ connectionString: url, ...waits }).on('error', () => {});
    await client.connect();
    const facts: Facts = (await client.query(FACTS)).rows[0];
    return [
      serverFinding(facts),
      ...(facts.hasLedger ? await ledgerFindings(client, await needs.logId) : []),
      ...(needs.vectors ? [vectorFinding(facts)] : []),
    ];
  } catch (error) {
    return [fail(`Cannot use PostgreSQL: ${messageOf(error)}. ${adviceOn(error)}`)];
  } finally {
    client?.end().catch(() => {});
  }
}
