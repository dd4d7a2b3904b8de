import { closeSync, openSync, readSync } from 'node:fs';
import { unicodeDecoder } from './encoding.ts';
import { messageOf, OperatorError } from './errors.ts';

export const MAX_FILE_BYTES = 4 * 1024 * 1024;

const CAUSES: Record<string, string> = {
  ENOENT: 'no such file',
  EISDIR: 'is a folder, not a file',
  EACCES: 'permission denied',
};

export function fileFault(path: string, error: unknown): OperatorError {
  return new OperatorError(`${path}: ${CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error)}`);
}

/** Reads one byte past the bound at most, since a pipe has no size to ask for. */
function readBounded(path: string, maxBytes: number): Buffer {
  const descriptor = openSync(path, 'r');
  try {
    const bytes = Buffer.allocUnsafe(maxBytes + 1);
    for (let length = 0; length < bytes.length; ) {
      const read = readSync(descriptor, bytes, length, bytes.length - length, null);
      if (read === 0) return bytes.subarray(0, length);
      length += read;
    }
    throw new Error(`is larger than ${maxBytes} bytes`);
  } finally {
    closeSync(descriptor);
  }
}

/** Reads a small file of UTF-8 or UTF-16. */
export function readTextFile(path: string, maxBytes: number = MAX_FILE_BYTES): string {
  let bytes: Buffer;
  try {
    bytes = readBounded(path, maxBytes);
  } catch (error) {
    throw fileFault(path, error);
  }
  return decodeText(bytes, path);
}

/** An error names the file, and the line of the first invalid byte. */
export function decodeText(bytes: Buffer, path: string): string {
  const decoder = unicodeDecoder(bytes);
  try {
    return decoder.decode(bytes);
  } catch {
    const [readable = ''] = new TextDecoder(decoder.encoding).decode(bytes).split('\ufffd', 1);
    const line = readable.split('\n').length;
    throw new OperatorError(`${path}:${line}: is not valid ${decoder.encoding.toUpperCase()}; save the file as UTF-8`);
  }
}
