import { ERROR_STATUSES } from '../../base/errors.ts';
import type { RequestReport } from '../../pipeline/call.ts';

export type Outcome = 'ok' | 'cached' | 'refused' | 'failed' | 'cancelled';

/** `refused` is the caller's to fix or wait out, and `failed` the operator's or a provider's. */
export function outcomeOfError(status: number, code: string): Outcome {
  if (code === 'cancelled') return 'cancelled';
  return status >= 500 || code === 'provider_rate_limited' || code === 'stream_failed' ? 'failed' : 'refused';
}

export function outcomeOf({ incoming, call, status, errorCode }: RequestReport): Outcome {
  if (errorCode !== undefined)
    return incoming.cancellation.isCancelled ? 'cancelled' : outcomeOfError(status, errorCode);
  return call?.tally.headers['x-tollgate-cache']?.endsWith('hit') ? 'cached' : 'ok';
}

/** One of a fixed set: a provider's own codes could be anything. */
export function boundedCode(code: string): string {
  return Object.hasOwn(ERROR_STATUSES, code) || code === 'stream_failed' ? code : 'provider_error';
}
