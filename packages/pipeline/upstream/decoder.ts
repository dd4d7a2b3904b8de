import type { Transform } from 'node:stream';
import { createBrotliDecompress, createGunzip, createInflate, createInflateRaw } from 'node:zlib';
import type { Dispatcher } from 'undici';

/** The low half of a zlib header's first byte. Some servers send deflate without that header. */
const ZLIB_METHOD = 8;

const CODECS = new Map<string, (start: Buffer) => Transform>([
  ['gzip', () => createGunzip()],
  ['x-gzip', () => createGunzip()],
  ['deflate', (start) => ((start[0] ?? 0) % 16 === ZLIB_METHOD ? createInflate() : createInflateRaw())],
  ['br', () => createBrotliDecompress()],
]);

/** Whatever sends a response's bytes, and can be made to wait. */
export type Source = Pick<Dispatcher.DispatchController, 'pause' | 'resume'>;

/**
 * The stream that decodes a body which begins with `start`, or undefined if the encoding is none of these.
 * undici's interceptor for this is experimental, prints a warning, and would wrap every call.
 */
export function decoderFor(encoding: string, start: Buffer, source: Source): Transform | undefined {
  return CODECS.get(encoding.trim().toLowerCase())?.(start).on('drain', () => source.resume());
}
