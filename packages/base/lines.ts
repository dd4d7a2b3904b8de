import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { TextDecoder } from 'node:util';
import { unicodeDecoder } from './encoding.ts';
import { fileFault } from './text-file.ts';

/** A blank line may hold byte-order marks (joined files have them in the middle), no-break spaces and Ctrl-Z. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: Ctrl-Z ends files that `copy` has joined
const BLANK = /^(?:[ \t\f\x1a]|\xef\xbb\xbf|\xc2\xa0)*$/;
const MAX_BLANK_BYTES = 4_096;

export interface Line {
  number: number;
  /** The line in UTF-8, which the reader must still validate. It is undefined if the line is too long. */
  bytes: Buffer | undefined;
}

/** The bytes are not the UTF-16 that they began as. The message continues a sentence about the file. */
export class EncodingError extends Error {}

/** Yields the UTF-8 bytes as Latin-1 strings, so that an invalid byte spoils only its own line. */
async function* latin1Of(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let decoder: TextDecoder | undefined;
  for await (const chunk of chunks) {
    decoder ??= unicodeDecoder(chunk);
    const bytes: Buffer = decoder.encoding === 'utf-8' ? chunk : Buffer.from(decoder.decode(chunk, { stream: true }));
    yield bytes.toString('latin1');
  }
  decoder?.decode();
}

/** Yields the lines of UTF-8 or UTF-16 that are not blank, however they end. It holds one at a time. */
export async function* linesIn(chunks: AsyncIterable<Buffer>, maxBytes: number): AsyncGenerator<Line> {
  let number = 1;
  let text = '';
  let isAfterReturn = false;
  function* finish(): Generator<Line> {
    const isBlank = text.length <= MAX_BLANK_BYTES && BLANK.test(text);
    if (!isBlank) yield { number, bytes: text.length > maxBytes ? undefined : Buffer.from(text, 'latin1') };
    number += 1;
    text = '';
  }
  try {
    for await (const chunk of latin1Of(chunks)) {
      const pieces = chunk.slice(isAfterReturn && chunk.startsWith('\n') ? 1 : 0).split(/\r\n?|\n/);
      isAfterReturn = chunk.endsWith('\r');
      for (const [index, piece] of pieces.entries()) {
        if (index > 0) yield* finish();
        if (text.length <= maxBytes) text += piece;
      }
    }
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    throw new EncodingError(`is not valid UTF-16, at or after line ${number}; save the file as UTF-8`);
  }
  yield* finish();
}

/** The same for a file. Throws `OperatorError`. */
export async function* linesOf(path: string, maxBytes: number): AsyncGenerator<Line> {
  try {
    const stats = await stat(path);
    if (!stats.isFile() && !stats.isDirectory()) throw new Error('must be a file, since it is read more than once');
    yield* linesIn(createReadStream(path), maxBytes);
  } catch (error) {
    throw fileFault(path, error);
  }
}
