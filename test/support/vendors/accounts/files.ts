/** OpenAI's and Anthropic's Files APIs, after their SDKs' types and the recordings. */
import { randomBytes } from 'node:crypto';
import { demand } from '../vendor.ts';
import type { Account, AccountRequest, AccountRoutes } from './account.ts';

const PURPOSES = ['assistants', 'batch', 'fine-tune', 'vision', 'user_data', 'evals'];
const NOT_DOWNLOADABLE = ['assistants', 'user_data'];
const HOUR_SECONDS = 3_600;

export interface MockFile {
  id: string;
  filename: string;
  bytes: Buffer;
  createdAt: number;
  /** OpenAI's. */
  purpose?: string;
  type?: string;
  lifeSeconds?: number;
  /** Anthropic gives back only what its own tools made. */
  downloadable?: boolean;
}

export class Files {
  readonly all = new Map<string, MockFile>();

  add(file: Omit<MockFile, 'id' | 'createdAt'> & Partial<MockFile>): MockFile {
    const id = `${file.purpose ? 'file-' : 'file_01'}${randomBytes(11).toString('hex')}`;
    const added = { id, createdAt: Date.now(), ...file };
    this.all.set(added.id, added);
    return added;
  }

  get(id: string | undefined): MockFile {
    const file = this.all.get(id ?? '');
    demand(file, `No such File object: ${id}`, 404);
    return file;
  }
}

async function uploaded({ form }: AccountRequest, known: string[]) {
  demand(form, 'Expected multipart/form-data', 415);
  for (const name of form.keys()) demand(known.includes(name), `Additional properties are not allowed ('${name}')`);
  const file = form.get('file');
  demand(file instanceof File, "'file' is a required property");
  demand(file.size > 0, 'File is empty.');
  return { form, filename: file.name, type: file.type, bytes: Buffer.from(await file.arrayBuffer()) };
}

function lifeOf(written: unknown, mostSeconds: number): number | undefined {
  if (written === null) return undefined;
  demand(Number(written) >= HOUR_SECONDS && Number(written) <= mostSeconds, `${written} seconds is out of range`);
  return Number(written);
}

function pageOf(files: MockFile[], after: string | null, limit: number, maxLimit: number) {
  demand(Number.isInteger(limit) && limit >= 1 && limit <= maxLimit, `limit must be between 1 and ${maxLimit}`);
  const start = after === null ? 0 : files.findIndex(({ id }) => id === after) + 1;
  demand(after === null || start > 0, `No such File object: ${after}`, 404);
  const page = files.slice(start, start + limit);
  return { page, has_more: start + limit < files.length, first_id: page[0]?.id, last_id: page.at(-1)?.id };
}

const newestFirst = (account: Account) => [...account.of(Files).all.values()].reverse();

function removed({ params }: AccountRequest, account: Account): string {
  const { id } = account.of(Files).get(params.id);
  account.of(Files).all.delete(id);
  return id;
}

function openAiFile({ id, filename, bytes, createdAt, purpose, lifeSeconds }: MockFile) {
  const created_at = Math.floor(createdAt / 1_000);
  const expires_at = lifeSeconds === undefined ? null : created_at + lifeSeconds;
  const status = { status: 'processed', status_details: null };
  return { object: 'file', id, purpose, filename, bytes: bytes.length, created_at, expires_at, ...status };
}

export const OPENAI_FILES: AccountRoutes = {
  async 'POST files'(request, account) {
    const known = ['file', 'purpose', 'expires_after[anchor]', 'expires_after[seconds]'];
    const { form, ...file } = await uploaded(request, known);
    const purpose = String(form.get('purpose'));
    demand(PURPOSES.includes(purpose), `'${purpose}' is not one of ${PURPOSES} - 'purpose'`);
    demand(
      purpose !== 'batch' || file.filename.endsWith('.jsonl'),
      'Invalid file format for Batch API. Must be .jsonl',
    );
    const lifeSeconds = lifeOf(form.get('expires_after[seconds]'), 2_592_000);
    demand(!lifeSeconds || form.get('expires_after[anchor]') === 'created_at', "'anchor' is a required property");
    return openAiFile(account.of(Files).add({ ...file, purpose, lifeSeconds }));
  },
  'GET files'({ query }, account) {
    const files = newestFirst(account).filter(({ purpose }) => purpose === (query.get('purpose') ?? purpose));
    if (query.get('order') === 'asc') files.reverse();
    const { page, ...rest } = pageOf(files, query.get('after'), Number(query.get('limit') ?? 10_000), 10_000);
    return { object: 'list', data: page.map(openAiFile), ...rest };
  },
  'GET files/:id': ({ params }, account) => openAiFile(account.of(Files).get(params.id)),
  'GET files/:id/content'({ params }, account) {
    const { purpose = '', bytes } = account.of(Files).get(params.id);
    demand(!NOT_DOWNLOADABLE.includes(purpose), `Not allowed to download files of purpose: ${purpose}`);
    return { contentType: 'application/octet-stream', frames: [bytes] };
  },
  'DELETE files/:id': (request, account) => ({ object: 'file', deleted: true, id: removed(request, account) }),
};

function anthropicFile({ id, filename, bytes, createdAt, type, downloadable = false, lifeSeconds }: MockFile) {
  const expires_at = lifeSeconds === undefined ? null : new Date(createdAt + lifeSeconds * 1_000);
  const times = { created_at: new Date(createdAt), expires_at };
  return { type: 'file', id, filename, mime_type: type, size_bytes: bytes.length, downloadable, ...times };
}

export const ANTHROPIC_FILES: AccountRoutes = {
  async 'POST files'(request, account) {
    const { form, ...file } = await uploaded(request, ['file', 'expires_in_seconds']);
    const lifeSeconds = lifeOf(form.get('expires_in_seconds'), 7_776_000);
    return anthropicFile(account.of(Files).add({ ...file, lifeSeconds }));
  },
  'GET files'({ query }, account) {
    const after = query.get('page')?.replace(/^page_/, '') ?? null;
    const { page, has_more, last_id } = pageOf(newestFirst(account), after, Number(query.get('limit') ?? 20), 1_000);
    return { data: page.map(anthropicFile), next_page: has_more ? `page_${last_id}` : null };
  },
  'GET files/:id': ({ params }, account) => anthropicFile(account.of(Files).get(params.id)),
  'GET files/:id/content'({ params }, account) {
    const { id, downloadable, type = 'application/octet-stream', bytes } = account.of(Files).get(params.id);
    demand(downloadable, `File '${id}' is not downloadable`);
    return { contentType: type, frames: [bytes] };
  },
  'DELETE files/:id': (request, account) => ({ id: removed(request, account), type: 'file_deleted' }),
};
