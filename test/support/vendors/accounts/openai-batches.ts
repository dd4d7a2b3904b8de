/** OpenAI's Batch API, after its SDK's types and the recordings. A bad file is accepted, and its batch then fails. */
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { type Json, parseIfJson } from '../../json.ts';
import { openai } from '../openai.ts';
import { demand, freshId, json, shaped, type Wire } from '../vendor.ts';
import type { Account, AccountRequest, AccountRoutes, Handler } from './account.ts';
import { Batches, hasEnded, type LineOutcome, limitOf, type MockBatch, type MockLine } from './batches.ts';
import { Files, OPENAI_FILES } from './files.ts';

const MAX_LINES = 50_000;
const MAX_FILE_BYTES = 200 * 1024 * 1024;
const DAY_SECONDS = 86_400;
const ROUTES = [
  'responses',
  'chat/completions',
  'embeddings',
  'completions',
  'moderations',
  'images/generations',
  'images/edits',
];

const createSchema = z.strictObject({
  input_file_id: z.string(),
  endpoint: z.enum(ROUTES.map((route) => `/v1/${route}`)),
  completion_window: z.literal('24h'),
  metadata: z
    .record(z.string().max(64), z.string().max(512))
    .refine((pairs) => Object.keys(pairs).length <= 16)
    .nullish(),
  output_expires_after: z
    .strictObject({ anchor: z.literal('created_at'), seconds: z.int().min(3_600).max(2_592_000) })
    .optional(),
});

/** The fields of each batch that are OpenAI's alone. */
const details = new WeakMap<MockBatch, { output_file_id?: string; error_file_id?: string; errors?: object }>();

function faultOf(row: Json, first: Json, endpoint: string, seen: Set<string>): string | undefined {
  if (typeof row?.custom_id !== 'string' || typeof row.body?.model !== 'string') return 'invalid_json_line';
  if (Object.keys(row).length !== 4 || row.method !== 'POST') return 'invalid_request';
  if (row.url !== endpoint) return 'mismatched_url';
  if (row.body.model !== first.body.model) return 'mismatched_model';
  if (seen.has(row.custom_id)) return 'duplicate_custom_id';
  return seen.add(row.custom_id).size > MAX_LINES ? 'too_many_requests' : undefined;
}

function linesOf(bytes: Buffer, endpoint: string): { lines: MockLine[]; fault?: object } {
  const rows = bytes.toString().replace(/\n$/, '').split('\n').map(parseIfJson);
  const seen = new Set<string>();
  for (const [index, row] of rows.entries()) {
    const code = faultOf(row, rows[0], endpoint, seen);
    if (code) return { lines: [], fault: { code, line: index + 1, message: `The file has: ${code}.`, param: null } };
  }
  return { lines: rows.map(({ custom_id, body }) => ({ customId: custom_id, body })) };
}

function resultOf([{ customId }, outcome]: [MockLine, LineOutcome]): string {
  const head = { id: freshId('batch_req_'), custom_id: customId };
  if ('unrun' in outcome) {
    const error = {
      code: `batch_${outcome.unrun}`,
      message: `This request was not run, as the batch ${outcome.unrun}.`,
    };
    return `${json({ ...head, response: null, error })}\n`;
  }
  const [status_code, body] =
    'error' in outcome
      ? [400, { error: { message: outcome.error, type: 'invalid_request_error', param: null, code: null } }]
      : [200, outcome.answer];
  return `${json({ ...head, response: { status_code, request_id: freshId('req_'), body }, error: null })}\n`;
}

function saveResults(account: Account, filename: string, outcomes: [MockLine, LineOutcome][]): string | undefined {
  if (outcomes.length === 0) return undefined;
  const bytes = Buffer.from(outcomes.map(resultOf).join(''));
  return account.of(Files).add({ filename, purpose: 'batch_output', bytes }).id;
}

function shown(batch: MockBatch) {
  const { id, state, lines, counts, request } = batch;
  const { input_file_id, endpoint, completion_window, metadata = null } = request.body;
  const created_at = Math.floor(batch.createdAt / 1_000);
  const status = state === 'new' ? 'validating' : state === 'running' ? 'in_progress' : state;
  const steps = ['in_progress', 'finalizing', 'completed', 'failed', 'expired', 'cancelling', 'cancelled'];
  const times = steps.map((step) => [`${step}_at`, step === status ? Math.floor(Date.now() / 1_000) : null]);
  const { output_file_id = null, error_file_id = null, errors = null } = details.get(batch) ?? {};
  const failed = counts.errored + counts.cancelled + counts.expired;
  return {
    ...{ id, object: 'batch', endpoint, model: state === 'new' ? null : (lines[0]?.body.model ?? null), errors },
    ...{ input_file_id, completion_window, status, output_file_id, error_file_id, created_at },
    ...{ expires_at: created_at + DAY_SECONDS, ...Object.fromEntries(times), metadata },
    request_counts: { total: state === 'new' ? 0 : lines.length, completed: counts.answered, failed },
  };
}

function create(request: AccountRequest, account: Account): MockBatch {
  const { input_file_id, endpoint } = shaped(createSchema, request.body);
  const file = account.of(Files).get(input_file_id);
  demand(file.purpose === 'batch', "The input file must have the purpose 'batch'.");
  demand(file.bytes.length <= MAX_FILE_BYTES, 'The batch input file is larger than the 209715200 maximum.');
  const id = `batch_${randomBytes(16).toString('hex')}`;
  const { lines, fault } = linesOf(file.bytes, endpoint);
  const lineRequest = { ...request, path: endpoint };
  const api = openai.route(lineRequest);
  demand(api, `No route for ${endpoint}`);
  const batch = account.of(Batches).add({ id, lines, request: lineRequest }, api, (outcomes) => {
    const answered = outcomes.filter(([, outcome]) => 'answer' in outcome);
    const failed = outcomes.filter(([, outcome]) => !('answer' in outcome));
    details.set(batch, {
      output_file_id: saveResults(account, `${id}_output.jsonl`, answered),
      error_file_id: saveResults(account, `${id}_error.jsonl`, failed),
    });
  });
  if (fault) failBatch(batch, fault);
  return batch;
}

/** Ends a batch as OpenAI does when it finds a fault in the file, or no room in the account's queue. */
export function failBatch(batch: MockBatch, fault: object): void {
  details.set(batch, { errors: { object: 'list', data: [fault] } });
  batch.state = 'failed';
}

const filesRoute = (route: string) => OPENAI_FILES[route] as Handler;

/** They replace those of `OPENAI_FILES` that have the same key, to bring a batch's files under the test's controls. */
export const OPENAI_BATCHES: AccountRoutes = {
  async 'POST files'(request, account) {
    const goesOn = request.form?.get('purpose') !== 'batch' || (await account.of(Batches).reach('upload', request));
    return goesOn ? filesRoute('POST files')(request, account) : undefined;
  },
  'GET files/:id/content'(request, account) {
    const wire = filesRoute('GET files/:id/content')(request, account) as Wire;
    const isResults = account.of(Files).get(request.params.id).purpose === 'batch_output';
    return isResults ? account.of(Batches).sendResults(request, wire) : wire;
  },
  async 'DELETE files/:id'(request, account) {
    const isInput = account.of(Files).get(request.params.id).purpose === 'batch';
    const goesOn = !isInput || (await account.of(Batches).reach('delete', request));
    return goesOn ? filesRoute('DELETE files/:id')(request, account) : undefined;
  },
  async 'POST batches'(request, account) {
    if (!(await account.of(Batches).reach('create', request))) return undefined;
    const batch = shown(create(request, account));
    return (await account.of(Batches).reach('created', request)) ? batch : undefined;
  },
  async 'GET batches'(request, account) {
    if (!(await account.of(Batches).reach('list', request))) return undefined;
    const { page, ...rest } = account.of(Batches).page(limitOf(request, 100), request.query.get('after'));
    return { object: 'list', data: page.map(shown), ...rest };
  },
  async 'GET batches/:id'(request, account) {
    if (!(await account.of(Batches).reach('retrieve', request))) return undefined;
    const batch = account.of(Batches).get(request.params.id);
    await account.of(Batches).advance(batch);
    return shown(batch);
  },
  'POST batches/:id/cancel'({ params }, account) {
    const batch = account.of(Batches).get(params.id);
    demand(!hasEnded(batch), `Cannot cancel a batch with status '${batch.state}'.`, 409);
    batch.state = 'cancelling';
    return shown(batch);
  },
};
