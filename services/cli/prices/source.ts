/** Gets a price table from a file or a URL. The command does this, so that a gateway fetches nothing. */
import { statSync } from 'node:fs';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { fetch } from 'undici';
import { newDispatcher } from '../../../packages/base/dispatcher.ts';
import { messageOf, OperatorError } from '../../../packages/base/errors.ts';
import { cleanLabel } from '../../../packages/base/text.ts';
import { decodeText, readTextFile } from '../../../packages/base/text-file.ts';
import { dayOf, MAX_TABLE_BYTES } from '../../../packages/pricing/tables/table.ts';

const DOWNLOAD_WAIT_MS = 60_000;

/** Archives and packages give their files a fixed time, from before either format existed. */
const EARLIEST_REAL_TIME = Date.parse('2023-01-01');

export interface FetchedTable {
  table: unknown;
  /** A name for the history, without the secrets that a URL may hold. */
  source: string;
  /** The day on which it was last changed, if that is known. */
  asOf: string | undefined;
}

function dayOfChange(changedMs: number): string | undefined {
  return changedMs >= EARLIEST_REAL_TIME ? dayOf(Math.min(changedMs, Date.now())) : undefined;
}

function parseTable(text: string, name: string): unknown {
  if (text.trim() === '') throw new OperatorError(`${name}: is empty`);
  if (text.trimStart().startsWith('<'))
    throw new OperatorError(`${name}: is a web page. Use the address of the raw JSON file`);
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    const line = position === undefined ? '' : `:${text.slice(0, Number(position)).split('\n').length}`;
    // After a comma, the parser's message quotes the file.
    const [cause] = messageOf(error).split(/, (?:\.\.\.)?"| in JSON/, 1);
    throw new OperatorError(`${name}${line}: is not valid JSON, or was cut short: ${cause}`);
  }
}

async function readBody(body: AsyncIterable<Uint8Array> | null): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > MAX_TABLE_BYTES) throw new Error(`it is larger than ${MAX_TABLE_BYTES} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function download(url: URL): Promise<FetchedTable> {
  const source = cleanLabel(url.origin + url.pathname);
  if (url.username || url.password)
    throw new OperatorError(`${source}: a URL with a password is not fetched. Download the file first`);
  const dispatcher = newDispatcher(process.env);
  let bytes: Buffer;
  let modified: string | null;
  try {
    const response = await fetch(url, { dispatcher, signal: AbortSignal.timeout(DOWNLOAD_WAIT_MS) });
    if (response.status !== 200) throw new Error(`the server answered ${response.status}`);
    modified = response.headers.get('last-modified');
    bytes = await readBody(response.body);
  } catch (error) {
    throw new OperatorError(`${source}: cannot be fetched: ${messageOf((error as Error).cause ?? error)}`);
  } finally {
    await dispatcher.destroy();
  }
  return {
    table: parseTable(decodeText(bytes, source), source),
    source,
    asOf: dayOfChange(Date.parse(modified ?? '')),
  };
}

export async function fetchTable(place: string): Promise<FetchedTable> {
  const url = URL.canParse(place) ? new URL(place) : undefined;
  if (url?.protocol === 'https:' || url?.protocol === 'http:') return download(url);
  const path = url?.protocol === 'file:' && url.host === '' ? fileURLToPath(url) : place;
  const table = parseTable(readTextFile(path, MAX_TABLE_BYTES), path);
  return { table, source: cleanLabel(basename(path)), asOf: dayOfChange(statSync(path).mtimeMs) };
}
