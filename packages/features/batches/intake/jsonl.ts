/** Reads OpenAI's form of a batch: a file with one request on each line. */
import { EncodingError, linesIn } from '../../../base/lines.ts';
import { cleanLabel } from '../../../base/text.ts';
import { MAX_BODY_BYTES } from '../../../dialects/wire.ts';
import type { Endpoint } from '../batch.ts';
import { type Entry, invalid, type LineRequest, type Source, unwrap } from './source.ts';

const MAX_LINES = 50_000;
const MAX_CUSTOM_ID_LENGTH = 512;
const PARAM = 'input_file_id';
const ADVICE = ' A batch file has one whole request on each line.';

const BYTE_ORDER_MARK = Buffer.from('\ufeff');
const UNPRINTABLE = /[\p{Control}\p{Surrogate}]/u;

/** Files that were joined have a mark at the start of each part. */
function withoutMark(bytes: Buffer): Buffer {
  return BYTE_ORDER_MARK.equals(bytes.subarray(0, BYTE_ORDER_MARK.length))
    ? bytes.subarray(BYTE_ORDER_MARK.length)
    : bytes;
}

function isCustomId(id: unknown): id is string {
  return typeof id === 'string' && id !== '' && id.length <= MAX_CUSTOM_ID_LENGTH && !UNPRINTABLE.test(id);
}

function readLine(bytes: Buffer, endpoint: Endpoint): LineRequest {
  const { fields, body } = unwrap(withoutMark(bytes), 'body', ADVICE);
  const { custom_id: customId, method, url } = fields;
  if (!isCustomId(customId))
    throw invalid(`\`custom_id\` must be a string of 1 to ${MAX_CUSTOM_ID_LENGTH} printable characters.`, 'custom_id');
  if (method !== 'POST') throw invalid('`method` must be "POST".', 'method');
  if (url !== endpoint) {
    const found = typeof url === 'string' ? `, not "${cleanLabel(url)}"` : '';
    throw invalid(`\`url\` must be the batch's endpoint, "${endpoint}"${found}.`, 'url');
  }
  return { customId, body };
}

async function* entriesOf(chunks: AsyncIterable<Buffer>): AsyncIterable<Entry> {
  try {
    for await (const { number, bytes } of linesIn(chunks, MAX_BODY_BYTES)) yield { place: `Line ${number}`, bytes };
  } catch (error) {
    throw error instanceof EncodingError ? invalid(`The input file ${error.message}.`, PARAM) : error;
  }
}

export function jsonlSource(open: () => AsyncIterable<Buffer>, endpoint: Endpoint): Source {
  return {
    maxLines: MAX_LINES,
    param: PARAM,
    entries: () => entriesOf(open()),
    read: (bytes) => readLine(bytes, endpoint),
  };
}
