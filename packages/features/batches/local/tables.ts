import type { Migration } from '../../../database/sql.ts';

/**
 * Times are milliseconds by the gateway's clock. A line gets its row just before it runs, and `is_success` with its result.
 * So a row without that is a line that is running, or whose process died.
 */
export const LOCAL_TABLES: Migration = {
  name: 'batches-local-1',
  sql: `
    CREATE TABLE local_batches (
      id text PRIMARY KEY REFERENCES batches ON DELETE CASCADE,
      output_file_id text NOT NULL,
      error_file_id text NOT NULL,
      stop_reason text,
      stopped_at bigint,
      finalizing_at bigint,
      ended_at bigint,
      succeeded integer NOT NULL DEFAULT 0,
      failed integer NOT NULL DEFAULT 0,
      input_tokens bigint NOT NULL DEFAULT 0,
      cached_tokens bigint NOT NULL DEFAULT 0,
      output_tokens bigint NOT NULL DEFAULT 0,
      reasoning_tokens bigint NOT NULL DEFAULT 0
    );
    CREATE TABLE local_results (
      batch_id text COLLATE "C" NOT NULL REFERENCES batches ON DELETE CASCADE,
      line integer NOT NULL,
      is_success boolean,
      sealed bytea,
      PRIMARY KEY (batch_id, line)
    );
    ALTER TABLE local_results ALTER sealed SET STORAGE EXTERNAL`,
};
