import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { MAX_BODY_BYTES } from '../dialects/wire.ts';
import { messageOf, OperatorError } from './errors.ts';
import { CAUSES, encodingOf } from './text-file.ts';

/** The largest body, and what surrounds it. */
export const MAX_LINE_BYTES = MAX_BODY_BYTES + 64 * 1024;

/** With a byte-order mark, which joined files have in the middle too, no-break spaces, and DOS's end mark. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: Ctrl-Z ends files that `copy` has joined
const BLANK = /^(?:[ \t\f\x1a]|\xef\xbb\xbf|\xc2\xa0)*$/;
const MAX_BLANK_BYTES = 4_096;

export interface Line {
  number: number;
  /** UTF-8, unless the file is damaged. Undefined if it is too long. */
  bytes: Buffer | undefined;
}

export function fileFault(path: string, error: unknown): OperatorError {
  return new OperatorError(`${path}: ${CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error)}`);
}

/** The file as UTF-8, with one Latin-1 character for each byte. */
async function* chunksOf(path: string): AsyncGenerator<string> {
  const stats = await stat(path);
  if (!stats.isFile() && !stats.isDirectory()) throw new Error('must be a file, since it is read more than once');
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  for await (const chunk of createReadStream(path)) {
    decoder ??= new TextDecoder(encodingOf(chunk), { fatal: true });
    const bytes: Buffer = decoder.encoding === 'utf-8' ? chunk : Buffer.from(decoder.decode(chunk, { stream: true }));
    yield bytes.toString('latin1');
  }
  decoder?.decode();
}

/** The lines that are not blank, however they end and whether the file is UTF-8 or UTF-16. It holds one at a time. */
export async function* linesOf(path: string, maxBytes = MAX_LINE_BYTES): AsyncGenerator<Line> {
  let [number, text, isAfterReturn] = [1, '', false];
  function* finish(): Generator<Line> {
    const isBlank = text.length <= MAX_BLANK_BYTES && BLANK.test(text);
    if (!isBlank) yield { number, bytes: text.length > maxBytes ? undefined : Buffer.from(text, 'latin1') };
    [number, text] = [number + 1, ''];
  }
  try {
    for await (const chunk of chunksOf(path)) {
      const pieces = chunk.slice(isAfterReturn && chunk.startsWith('\n') ? 1 : 0).split(/\r\n?|\n/);
      isAfterReturn = chunk.endsWith('\r');
      for (const [index, piece] of pieces.entries()) {
        if (index > 0) yield* finish();
        if (text.length <= maxBytes) text += piece;
      }
    }
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw fileFault(path, error);
    throw new OperatorError(`${path}: is not valid UTF-16, at or after line ${number}; save the file as UTF-8`);
  }
  yield* finish();
}
