import type { Migration } from '../../database/sql.ts';

/** `plan`, `swapped` and `body` are sealed. `view` is JSON kept as text, since `jsonb` refuses some of a caller's strings. */
export const BATCH_TABLES: Migration[] = [
  {
    name: 'batches-1',
    sql: `
      CREATE TABLE batches (
        id text PRIMARY KEY,
        position bigint GENERATED ALWAYS AS IDENTITY,
        tenant text NOT NULL,
        api text NOT NULL,
        fingerprint text,
        job_id text,
        public_id text,
        created_at timestamptz NOT NULL,
        expires_at timestamptz NOT NULL,
        has_content boolean NOT NULL DEFAULT true,
        plan text,
        view text
      );
      CREATE INDEX batches_by_tenant ON batches (tenant, api, position);
      CREATE INDEX batches_by_public_id ON batches (public_id);
      CREATE INDEX batches_by_expiry ON batches (expires_at);
      CREATE TABLE batch_lines (
        batch_id text COLLATE "C" NOT NULL,
        line integer NOT NULL,
        custom_id text COLLATE "C" NOT NULL,
        hold integer NOT NULL,
        index_in_hold integer NOT NULL,
        user_label text,
        input_tokens integer NOT NULL,
        output_limit integer NOT NULL,
        is_limit_chosen boolean NOT NULL,
        output_tokens integer NOT NULL,
        fee_micros bigint,
        swapped text,
        body bytea NOT NULL,
        PRIMARY KEY (batch_id, line),
        UNIQUE (batch_id, custom_id)
      );
      ALTER TABLE batch_lines ALTER body SET STORAGE EXTERNAL`,
  },
];
