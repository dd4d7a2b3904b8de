import type { Migration } from '../../../database/sql.ts';

export const POLICY_TABLES: Migration = {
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

/** SQL that is true of a row whose call began before its user was erased, as one that was in flight at the time. */
export function isErased(row: string): string {
  return `EXISTS (SELECT FROM policy_erasures erasure
    WHERE erasure.user_digest = ${row}.user_digest AND erasure.erased_at >= ${row}.started_at)`;
}
