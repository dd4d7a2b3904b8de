/** Takes a body that may be too large for memory off its connection and onto disk, within bounds of size and time. */
import type { IncomingMessage } from 'node:http';
import { PassThrough, Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createGunzip, createInflate } from 'node:zlib';
import { CallError, gatewayError, messageOf } from '../../packages/base/errors.ts';
import { CancelledError } from '../../packages/pipeline/cancellation.ts';
import { megabytes } from './form/parser.ts';
import type { Spool, StoredBytes } from './form/spool.ts';
import { encodingOf, readBody } from './request-body.ts';
import type { Slot } from './slot.ts';
import { Pace, tooSlow } from './upload.ts';

const DECODERS = new Map<string, () => Transform>([
  ['identity', () => new PassThrough()],
  ['gzip', createGunzip],
  ['deflate', createInflate],
  ['br', createBrotliDecompress],
]);

function tooLarge(maxBytes: number): CallError {
  return gatewayError('request_too_large', `The request is larger than ${megabytes(maxBytes)}.`);
}

async function* bounded(decoded: Readable, encoding: string, maxBytes: number): AsyncIterable<Buffer> {
  let size = 0;
  try {
    for await (const chunk of decoded) {
      size += chunk.length;
      if (size > maxBytes) throw tooLarge(maxBytes);
      yield chunk;
    }
  } catch (error) {
    if (error instanceof CallError || error instanceof CancelledError) throw error;
    throw gatewayError('invalid_request', `The body is not valid ${encoding}: ${messageOf(error)}.`);
  }
}

/** The body, decompressed, in `spool`. An encoding that cannot be streamed has the bound of a body in memory. */
export async function storeBody(
  request: IncomingMessage,
  slot: Slot,
  spool: Spool,
  maxBytes: number,
): Promise<StoredBytes> {
  if (Number(request.headers['content-length']) > maxBytes) throw tooLarge(maxBytes);
  if (request.destroyed) throw new CancelledError();
  const encoding = encodingOf(request);
  const decoder = DECODERS.get(encoding)?.();
  if (decoder === undefined) return spool.store(Readable.from([await readBody(request, slot)]));
  const { uploadWait } = slot.bounds;
  const pace = new Pace(uploadWait, () => decoder.destroy(tooSlow(uploadWait)));
  let receivedBytes = 0;
  const count = (chunk: Buffer): void => {
    pace.see(chunk.length);
    receivedBytes += chunk.length;
    if (receivedBytes > maxBytes) decoder.destroy(tooLarge(maxBytes));
  };
  // The decoder may fail before anything reads it, and its reader then gets the error.
  decoder.on('error', () => {});
  request.on('data', count).on('end', () => pace.stop());
  request.on('error', () => decoder.destroy(new CancelledError())).pipe(decoder);
  try {
    return await spool.store(bounded(decoder, encoding, maxBytes));
  } finally {
    pace.stop();
    request.off('data', count).unpipe(decoder);
    decoder.destroy();
  }
}
