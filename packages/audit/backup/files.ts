import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open, readdir, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { OperatorError } from '../../base/errors.ts';

export const PARTIAL_SUFFIX = '.partial';

/** Flushes a file or a folder to the disk. */
export async function syncPath(path: string): Promise<void> {
  const handle = await open(path, 'r');
  await handle.sync().finally(() => handle.close());
}

/** Gives a finished file or folder its name, so that a crash leaves all of it there or nothing. */
export async function renameDurably(from: string, to: string): Promise<void> {
  await syncPath(from);
  await rename(from, to);
  await syncPath(dirname(to));
}

export async function writeDurably(path: string, text: string): Promise<void> {
  await writeFile(path + PARTIAL_SUFFIX, text, { mode: 0o600 });
  await renameDurably(path + PARTIAL_SUFFIX, path);
}

export async function sha256Of(path: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const bytes of createReadStream(path)) hash.update(bytes);
  return hash.digest('hex');
}

/** A folder that does not exist counts as empty. */
export function namesIn(folder: string): Promise<string[]> {
  return readdir(folder).catch((error) => (error.code === 'ENOENT' ? [] : Promise.reject(error)));
}

/** Turns a system error, such as a full disk, into a message. Any `code` marks one, since LMDB's codes are numbers. */
export function explainFailure(what: string): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    throw error.code === undefined ? error : new OperatorError(`${what} failed: ${error.message}`);
  };
}
