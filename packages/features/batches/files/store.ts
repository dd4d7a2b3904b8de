/** Keeps the files that no vendor may have as they are: batches' input, which names aliases, and local batches' results. */
import { randomBytes } from 'node:crypto';
import { ByteCollector } from '../../../base/byte-collector.ts';
import { gatewayError } from '../../../base/errors.ts';
import { retentionMs } from '../../../config/schema/policy.ts';
import { type Migration, type Sql, timeOf } from '../../../database/sql.ts';
import type { Services } from '../../../pipeline/call.ts';
import { KEPT_BY_GATEWAY } from '../../../pipeline/objects/objects.ts';
import { Seal } from '../../seal.ts';

/** No vendor's id starts so. */
export const STORED_FILE_PREFIX = 'file-tollgate';

/** OpenAI keeps a batch's files this long. */
export const MAX_FILE_LIFE_MS = 30 * 86_400_000;

/** A row stays this long after its file has gone, since a list may still be continued from its id. */
const KEEP_ROW_MS = 86_400_000;

/** A file that is not whole after this long was being written by a process that died. */
const MAX_WRITE_MS = 3_600_000;

/** Deleted files' rows count against no bound, so a list reads only this many, the live ones first. */
const MAX_LISTED_ROWS = 50_000;

const CHUNK_BYTES = 256 * 1024;
const CHUNKS_DELETED_AT_ONCE = 200;

const TABLES: Migration = {
  name: 'files-1',
  sql: `
    CREATE TABLE stored_files (
      key text PRIMARY KEY,
      id text,
      tenant text NOT NULL,
      user_label text,
      filename text NOT NULL,
      purpose text NOT NULL,
      bytes bigint NOT NULL,
      created_at timestamptz NOT NULL,
      expires_at timestamptz NOT NULL,
      UNIQUE (tenant, id)
    );
    CREATE INDEX stored_files_by_expiry ON stored_files (expires_at);
    CREATE TABLE stored_file_chunks (key text, place integer, sealed bytea NOT NULL, PRIMARY KEY (key, place));
    ALTER TABLE stored_file_chunks ALTER sealed SET STORAGE EXTERNAL`,
};

const COLUMNS = 'key, id, tenant, filename, purpose, bytes, created_at AS "createdAt", expires_at AS "expiresAt"';

export interface StoredFile {
  id: string;
  tenant: string;
  filename: string;
  purpose: string;
  bytes: number;
  createdAt: Date;
  expiresAt: Date;
  /** Names one writing of the file, so that two processes that write the same id never mix their chunks. */
  key: string;
}

export interface NewFile {
  filename: string;
  purpose: string;
  /** From `newFileId`. If a file already has it, that one stays. */
  id?: string;
  lifeMs?: number;
  /** The label of the user whose erasure removes it. */
  user?: string;
  /** If it is known, it counts in `usage` while the file is being written. */
  bytes?: number;
}

export function newFileId(): string {
  return `${STORED_FILE_PREFIX}${randomBytes(12).toString('hex')}`;
}

async function* evenChunks(source: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const waiting = new ByteCollector();
  for await (const piece of source) {
    for (let start = 0; start < piece.length; start += CHUNK_BYTES) {
      waiting.add(piece.subarray(start, start + CHUNK_BYTES));
      if (waiting.length >= CHUNK_BYTES) yield waiting.take();
    }
  }
  if (waiting.length > 0) yield waiting.take();
}

export class StoredFiles {
  readonly #services: Services;
  readonly #sql: Sql;

  constructor(services: Services) {
    this.#services = services;
    this.#sql = services.ledger.withMigrations([TABLES]);
  }

  /** The file has no id until it is whole, so nobody can read a part of it. It is then on record as the tenant's. */
  async save(tenant: string, file: NewFile, source: AsyncIterable<Buffer>): Promise<StoredFile> {
    const { filename, purpose, id = newFileId(), lifeMs = MAX_FILE_LIFE_MS, user = null, bytes = 0 } = file;
    const key = randomBytes(12).toString('hex');
    const now = this.#services.clock();
    await this.#sql.query(
      `INSERT INTO stored_files (key, tenant, user_label, filename, purpose, bytes, created_at, expires_at)
       VALUES ($1, $2, $3, $4, $5, $6, ${timeOf('$7')}, ${timeOf('$8')})`,
      [key, tenant, user, filename.replaceAll('\0', ''), purpose, bytes, now, now + MAX_WRITE_MS],
    );
    try {
      const written = await this.#writeChunks(tenant, key, source);
      await this.#services.objects.record(tenant, KEPT_BY_GATEWAY, [{ kind: 'file', id }]);
      await this.#sql.query(
        `UPDATE stored_files SET id = $3, bytes = $4, expires_at = ${timeOf('$5')}
         WHERE key = $1 AND expires_at > ${timeOf('$6')}
           AND NOT EXISTS (SELECT FROM stored_files WHERE tenant = $2 AND id = $3)`,
        [key, tenant, id, written, now + lifeMs, this.#services.clock()],
      );
    } finally {
      await this.#end('key = $2 AND id IS NULL', [key]).catch(() => {});
    }
    const [saved] = await this.#select(tenant, 'id = $2', [id]);
    if (saved === undefined) throw gatewayError('conflict', 'The file was erased while it was being stored.');
    return saved;
  }

  async find(tenant: string, id: string): Promise<StoredFile | undefined> {
    if (!id.startsWith(STORED_FILE_PREFIX)) return undefined;
    const [file] = await this.#select(tenant, 'id = $2', [id.replaceAll('\0', '')]);
    return file !== undefined && this.#isLive(file) ? file : undefined;
  }

  /** The tenant's files, with those that ended lately. */
  async list(tenant: string): Promise<(StoredFile & { isLive: boolean })[]> {
    if (!(await this.#hasTables())) return [];
    const files = await this.#select(tenant, `id IS NOT NULL ORDER BY expires_at DESC, id LIMIT ${MAX_LISTED_ROWS}`);
    return files.map((file) => ({ ...file, isLive: this.#isLive(file) }));
  }

  /** What the tenant has stored, or is storing. */
  async usage(tenant: string): Promise<{ files: number; bytes: number }> {
    const [usage] = await this.#sql.query<{ files: number; bytes: number }>(
      `SELECT count(*) AS files, coalesce(sum(bytes), 0) AS bytes FROM stored_files
       WHERE tenant = $1 AND expires_at > ${timeOf('$2')}`,
      [tenant, this.#services.clock()],
    );
    return usage ?? { files: 0, bytes: 0 };
  }

  async *read({ id, tenant, key, bytes }: StoredFile): AsyncIterable<Buffer> {
    const seal = new Seal(this.#services.digests, tenant, key);
    for (let place = 0, given = 0; given < bytes; place++) {
      const [row] = await this.#sql.query<{ sealed: Uint8Array }>(
        'SELECT sealed FROM stored_file_chunks WHERE key = $1 AND place = $2',
        [key, place],
      );
      if (row === undefined) throw gatewayError('not_found', `The file "${id}" was deleted while it was being read.`);
      const chunk = seal.open(row.sealed);
      given += chunk.length;
      yield chunk;
    }
  }

  async remove(tenant: string, id: string): Promise<void> {
    await this.#end('tenant = $2 AND id = $3', [tenant, id]);
  }

  /** Gives the number of files that were removed. */
  async eraseUser(tenant: string, labels: string[]): Promise<number> {
    if (!(await this.#hasTables())) return 0;
    const isTheirs = 'tenant = $2 AND user_label IN (SELECT json_array_elements_text($3::json))';
    const values = [tenant, JSON.stringify(labels)];
    const count = await this.#end(isTheirs, values);
    // The row of a file that has expired still has its name and its user.
    await this.#sql.query(`UPDATE stored_files SET filename = $1, user_label = NULL WHERE ${isTheirs}`, [
      '',
      ...values,
    ]);
    return count;
  }

  /** Deletes the content that is past its time. */
  async sweep(): Promise<void> {
    if (!(await this.#hasTables())) return;
    const now = this.#services.clock();
    for (const { tenant, settings } of this.#services.directory.list('tenant')) {
      const ttlMs = settings ? retentionMs(settings) : undefined;
      if (ttlMs !== undefined) await this.#end(`tenant = $2 AND created_at <= ${timeOf('$3')}`, [tenant, now - ttlMs]);
    }
    await this.#deleteChunks(`SELECT key FROM stored_files WHERE expires_at <= ${timeOf('$1')}`, [now]);
    await this.#sql.query(`DELETE FROM stored_files WHERE expires_at <= ${timeOf('$1')}`, [now - KEEP_ROW_MS]);
  }

  async #writeChunks(tenant: string, key: string, source: AsyncIterable<Buffer>): Promise<number> {
    const seal = new Seal(this.#services.digests, tenant, key);
    let bytes = 0;
    let place = 0;
    for await (const chunk of evenChunks(source)) {
      await this.#sql.query('INSERT INTO stored_file_chunks VALUES ($1, $2, $3)', [key, place, seal.close(chunk)]);
      bytes += chunk.length;
      place += 1;
    }
    return bytes;
  }

  /** A tenant's `ttl` may be shortened at any time, so it is applied on reading. */
  async #select(tenant: string, condition: string, values: unknown[] = []): Promise<StoredFile[]> {
    const settings = this.#services.directory.tenant(tenant)?.settings;
    const ttlMs = (settings ? retentionMs(settings) : undefined) ?? Infinity;
    const files = await this.#sql.query<StoredFile>(
      `SELECT ${COLUMNS} FROM stored_files WHERE tenant = $1 AND ${condition}`,
      [tenant, ...values],
    );
    return files.map((file) => ({ ...file, expiresAt: new Date(Math.min(+file.expiresAt, +file.createdAt + ttlMs)) }));
  }

  #isLive({ expiresAt }: StoredFile): boolean {
    return +expiresAt > this.#services.clock();
  }

  /** Ends the live files that match, and counts them. The condition's values start at `$2`. */
  async #end(condition: string, values: unknown[]): Promise<number> {
    const ended = await this.#sql.query<{ key: string }>(
      `UPDATE stored_files SET expires_at = ${timeOf('$1')} - interval '1 minute', filename = '', user_label = NULL
       WHERE expires_at > ${timeOf('$1')} AND ${condition} RETURNING key`,
      [this.#services.clock(), ...values],
    );
    const keys = JSON.stringify(ended.map(({ key }) => key));
    if (ended.length > 0) await this.#deleteChunks('SELECT json_array_elements_text($1::json)', [keys]);
    return ended.length;
  }

  /** It deletes in small statements, since the embedded ledger has one connection. */
  async #deleteChunks(keys: string, values: unknown[]): Promise<void> {
    const statement = `DELETE FROM stored_file_chunks WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM stored_file_chunks WHERE key IN (${keys}) LIMIT ${CHUNKS_DELETED_AT_ONCE})) RETURNING 1`;
    while ((await this.#sql.query(statement, values)).length === CHUNKS_DELETED_AT_ONCE);
  }

  /** No table is made until somebody stores a file. */
  async #hasTables(): Promise<boolean> {
    const [row] = await this.#services.ledger.sql.query<{ exist: boolean }>(
      `SELECT to_regclass('stored_files') IS NOT NULL exist`,
    );
    return row?.exist === true;
  }
}
