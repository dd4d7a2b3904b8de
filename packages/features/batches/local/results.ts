/** Notes each line before it runs, so that it runs at most once, and keeps its result until the files are written. */
import type { Digests } from '../../../cell-client/digests.ts';
import type { Usage } from '../../../contracts/usage.ts';
import type { Sql } from '../../../database/sql.ts';
import type { Seal } from '../../seal.ts';
import type { Batch } from '../batch.ts';
import { PAGE_BYTES, PAGE_LINES, sealOf } from '../lines.ts';

export interface LineResult {
  isSuccess: boolean;
  /** Its line in a result file. */
  text: string;
  usage: Usage[];
}

/** A line of a batch that has been finalized. */
export interface FinalLine {
  index: number;
  customId: string;
  wasStarted: boolean;
  isSuccess: boolean;
  isErased: boolean;
  /** Undefined if it has no result, or its user has been erased. */
  text: Buffer | undefined;
}

type FinalRow = Omit<FinalLine, 'text'> & { sealed: Uint8Array | null };

/** Each use locks the batch's row, which orders its statement with stopping and finalizing. */
const IF_OPEN = 'SELECT id FROM local_batches WHERE id = $1 AND finalizing_at IS NULL';

/** An erasure leaves a line's body empty. */
const BODY_SIZE = 'SELECT octet_length(body) AS size FROM batch_lines WHERE batch_id = $1 AND line = $2';

export class Results {
  readonly #sql: Sql;
  readonly #batch: Batch;
  readonly #seal: Seal;

  constructor(sql: Sql, digests: Digests, batch: Batch) {
    this.#sql = sql;
    this.#batch = batch;
    this.#seal = sealOf(digests, batch.id);
  }

  async firstUnstarted(): Promise<number> {
    const [row] = await this.#sql.query<{ line: number | null }>(
      `SELECT coalesce(min(place) FILTER (WHERE line <> place), count(*)) AS line
       FROM (SELECT line, row_number() OVER (ORDER BY line) - 1 AS place FROM local_results WHERE batch_id = $1) started`,
      [this.#batch.id],
    );
    return row?.line ?? 0;
  }

  async startedAmong(from: number, count: number): Promise<Set<number>> {
    const rows = await this.#sql.query<{ line: number }>(
      'SELECT line FROM local_results WHERE batch_id = $1 AND line >= $2 AND line < $3',
      [this.#batch.id, from, from + count],
    );
    return new Set(rows.map(({ line }) => line));
  }

  /**
   * Refused if the batch has been stopped, or some process has started the line. A line is read well before it runs, so
   * this also tells whether its user has been erased since.
   */
  async start(index: number): Promise<'started' | 'erased' | 'refused'> {
    const [added] = await this.#sql.query<{ size: number }>(
      `INSERT INTO local_results (batch_id, line) SELECT id, $2 FROM (${IF_OPEN} AND stop_reason IS NULL FOR SHARE) open
       ON CONFLICT DO NOTHING
       RETURNING (${BODY_SIZE}) AS size`,
      [this.#batch.id, index],
    );
    return added === undefined ? 'refused' : added.size > 0 ? 'started' : 'erased';
  }

  /** Frees a line that was refused at no cost, so that a crash during its wait does not lose it. */
  async undoStart(index: number): Promise<void> {
    await this.#sql.query(
      `DELETE FROM local_results WHERE batch_id = (${IF_OPEN} FOR SHARE) AND line = $2 AND is_success IS NULL`,
      [this.#batch.id, index],
    );
  }

  /** A repeat changes nothing. The answer to a user who has been erased meanwhile is not kept. */
  async keep(index: number, { isSuccess, text, usage }: LineResult): Promise<void> {
    const sum = (field: keyof Usage): number => usage.reduce((total, each) => total + (each[field] ?? 0), 0);
    const tokens = [sum('inputTokens'), sum('cacheReadTokens'), sum('outputTokens'), sum('reasoningTokens')];
    await this.#sql.query(
      `WITH kept AS (
         UPDATE local_results SET is_success = $3 AND size > 0, sealed = CASE WHEN size > 0 THEN $4::bytea END
         FROM (${BODY_SIZE}) request
         WHERE batch_id = (${IF_OPEN} FOR NO KEY UPDATE) AND line = $2 AND is_success IS NULL RETURNING is_success
       ) UPDATE local_batches SET succeeded = succeeded + is_success::int, failed = failed + (NOT is_success)::int,
           input_tokens = input_tokens + $5, cached_tokens = cached_tokens + $6, output_tokens = output_tokens + $7,
           reasoning_tokens = reasoning_tokens + $8
         FROM kept WHERE id = $1`,
      [this.#batch.id, index, isSuccess, this.#seal.close(Buffer.from(text)), ...tokens],
    );
  }

  /** Every line in order, or only those that did or did not succeed. */
  async *lines(isSuccess?: boolean): AsyncIterable<FinalLine> {
    for (let from = 0; from < this.#batch.lineCount; ) {
      const rows = await this.#page(from, isSuccess);
      for (const { sealed, ...line } of rows) {
        if ((isSuccess ?? line.isSuccess) !== line.isSuccess) continue;
        yield { ...line, text: sealed === null || line.isErased ? undefined : this.#seal.open(sealed) };
      }
      if (rows.length === 0) throw new Error('The lines of a batch have gone');
      from += rows.length;
    }
  }

  /** It deletes in small statements, since the embedded ledger has one connection. */
  async remove(): Promise<void> {
    const statement = 'DELETE FROM local_results WHERE batch_id = $1 AND line >= $2 AND line < $3';
    for (let from = 0; from < this.#batch.lineCount; from += PAGE_LINES)
      await this.#sql.query(statement, [this.#batch.id, from, from + PAGE_LINES]);
  }

  #page(from: number, isSuccess: boolean | undefined): Promise<FinalRow[]> {
    return this.#sql.query<FinalRow>(
      `SELECT index, "customId", "wasStarted", "isSuccess", "isErased", sealed FROM (
         SELECT *, sum(octet_length(sealed)) OVER (ORDER BY index ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
         FROM (
           SELECT planned.line AS index, custom_id AS "customId", result.line IS NOT NULL AS "wasStarted",
             coalesce(is_success, false) AS "isSuccess", octet_length(body) = 0 AS "isErased",
             CASE WHEN is_success = coalesce($4, is_success) THEN sealed END AS sealed
           FROM batch_lines planned LEFT JOIN LATERAL
             (SELECT * FROM local_results WHERE batch_id = $1 AND line = planned.line LIMIT 1) result ON true
           WHERE planned.batch_id = $1 AND planned.line >= $2 AND planned.line < $3
         ) lines
       ) sized WHERE coalesce(before, 0) < ${PAGE_BYTES} ORDER BY index`,
      [this.#batch.id, from, from + PAGE_LINES, isSuccess ?? null],
    );
  }
}

/** Drops the answers that running batches hold for these users. Those lines then count as failed. */
export async function eraseResults(sql: Sql, tenant: string, labels: string[]): Promise<void> {
  await sql.query(
    `WITH theirs AS (
       SELECT batch_id, line, is_success FROM local_results JOIN batch_lines USING (batch_id, line)
       WHERE batch_id IN (SELECT id FROM batches WHERE tenant = $1) AND is_success IS NOT NULL
         AND user_label IN (SELECT json_array_elements_text($2::text::json))
     ), erased AS (
       UPDATE local_results result SET is_success = false, sealed = NULL FROM theirs
       WHERE result.batch_id = theirs.batch_id AND result.line = theirs.line
     ) UPDATE local_batches SET succeeded = succeeded - lost, failed = failed + lost
       FROM (SELECT batch_id, count(*) AS lost FROM theirs WHERE is_success GROUP BY batch_id) counts WHERE id = batch_id`,
    [tenant, JSON.stringify(labels)],
  );
}
