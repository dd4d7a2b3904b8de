import { createRequire } from 'node:module';
import type * as Smithy from '@smithy/eventstream-codec';
import { unreadable } from '../../dialects/shared/failures.ts';
import { MAX_BODY_BYTES } from '../../dialects/wire.ts';

/** Two lengths and their checksum. */
const PRELUDE_BYTES = 12;

export interface Frame {
  header(name: string): string | undefined;
  payload: string;
}

const toText = (bytes: Uint8Array): string => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();

let codec: Smithy.EventStreamCodec | undefined;

/** The library takes 40 ms to load, so it waits for the first Bedrock stream. */
function loadCodec(): Smithy.EventStreamCodec {
  const { EventStreamCodec }: typeof Smithy = createRequire(import.meta.url)('@smithy/eventstream-codec');
  return new EventStreamCodec(
    (bytes) => toText(bytes as Uint8Array),
    (text) => Buffer.from(text),
  );
}

function decode(bytes: Buffer): Frame {
  codec ??= loadCodec();
  const { headers, body } = codec.decode(bytes);
  return { header: (name) => headers[name]?.value.toString(), payload: toText(body) };
}

/** Cuts `application/vnd.amazon.eventstream` into frames, and checks their checksums. */
export class FrameReader {
  #pending: Buffer[] = [];
  #pendingBytes = 0;
  #neededBytes = PRELUDE_BYTES;

  *push(chunk: Buffer): Generator<Frame> {
    this.#pending.push(chunk);
    this.#pendingBytes += chunk.length;
    if (this.#pendingBytes < this.#neededBytes) return;
    let rest = this.#pending.length === 1 ? chunk : Buffer.concat(this.#pending);
    for (this.#measure(rest); rest.length >= this.#neededBytes; this.#measure(rest)) {
      yield decode(rest.subarray(0, this.#neededBytes));
      rest = rest.subarray(this.#neededBytes);
    }
    this.#pending = rest.length === 0 ? [] : [rest];
    this.#pendingBytes = rest.length;
  }

  #measure(bytes: Buffer): void {
    this.#neededBytes = bytes.length < PRELUDE_BYTES ? PRELUDE_BYTES : bytes.readUInt32BE(0);
    if (this.#neededBytes > MAX_BODY_BYTES) {
      throw unreadable(`it is no event stream, or one event is larger than ${MAX_BODY_BYTES} bytes`);
    }
  }
}
