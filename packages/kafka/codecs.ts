import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { decompressZstd } from '../base/zstd.ts';

const require = createRequire(import.meta.url);

interface Snappy {
  uncompress(bytes: Buffer, maxBytes: number): Buffer;
}

interface Lz4 {
  decompressBound(bytes: Buffer): number;
  decompressFrame(bytes: Buffer, into: Buffer): number;
}

export const MAX_INFLATED_BYTES = 64 * 1024 * 1024;

/** Java's clients frame snappy's blocks, and librdkafka sends one bare block. */
const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;

/** Undefined if the result would be larger than `MAX_INFLATED_BYTES`. */
type Inflate = (bytes: Buffer) => Buffer | undefined | Promise<Buffer | undefined>;

function inflateGzip(bytes: Buffer): Promise<Buffer | undefined> {
  return promisify(gunzip)(bytes, { maxOutputLength: MAX_INFLATED_BYTES }).catch((error) =>
    error.code === 'ERR_BUFFER_TOO_LARGE' ? undefined : Promise.reject(error),
  );
}

function* snappyBlocks(bytes: Buffer): Generator<Buffer> {
  if (!bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return yield bytes;
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length; ) {
    const end = at + 4 + bytes.readUInt32BE(at);
    yield bytes.subarray(at + 4, end);
    at = end;
  }
}

function inflateSnappy(bytes: Buffer): Buffer | undefined {
  const snappy: Snappy = require('snappyjs');
  const pieces: Buffer[] = [];
  let roomBytes = MAX_INFLATED_BYTES;
  try {
    for (const block of snappyBlocks(bytes)) {
      const piece = snappy.uncompress(block, roomBytes);
      roomBytes -= piece.length;
      pieces.push(piece);
    }
  } catch (error) {
    if ((error as Error).message.includes('is too big')) return undefined;
    throw error;
  }
  return Buffer.concat(pieces);
}

function inflateLz4(bytes: Buffer): Buffer | undefined {
  const lz4: Lz4 = require('lz4js');
  // The library counts what it could not write past the buffer's end.
  const plain = Buffer.alloc(Math.min(lz4.decompressBound(bytes), MAX_INFLATED_BYTES));
  const sizeBytes = lz4.decompressFrame(bytes, plain);
  return sizeBytes > plain.length ? undefined : plain.subarray(0, sizeBytes);
}

/** The index is the codec's number in a batch's attributes. Each library is loaded on first use. */
const CODECS: Inflate[] = [
  (bytes) => bytes,
  inflateGzip,
  inflateSnappy,
  inflateLz4,
  (bytes) => decompressZstd(bytes, MAX_INFLATED_BYTES),
];

export async function inflate(codec: number, bytes: Buffer): Promise<Buffer> {
  const inflateWith = CODECS[codec];
  if (inflateWith === undefined) throw new Error(`its compression, number ${codec}, is unknown`);
  const plain = await inflateWith(bytes);
  if (plain === undefined) throw new Error(`it inflates to more than ${MAX_INFLATED_BYTES} bytes`);
  return plain;
}
