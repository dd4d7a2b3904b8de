import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open, readdir, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { OperatorError } from '../../base/errors.ts';

export const PARTIAL = '.partial';

/** For a file or a folder. */
export async function sync(path: string): Promise<void> {
  const handle = await open(path, 'r');
  await handle.sync().finally(() => handle.close());
}

/** Gives a finished file or folder its name, so that a crash leaves all of it there or nothing. */
export async function putInPlace(from: string, to: string): Promise<void> {
  await sync(from);
  await rename(from, to);
  await sync(dirname(to));
}

export async function writeDurably(path: string, text: string): Promise<void> {
  await writeFile(path + PARTIAL, text, { mode: 0o600 });
  await putInPlace(path + PARTIAL, path);
}

export async function sha256Of(path: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const bytes of createReadStream(path)) hash.update(bytes);
  return hash.digest('hex');
}

/** None for a folder that does not exist. */
export function namesIn(folder: string): Promise<string[]> {
  return readdir(folder).catch((error) => (error.code === 'ENOENT' ? [] : Promise.reject(error)));
}

/** Turns a system's error, such as a full disk, into a message. LMDB's have a number for a code. */
export function explainFailure(what: string): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    throw error.code === undefined ? error : new OperatorError(`${what} failed: ${error.message}`);
  };
}
