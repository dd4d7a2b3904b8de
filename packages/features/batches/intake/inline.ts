/**
 * Reads Anthropic's form of a batch: one JSON object with a list of requests. A streaming parser would give values, and
 * the vendor must get each request's own bytes. So this only finds where the requests end, and each is parsed by itself.
 */
import { ByteCollector } from '../../../base/byte-collector.ts';
import { cleanLabel } from '../../../base/text.ts';
import { MAX_BODY_BYTES } from '../../../dialects/wire.ts';
import { atPlace, type Entry, invalid, type LineRequest, type Source, unwrap } from './source.ts';

export const MAX_INLINE_BYTES = 256 * 1024 * 1024;
const MAX_LINES = 100_000;
const PARAM = 'requests';
const CUSTOM_ID = /^[\w-]{1,64}$/;

/** All that may stand before the list's first request and after its last, in Latin-1. */
const HEAD = /^(?:\xef\xbb\xbf)?[ \t\r\n]*\{[ \t\r\n]*"requests"[ \t\r\n]*:[ \t\r\n]*$/;
const TAIL = /^[ \t\r\n]*\}[ \t\r\n]*$/;
const MAX_FRAME_BYTES = 4_096;

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const OPEN_LIST = 0x5b;
const CLOSE_LIST = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

function misshapen(): Error {
  return invalid('The body must be a JSON object whose only field is the list `requests`.', PARAM);
}

/** Finds the ends of a list's items in bytes that come a piece at a time. */
class ItemEnds {
  #depth = 0;
  #isInString = false;
  #isEscaped = false;

  /** The offset of the next comma or bracket that ends an item, or -1. */
  next(bytes: Buffer, from: number): number {
    for (let at = from; at < bytes.length; at++) {
      const byte = bytes[at];
      if (this.#isEscaped) this.#isEscaped = false;
      else if (byte === QUOTE) this.#isInString = !this.#isInString;
      else if (this.#isInString) this.#isEscaped = byte === BACKSLASH;
      else if (byte === OPEN_LIST || byte === OPEN_OBJECT) this.#depth += 1;
      else if (this.#depth === 0 && (byte === COMMA || byte === CLOSE_LIST)) return at;
      else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) this.#depth -= 1;
    }
    return -1;
  }
}

class RequestSplitter {
  readonly #ends = new ItemEnds();
  readonly #waiting = new ByteCollector();
  #part: 'head' | 'list' | 'tail' = 'head';
  #count = 0;

  *push(chunk: Buffer): Iterable<Entry> {
    let from = this.#part === 'head' ? this.#passHead(chunk) : 0;
    while (this.#part === 'list') {
      const end = this.#ends.next(chunk, from);
      if (end < 0) break;
      this.#waiting.add(chunk.subarray(from, end));
      from = end + 1;
      if (chunk[end] === CLOSE_LIST) this.#part = 'tail';
      const bytes = this.#waiting.take();
      const isEmptyList = this.#part === 'tail' && this.#count === 0 && bytes.toString('latin1').trim() === '';
      if (!isEmptyList) yield { place: this.#place(this.#count++), bytes };
    }
    this.#waiting.add(chunk.subarray(from));
    if (this.#part !== 'list' && this.#waiting.length > MAX_FRAME_BYTES) throw misshapen();
    if (this.#waiting.length > MAX_BODY_BYTES) yield { place: this.#place(this.#count), bytes: undefined };
  }

  end(): void {
    if (this.#part === 'list')
      throw atPlace(this.#place(this.#count), invalid('It is not valid JSON, or is cut short.'));
    if (this.#part === 'head' || !TAIL.test(this.#waiting.take().toString('latin1'))) throw misshapen();
  }

  #passHead(chunk: Buffer): number {
    const opening = chunk.indexOf(OPEN_LIST);
    if (opening < 0) return 0;
    this.#waiting.add(chunk.subarray(0, opening));
    if (!HEAD.test(this.#waiting.take().toString('latin1'))) throw misshapen();
    this.#part = 'list';
    return opening + 1;
  }

  #place(index: number): string {
    return `${PARAM}[${index}]`;
  }
}

async function* entriesOf(chunks: AsyncIterable<Buffer>): AsyncIterable<Entry> {
  const splitter = new RequestSplitter();
  for await (const chunk of chunks) yield* splitter.push(chunk);
  splitter.end();
}

function readRequest(bytes: Buffer): LineRequest {
  const { fields, body } = unwrap(bytes, 'params');
  const { custom_id: customId, params: _params, ...others } = fields;
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw invalid(`"${cleanLabel(unknown)}" is not a known field.`, cleanLabel(unknown));
  if (typeof customId === 'string' && CUSTOM_ID.test(customId)) return { customId, body };
  throw invalid('`custom_id` must be 1 to 64 letters, digits, "_" and "-".', 'custom_id');
}

export function inlineSource(open: () => AsyncIterable<Buffer>): Source {
  return { maxLines: MAX_LINES, param: PARAM, entries: () => entriesOf(open()), read: readRequest };
}
