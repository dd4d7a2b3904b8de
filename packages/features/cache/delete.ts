import type { Queryable } from '../../database/sql.ts';

/** One statement deletes this many rows, so that the embedded ledger's one connection is soon free again. */
const DELETE_BATCH = 2_000;

interface Deletion {
  /** The lock keeps a batch full, and has the condition tested again on a row that changes meanwhile. */
  lock: string;
  /** Which of the rows are emptied, and keep their claim, instead of being deleted. */
  emptied: string;
}

const PURGE: Deletion = { lock: 'FOR UPDATE', emptied: 'false' };

/** A locked row is left for the next sweep, since waiting for it could deadlock with a purge. */
const SWEEP: Deletion = { lock: 'FOR UPDATE SKIP LOCKED', emptied: 'stored_at > 0 AND claimed_until > 0' };

async function deleteAs(
  sql: Queryable,
  { lock, emptied }: Deletion,
  condition: string,
  values: unknown[],
): Promise<number> {
  let answers = 0;
  for (;;) {
    const rows = await sql.query<{ answered: boolean }>(
      `WITH batch AS (SELECT id, stored_at > 0 AS answered, ${emptied} AS stays FROM cache_entries
        WHERE ${condition} LIMIT ${DELETE_BATCH} ${lock}),
      deleted AS (DELETE FROM cache_entries WHERE id IN (SELECT id FROM batch WHERE NOT stays)),
      emptied AS (UPDATE cache_entries SET stored_at = 0, expires_at = 0, size_bytes = 0, facts = NULL, body = NULL
        WHERE id IN (SELECT id FROM batch WHERE stays))
      SELECT answered FROM batch`,
      values,
    );
    answers += rows.filter(({ answered }) => answered).length;
    if (rows.length < DELETE_BATCH) return answers;
  }
}

/** Deletes the rows that meet the condition, with their claims, vectors and samples. Returns how many answers went. */
export function purgeEntries(sql: Queryable, condition: string, values: unknown[]): Promise<number> {
  return deleteAs(sql, PURGE, condition, values);
}

/**
 * Like `purgeEntries`, but a call that is replacing an answer keeps its claim, and so can store the new one. If it
 * stores none, its empty row goes as an expired one.
 */
export function sweepEntries(sql: Queryable, condition: string, values: unknown[]): Promise<number> {
  return deleteAs(sql, SWEEP, condition, values);
}
