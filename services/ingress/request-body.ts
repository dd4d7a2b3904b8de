import type { IncomingMessage } from 'node:http';
import { promisify } from 'node:util';
import { brotliDecompress, gunzip, inflate } from 'node:zlib';
import { type CallError, gatewayError, messageOf } from '../../packages/base/errors.ts';
import { cleanLabel } from '../../packages/base/text.ts';
import { decompressZstd } from '../../packages/base/zstd.ts';
import { MAX_BODY_BYTES } from '../../packages/dialects/wire.ts';
import { CancelledError } from '../../packages/pipeline/cancellation.ts';
import type { Slot } from './load.ts';

/** Gives undefined for a result that is too large. */
type Decoder = (bytes: Buffer) => Promise<Buffer | undefined>;

function zlibDecoder(decode: (bytes: Buffer, options: object) => Promise<Buffer>): Decoder {
  return (bytes) =>
    decode(bytes, { maxOutputLength: MAX_BODY_BYTES }).catch((error) => {
      if (error.code === 'ERR_BUFFER_TOO_LARGE') return undefined;
      throw error;
    });
}

const DECODERS = new Map<string, Decoder>([
  ['gzip', zlibDecoder(promisify(gunzip))],
  ['deflate', zlibDecoder(promisify(inflate))],
  ['br', zlibDecoder(promisify(brotliDecompress))],
  ['zstd', (bytes) => decompressZstd(bytes, MAX_BODY_BYTES)],
]);

function tooLarge(): CallError {
  return gatewayError('request_too_large', `The request is larger than ${MAX_BODY_BYTES / 1024 / 1024} MB.`);
}

function collect(request: IncomingMessage, slot: Slot): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    if (request.destroyed) throw new CancelledError();
    if (request.complete) {
      const whole: Buffer = request.read() ?? Buffer.alloc(0);
      const refusal = slot.grow(whole.length);
      return refusal === undefined ? resolve(whole) : reject(refusal);
    }
    let chunks: Buffer[] = [];
    let size = 0;
    const take = (chunk: Buffer): void => {
      size += chunk.length;
      const refusal = size > MAX_BODY_BYTES ? tooLarge() : slot.grow(chunk.length);
      if (refusal === undefined) return void chunks.push(chunk);
      // The rest is read and dropped, or the caller would not get to see the answer.
      request.off('data', take).resume();
      chunks = [];
      reject(refusal);
    };
    request.on('data', take);
    request.on('error', () => reject(new CancelledError()));
    request.on('end', () => {
      resolve((chunks.length === 1 && chunks[0]) || Buffer.concat(chunks));
      chunks = [];
    });
  });
}

async function decoded(request: IncomingMessage, slot: Slot, encoding: string): Promise<Buffer> {
  const decode = DECODERS.get(encoding);
  if (decode === undefined) {
    const message = `Content-Encoding "${cleanLabel(encoding)}" is not supported. Use ${[...DECODERS.keys()].join(', ')} or none.`;
    throw gatewayError('unsupported_encoding', message);
  }
  const packed = await collect(request, slot);
  const body = await slot
    .inTurn(() => decode(packed))
    .catch((error) => {
      throw gatewayError('invalid_request', `The body is not valid ${encoding}: ${messageOf(error)}.`);
    });
  const refusal = body === undefined ? tooLarge() : slot.grow(body.length);
  if (refusal !== undefined) throw refusal;
  return body as Buffer;
}

/** The whole body, decompressed, and counted against the slot. */
export function readBody(request: IncomingMessage, slot: Slot): Promise<Buffer> {
  if (Number(request.headers['content-length']) > MAX_BODY_BYTES) return Promise.reject(tooLarge());
  const encoding = request.headers['content-encoding']?.trim().toLowerCase() || 'identity';
  return encoding === 'identity' ? collect(request, slot) : decoded(request, slot, encoding);
}
