/** What the two vendors' forms of a batch have in common. */
import { isUtf8 } from 'node:buffer';
import { CallError, gatewayError } from '../../../base/errors.ts';
import { JsonBoundError, REQUEST_LIMITS } from '../../../base/json/limits.ts';
import { type Span, scanJson, skipSpace } from '../../../base/json/scan.ts';
import type { JsonFields } from '../../../base/validation.ts';

/** One request of a batch, not yet read. */
export interface Entry {
  /** What an error calls it, such as `Line 3` or `requests[2]`. */
  place: string;
  /** Undefined if it is too long. */
  bytes: Buffer | undefined;
}

export interface LineRequest {
  customId: string;
  body: Buffer;
}

export interface Source {
  maxLines: number;
  /** The field of the create call that an error of the whole batch names. */
  param: string;
  /** Gives them all, as often as it is called. Throws `CallError`. */
  entries(): AsyncIterable<Entry>;
  /** Throws `CallError`. */
  read(bytes: Buffer): LineRequest;
}

export function invalid(message: string, param?: string): CallError {
  return gatewayError('invalid_request', message, { param });
}

/** Says which line an error belongs to. A fault of the gateway's belongs to none. */
export function atPlace(place: string, error: unknown): unknown {
  if (!(error instanceof CallError) || error.code === 'ledger_unavailable') return error;
  // An overflow would be written in the vendor's words, which have no room for the place.
  const details = { ...error.details, overflow: undefined };
  return new CallError(error.status, error.code, `${place}: ${error.message}`, details);
}

/** Gives the last value of that name, as `JSON.parse` would. */
function spanOf(text: string, start: number, name: string): Span | undefined {
  const { children } = scanJson(text, start, REQUEST_LIMITS);
  const isNamed = (key: Span, index: number): boolean =>
    index % 2 === 0 && JSON.parse(text.slice(key.start, key.end)) === name;
  const index = children.findLastIndex(isNamed);
  return index < 0 ? undefined : children[index + 1];
}

/**
 * Reads the object around a request. The request itself keeps its bytes, and is left for the pipeline to parse.
 * Throws `CallError`, with `advice` if it is not JSON.
 */
export function unwrap(bytes: Buffer, name: string, advice = ''): { fields: JsonFields; body: Buffer } {
  if (!isUtf8(bytes)) throw invalid('It is not valid UTF-8. Save the batch as UTF-8.');
  const text = bytes.toString('latin1');
  const start = skipSpace(text, 0);
  if (text[start] !== '{') throw invalid(`It is not a JSON object.${advice}`);
  let span: Span | undefined;
  let fields: JsonFields;
  try {
    span = spanOf(text, start, name);
    fields = JSON.parse(span ? `${bytes.toString('utf8', 0, span.start)}0${bytes.toString('utf8', span.end)}` : text);
  } catch (error) {
    // The parser's own message quotes the prompt.
    throw invalid(error instanceof JsonBoundError ? `It ${error.message}.` : `It is not valid JSON.${advice}`);
  }
  if (span === undefined || text[span.start] !== '{') throw invalid(`\`${name}\` must be a JSON object.`, name);
  return { fields, body: bytes.subarray(span.start, span.end) };
}
