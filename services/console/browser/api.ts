import { type Admin, session, store } from './store.ts';

const TIMEOUT_MS = 60_000;

/** This bounds a list that is read whole, in pages of 1,000 rows. */
const MAX_PAGES = 20;

/** A list repeats its parameter. */
export type Query = Record<string, string | string[] | undefined>;

export interface Page<Row> {
  data: Row[];
  next?: string | null;
}

export function searchOf(query: Query): URLSearchParams {
  return new URLSearchParams(
    Object.entries(query).flatMap(([name, values = []]) => [values].flat().map((value) => [name, value])),
  );
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

async function send(path: string, body?: object, key = session.get().key): Promise<Response> {
  const response = await fetch(`admin/${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${key}`, ...(body && { 'content-type': 'application/json' }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error('The gateway did not answer. Check that it is running, and your connection.');
  });
  const lag = response.headers.get('x-tollgate-ledger-lag');
  const completeThrough = response.headers.get('x-tollgate-complete-through');
  if (lag && completeThrough) store.trigger.ledgerRead({ freshness: { lag, completeThrough } });
  if (response.ok) return response;
  if (response.status === 401) store.trigger.keyRefused({ key });
  const answer: { error?: { message?: string } } | undefined = await response.json().catch(() => undefined);
  throw new Error(answer?.error?.message ?? `The gateway answered ${response.status}.`);
}

/** Keeps the key for this tab, if the gateway accepts it. */
export async function signIn(key: string): Promise<void> {
  if (!/^[ -~]+$/.test(key)) throw new Error('An admin key has only ASCII letters, digits and punctuation.');
  const admin: Admin = await (await send('me', undefined, key)).json();
  store.trigger.signedIn({ key, admin });
}

/** Paths are under `/admin/`. */
export async function get<Body>(path: string, query: Query = {}): Promise<Body> {
  return (await send(`${path}?${searchOf(query)}`)).json();
}

export async function post<Body>(path: string, body: object): Promise<Body> {
  return (await send(path, body)).json();
}

export async function getAll<Row>(path: string, query: Query = {}): Promise<Row[]> {
  const rows: Row[] = [];
  let after: string | undefined;
  for (let count = 0; count < MAX_PAGES; count++) {
    const page = await get<Page<Row>>(path, { ...query, limit: '1000', after });
    rows.push(...page.data);
    if (!page.next) return rows;
    after = page.next;
  }
  throw new Error(`There are over ${rows.length} rows. Read them from /admin/${path}.`);
}

/** A plain link could not carry the key. */
export async function download(path: string, query: Query, fileName: string): Promise<void> {
  const file = await (await send(`${path}?${searchOf(query)}`)).blob();
  const link = Object.assign(document.createElement('a'), { href: URL.createObjectURL(file), download: fileName });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), TIMEOUT_MS);
}
