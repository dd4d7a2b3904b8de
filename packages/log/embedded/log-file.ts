import { spawnSync } from 'node:child_process';
import { closeSync, existsSync, openSync, readSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { OperatorError } from '../../base/errors.ts';

export const LOG_FILE = 'log.mdb';

/** Where the fields are in LMDB's two header pages, on a 64-bit little-endian machine. */
const HEADER = { magic: 24, pageBytes: 48, lastPage: 144, length: 152 };
const MAGIC = 0xbeefc0de;
const SMALLEST_PAGE_BYTES = 4096;

const TRIAL_LIMIT_MS = 30 * 60_000;

export function logFileOf(dataDir: string): string {
  return join(dataDir, LOG_FILE);
}

export function damagedLog(dataDir: string, cause: string): OperatorError {
  return new OperatorError(
    `The log in ${dataDir} is damaged: ${cause}. Keep the folder, and restore a backup with \`tollgate restore\``,
  );
}

/** Throws if the folder has no log, so that a command does not make a new one in a mistyped folder. */
export function requireLogFile(dataDir: string): void {
  if (existsSync(logFileOf(dataDir))) return;
  throw new OperatorError(`There is no embedded log in ${dataDir}. Name the gateway's data folder with --data-dir`);
}

/** The size that the headers give the file, or undefined if they cannot be read. */
function declaredBytes(path: string): number | undefined {
  const descriptor = openSync(path, 'r');
  const headerAt = (position: number): Buffer => {
    const header = Buffer.alloc(HEADER.length);
    readSync(descriptor, header, 0, header.length, position);
    return header;
  };
  try {
    const pageBytes = headerAt(0).readUInt32LE(HEADER.pageBytes);
    const headers = [headerAt(0), headerAt(pageBytes)];
    if (headers.some((header) => header.readUInt32LE(HEADER.magic) !== MAGIC)) return undefined;
    return pageBytes * (1 + Math.max(...headers.map((header) => Number(header.readBigUInt64LE(HEADER.lastPage)))));
  } finally {
    closeSync(descriptor);
  }
}

function survivesTrial(path: string): boolean {
  const trial = createRequire(import.meta.url).resolve('#dist/packages/log/embedded/trial-read.js');
  const { status, error } = spawnSync(process.execPath, [trial, path], { stdio: 'ignore', timeout: TRIAL_LIMIT_MS });
  if (error !== undefined) throw error;
  return status === 0;
}

/**
 * LMDB maps its file, so a page past the end kills the process that reads it. A sound file may also be shorter than
 * its headers say, when its last pages are free. So a child process reads a short file first.
 */
export function requireIntact(dataDir: string): void {
  const path = logFileOf(dataDir);
  if (!existsSync(path)) return;
  const neededBytes = declaredBytes(path) ?? Infinity;
  const { size } = statSync(path);
  if (size >= neededBytes) return;
  // LMDB would take it for a new log, with every budget at zero.
  if (size === 0) throw damagedLog(dataDir, `${LOG_FILE} is empty (delete it if this gateway has never run)`);
  // The rest of a page that is partly there would read as zeros.
  if (size % SMALLEST_PAGE_BYTES === 0 && survivesTrial(path)) return;
  const cause = neededBytes === Infinity ? 'has no valid header' : `was cut short, at ${size} of ${neededBytes} bytes`;
  throw damagedLog(dataDir, `${LOG_FILE} ${cause}`);
}
