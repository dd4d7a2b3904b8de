import type { Migration } from '../../../database/sql.ts';

const CONTENT_TABLES: Migration = {
  name: 'policy-1',
  sql: `
      CREATE TABLE policy_content (
        request_id text PRIMARY KEY,
        tenant text NOT NULL,
        user_digest text,
        started_at timestamptz NOT NULL,
        expires_at timestamptz NOT NULL,
        content text NOT NULL
      );
      CREATE INDEX policy_content_by_expiry ON policy_content (expires_at);
      CREATE INDEX policy_content_by_age ON policy_content (tenant, started_at);
      CREATE INDEX policy_content_by_user ON policy_content (user_digest);
      CREATE TABLE policy_users (
        user_digest text PRIMARY KEY,
        tenant text NOT NULL,
        user_id text NOT NULL,
        started_at timestamptz NOT NULL
      );
      CREATE TABLE policy_erasures (user_digest text PRIMARY KEY, erased_at timestamptz NOT NULL)`,
};

const RESPONSE_TABLE: Migration = {
  name: 'policy-2',
  sql: `
      CREATE TABLE policy_responses (
        tenant text NOT NULL,
        response_id text NOT NULL,
        previous_id text,
        item_ids text[] NOT NULL,
        user_digest text,
        started_at timestamptz NOT NULL,
        expires_at timestamptz NOT NULL,
        input text,
        output text NOT NULL,
        is_masked boolean NOT NULL,
        PRIMARY KEY (tenant, response_id)
      );
      CREATE INDEX policy_responses_by_item ON policy_responses USING gin (item_ids);
      CREATE INDEX policy_responses_by_expiry ON policy_responses (expires_at);
      CREATE INDEX policy_responses_by_age ON policy_responses (tenant, started_at);
      CREATE INDEX policy_responses_by_user ON policy_responses (user_digest)`,
};

const SWAPPED_TABLE: Migration = {
  name: 'policy-3',
  sql: `
      CREATE TABLE policy_swapped (
        tenant text NOT NULL,
        response_id text NOT NULL,
        user_digest text,
        started_at timestamptz NOT NULL,
        expires_at timestamptz NOT NULL,
        sealed text NOT NULL,
        PRIMARY KEY (tenant, response_id)
      );
      CREATE INDEX policy_swapped_by_expiry ON policy_swapped (expires_at);
      CREATE INDEX policy_swapped_by_user ON policy_swapped (user_digest)`,
};

export const POLICY_TABLES: Migration[] = [CONTENT_TABLES, RESPONSE_TABLE, SWAPPED_TABLE];

/** The tables that hold prompts and answers. Each has a row's tenant, user, start and expiry. */
export const TABLES_WITH_CONTENT = ['policy_content', 'policy_responses', 'policy_swapped'];

/** SQL that is true of a row whose call began before its user was erased, as one that was in flight at the time. */
export function isErased(row: string): string {
  return `EXISTS (SELECT FROM policy_erasures erasure
    WHERE erasure.user_digest = ${row}.user_digest AND erasure.erased_at >= ${row}.started_at)`;
}
