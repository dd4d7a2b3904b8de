/** Keeps how far each local batch has come, where any replica can read it. */
import type { Clock } from '../../../base/clock.ts';
import type { Sql } from '../../../database/sql.ts';
import { newFileId } from '../files/store.ts';

/** Why no more lines are started. */
export type StopReason = 'cancelled' | 'expired' | 'revoked';

export interface Progress {
  /** These are chosen at the start, so that every process writes the same files. */
  outputFileId: string;
  errorFileId: string;
  stopReason: StopReason | null;
  stoppedAt: number | null;
  /** From then on no line starts, and no result is taken. */
  finalizingAt: number | null;
  endedAt: number | null;
  succeeded: number;
  /** The lines that were started and did not succeed. */
  failed: number;
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  reasoningTokens: number;
}

const COLUMNS = `output_file_id AS "outputFileId", error_file_id AS "errorFileId", stop_reason AS "stopReason",
  stopped_at AS "stoppedAt", finalizing_at AS "finalizingAt", ended_at AS "endedAt", succeeded, failed,
  input_tokens AS "inputTokens", cached_tokens AS "cachedTokens", output_tokens AS "outputTokens",
  reasoning_tokens AS "reasoningTokens"`;

const STARTED = '(SELECT count(*) FROM local_results WHERE batch_id = $1)';

export class ProgressStore {
  readonly #sql: Sql;
  readonly #clock: Clock;

  constructor(sql: Sql, clock: Clock) {
    this.#sql = sql;
    this.#clock = clock;
  }

  async create(id: string): Promise<Progress> {
    const statement = `INSERT INTO local_batches (id, output_file_id, error_file_id) VALUES ($1, $2, $3) RETURNING ${COLUMNS}`;
    const [progress] = await this.#sql.query<Progress>(statement, [id, newFileId(), newFileId()]);
    return progress as Progress;
  }

  async get(id: string): Promise<Progress | undefined> {
    const [progress] = await this.#sql.query<Progress>(`SELECT ${COLUMNS} FROM local_batches WHERE id = $1`, [id]);
    return progress;
  }

  /** The first reason stays. A batch that is being finalized is not stopped. */
  async stop(id: string, reason: StopReason): Promise<void> {
    await this.#sql.query(
      `UPDATE local_batches SET stop_reason = $2, stopped_at = $3
       WHERE id = $1 AND stop_reason IS NULL AND finalizing_at IS NULL`,
      [id, reason, this.#clock()],
    );
  }

  /** Fixes the counts, if the batch has been stopped or every line has been started. */
  async finalize(id: string, lineCount: number): Promise<Progress | undefined> {
    await this.#sql.query(
      `UPDATE local_batches SET finalizing_at = $2, failed = ${STARTED} - succeeded
       WHERE id = $1 AND finalizing_at IS NULL AND (stop_reason IS NOT NULL OR ${STARTED} = $3)`,
      [id, this.#clock(), lineCount],
    );
    return this.get(id);
  }

  async end(id: string): Promise<void> {
    await this.#sql.query('UPDATE local_batches SET ended_at = $2 WHERE id = $1 AND ended_at IS NULL', [
      id,
      this.#clock(),
    ]);
  }

  /** The result files of the tenant's batches that have a line of one of these users. */
  async filesOfUsers(tenant: string, labels: string[]): Promise<string[]> {
    const rows = await this.#sql.query<{ output: string; error: string }>(
      `SELECT output_file_id AS output, error_file_id AS error FROM local_batches JOIN batches USING (id)
       WHERE tenant = $1 AND EXISTS (SELECT FROM batch_lines WHERE batch_id = batches.id
         AND user_label IN (SELECT json_array_elements_text($2::text::json)))`,
      [tenant, JSON.stringify(labels)],
    );
    return rows.flatMap(({ output, error }) => [output, error]);
  }
}
