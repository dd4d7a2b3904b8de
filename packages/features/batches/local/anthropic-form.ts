import { embeddable } from '../../../contracts/batch.ts';
import { errorBody } from '../../../dialects/errors.ts';
import type { Bytes } from '../../../dialects/wire.ts';
import type { Batch } from '../batch.ts';
import { resultsUrlOf } from '../results-url.ts';
import { BATCH_WINDOW_MS, type BatchForm, type LineName, requestIdOf } from './form.ts';
import type { Progress } from './progress.ts';

function timeOf(ms: number | null): string | null {
  return ms === null ? null : new Date(ms).toISOString();
}

/** Anthropic counts every request as processing until the whole batch has ended. */
function countsOf({ lineCount }: Batch, { succeeded, failed, stopReason, endedAt }: Progress): object {
  if (endedAt === null) return { processing: lineCount, succeeded: 0, errored: 0, canceled: 0, expired: 0 };
  const skipped = lineCount - succeeded - failed;
  const canceled = stopReason === 'cancelled' ? skipped : 0;
  const expired = stopReason === 'expired' ? skipped : 0;
  return { processing: 0, succeeded, errored: lineCount - succeeded - canceled - expired, canceled, expired };
}

/** `result` is JSON. */
function lineOf({ customId }: LineName, result: string): string {
  return `{"custom_id":${JSON.stringify(customId)},"result":${result}}`;
}

function erroredLine(batch: Batch, line: LineName, body: Bytes): string {
  const error = { ...JSON.parse(String(body)), request_id: requestIdOf(batch, line) };
  return lineOf(line, JSON.stringify({ type: 'errored', error }));
}

export const ANTHROPIC_FORM: BatchForm = {
  view(batch, progress, call) {
    const { endedAt } = progress;
    const isCancelled = progress.stopReason === 'cancelled';
    return {
      id: batch.id,
      type: 'message_batch',
      processing_status: endedAt !== null ? 'ended' : isCancelled ? 'canceling' : 'in_progress',
      request_counts: countsOf(batch, progress),
      ended_at: timeOf(endedAt),
      created_at: timeOf(batch.createdAt),
      expires_at: timeOf(batch.createdAt + BATCH_WINDOW_MS),
      archived_at: null,
      cancel_initiated_at: isCancelled ? timeOf(progress.stoppedAt) : null,
      results_url: endedAt === null ? null : resultsUrlOf(call, batch.id),
    };
  },
  files: ({ id }, { outputFileId }) => [{ id: outputFileId, filename: `${id}_results.jsonl` }],
  answered: (batch, line, status, body) =>
    status === 200
      ? lineOf(line, `{"type":"succeeded","message":${embeddable(String(body))}}`)
      : erroredLine(batch, line, body),
  failed: (batch, line, error) => erroredLine(batch, line, errorBody('messages', error)),
  skipped: (_batch, line, reason) => lineOf(line, `{"type":"${reason === 'cancelled' ? 'canceled' : 'expired'}"}`),
};
