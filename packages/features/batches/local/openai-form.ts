import { hash } from 'node:crypto';
import { embeddable } from '../../../contracts/batch.ts';
import type { Batch } from '../batch.ts';
import { BATCH_WINDOW_MS, type BatchForm, type LineName, requestIdOf } from './form.ts';
import type { Progress } from './progress.ts';

const SKIPPED = {
  cancelled: { code: 'batch_cancelled', message: 'This request was not executed because the batch was cancelled.' },
  expired: {
    code: 'batch_expired',
    message: 'This request could not be executed before the completion window expired.',
  },
};

function secondsOf(ms: number | null): number | null {
  return ms === null ? null : Math.floor(ms / 1_000);
}

function statusOf({ stopReason, finalizingAt, endedAt }: Progress): string {
  if (endedAt !== null) return stopReason === 'cancelled' || stopReason === 'expired' ? stopReason : 'completed';
  if (stopReason === 'cancelled') return 'cancelling';
  return finalizingAt === null ? 'in_progress' : 'finalizing';
}

function usageOf({ inputTokens, cachedTokens, outputTokens, reasoningTokens }: Progress): object {
  return {
    input_tokens: inputTokens,
    output_tokens: outputTokens,
    total_tokens: inputTokens + outputTokens,
    input_tokens_details: { cached_tokens: cachedTokens },
    output_tokens_details: { reasoning_tokens: reasoningTokens },
  };
}

function modelOf({ holds }: Batch): string | null {
  const model = holds[0]?.labels.model ?? null;
  return holds.every(({ labels }) => labels.model === model) ? model : null;
}

/** `response` and `error` are JSON. */
function lineOf(batch: Batch, line: LineName, response: string, error: string): string {
  const id = `batch_req_${hash('sha256', requestIdOf(batch, line)).slice(0, 32)}`;
  return `{"id":"${id}","custom_id":${JSON.stringify(line.customId)},"response":${response},"error":${error}}`;
}

export const OPENAI_FORM: BatchForm = {
  view(batch, progress) {
    const { succeeded, endedAt } = progress;
    const status = statusOf(progress);
    const endedAs = (end: string): number | null => (status === end ? secondsOf(endedAt) : null);
    const failed = endedAt === null ? progress.failed : batch.lineCount - succeeded;
    return {
      id: batch.id,
      object: 'batch',
      endpoint: batch.endpoint,
      model: modelOf(batch),
      errors: null,
      input_file_id: batch.inputFileId,
      completion_window: '24h',
      status,
      output_file_id: endedAt !== null && succeeded > 0 ? progress.outputFileId : null,
      error_file_id: endedAt !== null && failed > 0 ? progress.errorFileId : null,
      created_at: secondsOf(batch.createdAt),
      in_progress_at: secondsOf(batch.createdAt),
      expires_at: secondsOf(batch.createdAt + BATCH_WINDOW_MS),
      finalizing_at: secondsOf(progress.finalizingAt),
      completed_at: endedAs('completed'),
      failed_at: null,
      expired_at: endedAs('expired'),
      cancelling_at: progress.stopReason === 'cancelled' ? secondsOf(progress.stoppedAt) : null,
      cancelled_at: endedAs('cancelled'),
      request_counts: { total: batch.lineCount, completed: succeeded, failed },
      usage: usageOf(progress),
      metadata: batch.metadata ?? null,
    };
  },
  files: ({ id, lineCount }, { outputFileId, errorFileId, succeeded }) => [
    ...(succeeded > 0 ? [{ id: outputFileId, filename: `${id}_output.jsonl`, isSuccess: true }] : []),
    ...(succeeded < lineCount ? [{ id: errorFileId, filename: `${id}_error.jsonl`, isSuccess: false }] : []),
  ],
  answered(batch, line, status, body) {
    const requestId = JSON.stringify(requestIdOf(batch, line));
    const response = `{"status_code":${status},"request_id":${requestId},"body":${embeddable(String(body))}}`;
    return lineOf(batch, line, response, 'null');
  },
  failed: (batch, line, { code, message }) => lineOf(batch, line, 'null', JSON.stringify({ code, message })),
  skipped: (batch, line, reason) => lineOf(batch, line, 'null', JSON.stringify(SKIPPED[reason])),
};
