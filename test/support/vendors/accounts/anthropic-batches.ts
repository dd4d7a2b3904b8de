/** Anthropic's Message Batches API, after its SDK's types and the recordings. A line's `params` are checked as it runs. */
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { anthropic } from '../anthropic.ts';
import { type ChatApi, demand, freshId, json, shaped } from '../vendor.ts';
import type { AccountRequest, AccountRoutes } from './account.ts';
import { Batches, hasEnded, type LineOutcome, limitOf, type MockBatch, type MockLine } from './batches.ts';

const MAX_BYTES = 256 * 1024 * 1024;
const DAY_MS = 86_400_000;

const requestSchema = z.strictObject({
  custom_id: z.string().regex(/^[a-zA-Z0-9_-]{1,64}$/),
  params: z.looseObject({ model: z.string(), max_tokens: z.int(), messages: z.array(z.unknown()) }),
});
const createSchema = z.strictObject({ requests: z.array(requestSchema).min(1).max(100_000) });

const results = new WeakMap<MockBatch, string>();

function resultOf(outcome: LineOutcome): object {
  if ('answer' in outcome) return { type: 'succeeded', message: outcome.answer };
  if ('unrun' in outcome) return { type: outcome.unrun === 'cancelled' ? 'canceled' : 'expired' };
  const error = { type: 'invalid_request_error', message: outcome.error };
  return { type: 'errored', error: { type: 'error', error, request_id: freshId('req_') } };
}

function shown(batch: MockBatch, { origin }: AccountRequest) {
  const { id, state, counts, lines, createdAt } = batch;
  const ended = hasEnded(batch);
  const timeIf = (isSo: boolean, ms = Date.now()) =>
    isSo ? new Date(ms).toISOString().replace('Z', '000+00:00') : null;
  return {
    id,
    type: 'message_batch',
    processing_status: ended ? 'ended' : state === 'cancelling' ? 'canceling' : 'in_progress',
    request_counts: {
      processing: ended ? 0 : lines.length,
      succeeded: counts.answered,
      errored: counts.errored,
      canceled: counts.cancelled,
      expired: counts.expired,
    },
    ended_at: timeIf(ended),
    created_at: timeIf(true, createdAt),
    expires_at: timeIf(true, createdAt + DAY_MS),
    archived_at: null,
    cancel_initiated_at: timeIf(state.startsWith('cancel')),
    results_url: ended ? `${origin}/v1/messages/batches/${id}/results` : null,
  };
}

function create(request: AccountRequest, batches: Batches): MockBatch {
  demand(request.text.length <= MAX_BYTES, 'Request exceeds the maximum allowed number of bytes.', 413);
  const { requests } = shaped(createSchema, request.body);
  const lines: MockLine[] = requests.map(({ custom_id, params }) => ({ customId: custom_id, body: params }));
  demand(new Set(lines.map(({ customId }) => customId)).size === lines.length, 'custom_ids must be unique');
  const lineRequest = { ...request, path: '/v1/messages', body: {}, text: '' };
  const made = { id: `msgbatch_01${randomBytes(11).toString('hex')}`, lines, request: lineRequest };
  const batch = batches.add(made, anthropic.route(lineRequest) as ChatApi, (outcomes) => {
    const written = outcomes.map(([line, outcome]) => json({ custom_id: line.customId, result: resultOf(outcome) }));
    results.set(batch, `${written.join('\n')}\n`);
  });
  return batch;
}

export const ANTHROPIC_BATCHES: AccountRoutes = {
  async 'POST messages/batches'(request, account) {
    if (!(await account.of(Batches).reach('create', request))) return undefined;
    const batch = shown(create(request, account.of(Batches)), request);
    return (await account.of(Batches).reach('created', request)) ? batch : undefined;
  },
  async 'GET messages/batches'(request, account) {
    if (!(await account.of(Batches).reach('list', request))) return undefined;
    const cursors = [request.query.get('after_id'), request.query.get('before_id')] as const;
    const { page, ...rest } = account.of(Batches).page(limitOf(request, 1_000), ...cursors);
    return { data: page.map((batch) => shown(batch, request)), ...rest };
  },
  async 'GET messages/batches/:id'(request, account) {
    if (!(await account.of(Batches).reach('retrieve', request))) return undefined;
    const batch = account.of(Batches).get(request.params.id);
    await account.of(Batches).advance(batch);
    return shown(batch, request);
  },
  'GET messages/batches/:id/results'(request, account) {
    const text = results.get(account.of(Batches).get(request.params.id));
    demand(text, `Message Batch ${request.params.id} has no available results.`, 404);
    return account.of(Batches).sendResults(request, { contentType: 'application/x-jsonl', frames: [text] });
  },
  'POST messages/batches/:id/cancel'(request, account) {
    const batch = account.of(Batches).get(request.params.id);
    demand(!hasEnded(batch), `Batch ${batch.id} cannot be canceled, as it has already ended.`);
    batch.state = 'cancelling';
    return shown(batch, request);
  },
  'DELETE messages/batches/:id'({ params }, account) {
    const batch = account.of(Batches).get(params.id);
    demand(hasEnded(batch), `Batch ${batch.id} cannot be deleted while it is still processing.`);
    account.of(Batches).all.delete(batch.id);
    return { id: batch.id, type: 'message_batch_deleted' };
  },
};
