/** Notes each line before it runs, so that it runs at most once, and keeps its result until the files are written. */
import type { Digests } from '../../../cell-client/digests.ts';
import type { Usage } from '../../../contracts/usage.ts';
import type { Sql } from '../../../database/sql.ts';
import type { Seal } from '../../seal.ts';
import type { Batch } from '../batch.ts';
import { PAGE_BYTES, PAGE_LINES, sealOf } from '../lines.ts';
import { Grouped } from './grouped.ts';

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

interface SealedResult extends Omit<LineResult, 'text'> {
  index: number;
  sealed: Buffer;
}

/** SQL for whether a line still has its request, which an erasure leaves empty. */
function hasRequest(line: string): string {
  return `(SELECT octet_length(body) > 0 FROM batch_lines WHERE batch_id = $1 AND batch_lines.line = ${line})`;
}

/** The results as JSON, in which each names its part of one run of bytes. */
function valuesOf(results: SealedResult[]): [facts: string, bytes: Buffer] {
  let end = 1;
  const facts = results.map(({ index, isSuccess, sealed, usage }) => {
    const sum = (field: keyof Usage): number => usage.reduce((total, each) => total + (each[field] ?? 0), 0);
    end += sealed.length;
    return {
      line: index,
      is_success: isSuccess,
      start: end - sealed.length,
      size: sealed.length,
      input: sum('inputTokens'),
      cached: sum('cacheReadTokens'),
      output: sum('outputTokens'),
      reasoning: sum('reasoningTokens'),
    };
  });
  return [JSON.stringify(facts), Buffer.concat(results.map(({ sealed }) => sealed))];
}

export class Results {
  readonly #sql: Sql;
  readonly #batch: Batch;
  readonly #seal: Seal;
  readonly #starts = new Grouped(
    (lines: number[]) => this.#startAll(lines),
    () => 1,
    PAGE_LINES,
  );
  readonly #keeps = new Grouped(
    (results: SealedResult[]) => this.#keepAll(results),
    ({ sealed }) => sealed.length,
    PAGE_BYTES,
  );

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
    const isWhole = (await this.#starts.add(index)).get(index);
    return isWhole === undefined ? 'refused' : isWhole ? 'started' : 'erased';
  }

  /** Frees a line that was refused at no cost, so that a crash during its wait does not lose it. */
  async undoStart(index: number): Promise<void> {
    await this.#sql.query(
      `DELETE FROM local_results WHERE batch_id = (${IF_OPEN} FOR SHARE) AND line = $2 AND is_success IS NULL`,
      [this.#batch.id, index],
    );
  }

  /** A repeat changes nothing. The answer to a user who has been erased meanwhile is not kept. */
  keep(index: number, { isSuccess, text, usage }: LineResult): Promise<void> {
    return this.#keeps.add({ index, isSuccess, usage, sealed: this.#seal.close(Buffer.from(text)) });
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

  async #startAll(lines: number[]): Promise<Map<number, boolean>> {
    const added = await this.#sql.query<{ line: number; whole: boolean }>(
      `INSERT INTO local_results AS added (batch_id, line)
       SELECT id, given::int FROM (${IF_OPEN} AND stop_reason IS NULL FOR SHARE) open, json_array_elements_text($2::text::json) given
       ON CONFLICT DO NOTHING RETURNING line, ${hasRequest('added.line')} AS whole`,
      [this.#batch.id, JSON.stringify(lines.toSorted((one, other) => one - other))],
    );
    return new Map(added.map(({ line, whole }) => [line, whole]));
  }

  /** An insert finds each row by its index, whatever the planner believes of a table that is being filled. */
  async #keepAll(results: SealedResult[]): Promise<void> {
    await this.#sql.query(
      `WITH given AS (
         SELECT given.*, ${hasRequest('given.line')} AS whole FROM (${IF_OPEN} FOR NO KEY UPDATE) open,
           json_to_recordset($2::text::json) AS given
             (line int, is_success boolean, start int, size int, input bigint, cached bigint, output bigint, reasoning bigint)
       ), kept AS (
         INSERT INTO local_results AS result
         SELECT $1, line, is_success AND whole, CASE WHEN whole THEN substring($3::bytea FROM start FOR size) END FROM given
         ON CONFLICT (batch_id, line) DO UPDATE SET is_success = excluded.is_success, sealed = excluded.sealed
           WHERE result.is_success IS NULL RETURNING line, is_success
       ) UPDATE local_batches SET succeeded = succeeded + good, failed = failed + lines - good,
           input_tokens = input_tokens + input, cached_tokens = cached_tokens + cached,
           output_tokens = output_tokens + output, reasoning_tokens = reasoning_tokens + reasoning
         FROM (
           SELECT count(*) AS lines, count(*) FILTER (WHERE kept.is_success) AS good, sum(input) AS input,
             sum(cached) AS cached, sum(output) AS output, sum(reasoning) AS reasoning
           FROM kept JOIN given USING (line)
         ) totals WHERE id = $1 AND lines > 0`,
      [this.#batch.id, ...valuesOf(results)],
    );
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
