import { ERROR_STATUSES } from '../../base/errors.ts';
import type { RequestReport } from '../../pipeline/call.ts';

/** How a request ended, as the `outcome` label of metrics, logs and traces puts it. */
export type RequestResult = 'ok' | 'cached' | 'refused' | 'failed' | 'cancelled';

/** `refused` is the caller's to fix or wait out, and `failed` the operator's or a provider's. */
export function resultOfError(status: number, code: string): RequestResult {
  if (code === 'cancelled') return 'cancelled';
  return status >= 500 || code === 'provider_rate_limited' || code === 'stream_failed' ? 'failed' : 'refused';
}

export function resultOf({ incoming, outcome, status, errorCode }: RequestReport): RequestResult {
  if (errorCode !== undefined)
    return incoming.cancellation.isCancelled ? 'cancelled' : resultOfError(status, errorCode);
  return outcome.cache === undefined || outcome.cache.status === 'miss' ? 'ok' : 'cached';
}

/** One of a fixed set: a provider's own codes could be anything. */
export function boundedCode(code: string): string {
  return Object.hasOwn(ERROR_STATUSES, code) || code === 'stream_failed' ? code : 'provider_error';
}
