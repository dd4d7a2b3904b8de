import type { Migration } from '../../database/sql.ts';
import type { Ledger } from '../../ledger/index.ts';

/**
 * Times are milliseconds by the gateway's clock. A row with no `body` only marks a call in flight. The mark lives in
 * the entry's own row so that a purge removes it too, and an answer that was asked for before a purge is not stored.
 */
export const ENTRY_TABLES: Migration = {
  name: 'cache-entries',
  sql: `CREATE TABLE cache_entries (
      id text PRIMARY KEY,
      tenant text NOT NULL,
      user_id text,
      model text NOT NULL,
      dialect text NOT NULL,
      claim text,
      claimed_until bigint NOT NULL DEFAULT 0,
      stored_at bigint NOT NULL DEFAULT 0,
      expires_at bigint NOT NULL DEFAULT 0,
      size_bytes integer NOT NULL DEFAULT 0,
      facts jsonb,
      body bytea
    );
    CREATE INDEX cache_entries_by_user ON cache_entries (tenant, user_id);
    CREATE INDEX cache_entries_by_age ON cache_entries (model, stored_at);
    CREATE INDEX cache_entries_by_expiry ON cache_entries (expires_at)`,
};

/** Questions are bytes, since text cannot hold a NUL. All content goes with its entry; a verdict holds none. */
export const SEMANTIC_TABLES: Migration = {
  name: 'cache-semantic',
  sql: `CREATE EXTENSION IF NOT EXISTS vector;
    CREATE TABLE cache_embedders (id text PRIMARY KEY, space text NOT NULL, probe jsonb NOT NULL);
    CREATE TABLE cache_vectors (
      entry text PRIMARY KEY REFERENCES cache_entries ON DELETE CASCADE,
      scope text NOT NULL,
      space text NOT NULL,
      indexed_dimensions integer NOT NULL,
      question bytea NOT NULL,
      embedding vector NOT NULL
    );
    ALTER TABLE cache_vectors ALTER embedding SET STORAGE MAIN;
    CREATE INDEX cache_vectors_by_scope ON cache_vectors (scope, indexed_dimensions);
    CREATE TABLE cache_matches (
      id text PRIMARY KEY,
      entry text NOT NULL REFERENCES cache_vectors ON DELETE CASCADE,
      at bigint NOT NULL,
      similarity float8 NOT NULL,
      served boolean NOT NULL,
      question bytea NOT NULL
    );
    CREATE INDEX cache_matches_by_entry ON cache_matches (entry);
    CREATE TABLE cache_verdicts (id text PRIMARY KEY, tenant text NOT NULL, model text NOT NULL, wrong boolean NOT NULL)`,
};

/** Asks without creating anything, for work that must also find what an earlier configuration stored. */
export async function hasTable({ sql }: Ledger, name: 'cache_entries' | 'cache_matches'): Promise<boolean> {
  const [row] = await sql.query<{ found: boolean }>('SELECT to_regclass($1) IS NOT NULL AS found', [name]);
  return row?.found === true;
}

/** PGlite's thread hands bytes over as a plain array. */
export function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}
