import type { Queryable } from '../../database/sql.ts';

/** One statement deletes this many rows, so that the embedded ledger's one connection is soon free again. */
const DELETE_BATCH = 2_000;

/** Repeats a statement that returns a row for each entry of its batch. Counts the entries that held an answer. */
async function runInBatches(sql: Queryable, statement: string, values: unknown[]): Promise<number> {
  let answers = 0;
  for (;;) {
    const rows = await sql.query<{ answered: boolean }>(statement, values);
    answers += rows.filter(({ answered }) => answered).length;
    if (rows.length < DELETE_BATCH) return answers;
  }
}

/** Deletes the rows whose ids the query selects, with their vectors and samples. Counts those that held an answer. */
export function deleteEntries(sql: Queryable, selection: string, values: unknown[]): Promise<number> {
  return runInBatches(
    sql,
    `DELETE FROM cache_entries WHERE id IN (${selection} LIMIT ${DELETE_BATCH}) RETURNING stored_at > 0 AS answered`,
    values,
  );
}

/**
 * Like `deleteEntries`, for a query that selects only rows with an answer. A claimed row is emptied instead, so that
 * the call that has the claim can still store its answer. If it stores none, the row goes as an expired one.
 */
export function deleteAnswers(sql: Queryable, selection: string, values: unknown[]): Promise<number> {
  return runInBatches(
    sql,
    `WITH batch AS (${selection} LIMIT ${DELETE_BATCH}),
      deleted AS (DELETE FROM cache_entries WHERE id IN (TABLE batch) AND claimed_until = 0),
      emptied AS (UPDATE cache_entries SET stored_at = 0, expires_at = 0, size_bytes = 0, facts = NULL, body = NULL
        WHERE id IN (TABLE batch) AND claimed_until > 0)
    SELECT true AS answered FROM batch`,
    values,
  );
}
