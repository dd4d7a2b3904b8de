import { closeSync, openSync, readSync } from 'node:fs';
import { messageOf, OperatorError } from './errors.ts';

export const MAX_FILE_BYTES = 4 * 1024 * 1024;

export const CAUSES: Record<string, string> = {
  ENOENT: 'no such file',
  EISDIR: 'is a folder, not a file',
  EACCES: 'permission denied',
};

/** Reads one byte past the bound at most, since a pipe has no size to ask for. */
function readBounded(path: string): Buffer {
  const descriptor = openSync(path, 'r');
  try {
    const bytes = Buffer.allocUnsafe(MAX_FILE_BYTES + 1);
    for (let length = 0; length < bytes.length; ) {
      const read = readSync(descriptor, bytes, length, bytes.length - length, null);
      if (read === 0) return bytes.subarray(0, length);
      length += read;
    }
    throw new Error(`is larger than ${MAX_FILE_BYTES} bytes`);
  } finally {
    closeSync(descriptor);
  }
}

/** Windows tools save UTF-16, with or without a byte-order mark. */
export function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || first === 0 ? 'utf-16be' : 'utf-8';
}

export function readTextFile(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readBounded(path);
  } catch (error) {
    throw new OperatorError(`${path}: ${CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error)}`);
  }
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const [readable = ''] = new TextDecoder(encoding).decode(bytes).split('\ufffd', 1);
    const line = readable.split('\n').length;
    throw new OperatorError(`${path}:${line}: is not valid ${encoding.toUpperCase()}; save the file as UTF-8`);
  }
}
