import { cleanLabel } from '../base/text.ts';
import { nameOfObject } from '../contracts/objects.ts';
import type { Queryable, Sql } from '../database/sql.ts';
import { readFresh } from './reports/freshness.ts';

/** A tenant got an object from a provider. A server whose ids repeat may have given the same one to several tenants. */
export interface Claim {
  /** The object's id, as `nameOfObject` gives it. */
  name: string;
  kind: string;
  tenant: string;
  provider: string;
  /** False if the tenant only used the object, which was foreign. */
  isMade: boolean;
}

const AMONG = 'ANY (ARRAY(SELECT json_array_elements_text($1::json)))';

/** Looks at every provider, since two of them may be one account at the vendor. The ledger lags the log briefly. */
export function findClaims(sql: Queryable, names: string[]): Promise<Claim[]> {
  return sql.query<Claim>(
    `SELECT name, kind, tenant, provider, is_made AS "isMade" FROM ledger_objects WHERE name = ${AMONG}`,
    [JSON.stringify(names)],
  );
}

/** The tenants whose calls got these responses. */
export async function findResponseClaims(sql: Queryable, ids: string[]): Promise<Claim[]> {
  if (ids.length === 0) return [];
  const rows = await sql.query<{ id: string; tenant: string; provider: string }>(
    `SELECT DISTINCT response_id AS id, tenant, provider FROM ledger_entries WHERE response_id = ${AMONG}`,
    [JSON.stringify(ids.map((id) => cleanLabel(id)))],
  );
  return rows.map(({ id, ...maker }) => ({ ...maker, name: nameOfObject(id), kind: 'response', isMade: true }));
}

/** The providers at which a tenant has made files or batches. No index serves any other kind. */
export async function findProviders(sql: Queryable, tenant: string, kind: string): Promise<string[]> {
  const rows = await sql.query<{ provider: string }>(
    'SELECT DISTINCT provider FROM ledger_objects WHERE tenant = $1 AND kind = $2 AND is_made ORDER BY provider',
    [tenant, kind],
  );
  return rows.map(({ provider }) => provider);
}

/** Runs `read` once the ledger has these records, by partition number. It says whether that happened in time. */
export function readThrough(sql: Sql, seqs: number[], read: (snapshot: Queryable) => Promise<void>): Promise<boolean> {
  const heads = Array.from(seqs, (seq = 0) => ({ seq, hash: '', now: 0, openSince: null, holds: 0 }));
  return readFresh(
    sql,
    async () => heads,
    async (snapshot, { lag }) => {
      if (lag === 0) await read(snapshot);
      return lag === 0;
    },
  );
}
