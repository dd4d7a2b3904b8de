import { PGlite, types } from '@electric-sql/pglite';
import { vector } from '@electric-sql/pglite-pgvector';
import { serveRequests } from '../base/threads.ts';
import { NUMBER_TYPES } from './driver.ts';
import { crashGuard, LOG_FORMAT, noteLogLine } from './embedded-crash.ts';

export type EmbeddedRequest =
  | { type: 'open'; path: string }
  | { type: 'query'; text: string; values?: unknown[] }
  | { type: 'script'; text: string }
  | { type: 'close' };

/** The journal only has to outlive the process, since a ledger that saw a power cut is rebuilt. */
const SETTINGS = [
  'shared_buffers=32MB',
  'work_mem=16MB',
  'wal_level=minimal',
  'max_wal_senders=0',
  'full_page_writes=off',
  'wal_init_zero=off',
  'min_wal_size=32MB',
  'max_wal_size=128MB',
  'timezone=UTC',
  LOG_FORMAT,
];

/**
 * PGlite's own conversions go a byte at a time. Its types ask for text, but it sends bytes in PostgreSQL's binary format,
 * which is eight times faster than even natively made hexadecimal.
 */
const writeBytes = (bytes: Uint8Array): string => bytes as unknown as string;
const readBytes = (text: string): Buffer => Buffer.from(text.slice(2), 'hex');

/** EDQUOT, EFBIG and ENOSPC, as WebAssembly's C library numbers them. */
const NO_ROOM_ERRNOS = [19, 22, 51];

let database: PGlite;

async function handle(request: EmbeddedRequest): Promise<unknown[]> {
  if (request.type === 'query') return (await database.query(request.text, request.values)).rows;
  if (request.type === 'script') await database.exec(request.text);
  else if (request.type === 'close') await database.close();
  else {
    database = await PGlite.create({
      dataDir: request.path,
      extensions: { vector, crashGuard },
      onStderr: noteLogLine,
      parsers: { ...Object.fromEntries(NUMBER_TYPES.map((type) => [type, Number])), [types.BYTEA]: readBytes },
      serializers: { [types.BYTEA]: writeBytes },
      startParams: [...PGlite.defaultStartParams, ...SETTINGS.flatMap((setting) => ['-c', setting])],
    });
  }
  return [];
}

/** PGlite's file system throws plain objects, which have no message. */
function explainFileError(error: { name?: string; errno: number }): never {
  if (error.name !== 'ErrnoError') throw error;
  throw new Error(
    NO_ROOM_ERRNOS.includes(error.errno) ? 'its disk is full' : `a file failed with errno ${error.errno}`,
  );
}

serveRequests((request: EmbeddedRequest) => handle(request).catch(explainFileError));
