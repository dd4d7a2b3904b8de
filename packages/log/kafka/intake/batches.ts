import { messageOf } from '../../../base/errors.ts';
import { AT, CODEC_MASK, MAGIC, wholeBatches } from '../batches.ts';
import type { Fetched } from '../fetch.ts';
import { Decoder } from '../internals.ts';
import { inflate } from './codecs.ts';

const TRANSACTIONAL = 0x10;
const CONTROL = 0x20;
const MAX_HEADERS = 1_000;

export interface KafkaRecord {
  offset: number;
  key: Buffer | null;
  /** Shares the memory of its whole batch: copy what is kept. */
  value: Buffer | null;
  /** Names are in lower case. The last of a repeated one counts. */
  headers: Map<string, string>;
  /** Why its batch could not be decoded. It then has nothing but its offset. */
  damage?: string;
}

export interface Batch {
  firstOffset: number;
  nextOffset: number;
  codec: number;
  /** A transaction's marker, or the records of an aborted one. */
  isVoid: boolean;
  bytes: Buffer;
}

/** Splits a fetch into its batches, and inflates none. */
export function* batchesOf(fetched: Fetched): Generator<Batch> {
  const coming = fetched.aborted.toSorted((one, other) => other.firstOffset - one.firstOffset);
  const aborting = new Set<string | undefined>();
  for (const bytes of wholeBatches(fetched.bytes)) {
    const firstOffset = Number(bytes.readBigInt64BE(0));
    if (bytes[AT.magic] !== MAGIC) {
      yield { firstOffset, nextOffset: firstOffset + 1, codec: 0, isVoid: false, bytes };
      continue;
    }
    const nextOffset = firstOffset + bytes.readInt32BE(AT.lastDelta) + 1;
    const attributes = bytes.readInt16BE(AT.attributes);
    const producerId = String(bytes.readBigInt64BE(AT.producerId));
    while ((coming.at(-1)?.firstOffset ?? Infinity) < nextOffset) aborting.add(coming.pop()?.producerId);
    const isMarker = (attributes & CONTROL) !== 0;
    if (isMarker) aborting.delete(producerId);
    const isVoid = isMarker || ((attributes & TRANSACTIONAL) !== 0 && aborting.has(producerId));
    yield { firstOffset, nextOffset, codec: attributes & CODEC_MASK, isVoid, bytes };
  }
}

function readRecord(records: Decoder, firstOffset: number): KafkaRecord {
  const bytes = records.readVarIntBytes() ?? Buffer.alloc(0);
  const decoder = new Decoder(bytes);
  const [_attributes, _timeDelta, offsetDelta] = [decoder.readInt8(), decoder.readVarLong(), decoder.readVarInt()];
  const [key, value] = [decoder.readVarIntBytes(), decoder.readVarIntBytes()];
  const headers = new Map<string, string>();
  for (let left = Math.min(decoder.readVarInt(), MAX_HEADERS); left > 0; left--) {
    headers.set(String(decoder.readVarIntBytes()).toLowerCase(), decoder.readVarIntBytes()?.toString() ?? '');
  }
  if (decoder.offset > bytes.length) throw new Error('a record is cut off');
  return { offset: firstOffset + offsetDelta, key, value, headers };
}

/** The batch's records from an offset on. Each offset that cannot be decoded gives a record with `damage`. */
export async function* recordsOf(batch: Batch, fromOffset: number): AsyncGenerator<KafkaRecord> {
  const { bytes, firstOffset, nextOffset } = batch;
  if (batch.isVoid) return;
  let next = firstOffset;
  try {
    if (bytes[AT.magic] !== MAGIC) throw new Error('it is in the format from before Kafka 0.11');
    const count = bytes.readInt32BE(AT.count);
    // Compaction can leave a batch with no records.
    if (count === 0) return;
    const records = new Decoder(await inflate(batch.codec, bytes.subarray(AT.records)));
    for (let index = 0; index < count; index++) {
      const record = readRecord(records, firstOffset);
      if (record.offset < next || record.offset >= nextOffset) throw new Error('its offsets are out of order');
      next = record.offset + 1;
      if (record.offset >= fromOffset) yield record;
    }
  } catch (error) {
    for (let offset = Math.max(next, fromOffset); offset < nextOffset; offset++) {
      yield { offset, key: null, value: null, headers: new Map(), damage: messageOf(error) };
    }
  }
}
