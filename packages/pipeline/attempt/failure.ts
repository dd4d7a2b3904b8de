import { CallError, type ErrorDetails, gatewayError } from '../../base/errors.ts';
import { DEFAULT_COOLING_MS } from '../../contracts/breakers.ts';
import { type Cause, causeOf, isOverloaded, isPastQuota, isPolicyRefusal } from '../../dialects/shared/causes.ts';
import { isOverflow, overflowFigures } from '../../dialects/shared/overflow.ts';
import type { NoTokenError, ProviderFailure } from '../../dialects/wire.ts';
import type { UpstreamBreak } from '../upstream/response.ts';

const OPERATOR_IS_TOLD = "the gateway's operator has been told why";

/** Besides what a provider reports, its token or its connection can fail, and its answer can be too large to take. */
export type FailureCause = Cause | 'no_token' | 'connection' | 'too_large';

/** Why an attempt gave no answer. All but `reported` and `withheld` may be shown to its tenant. */
export interface Failure {
  /** What the trail shows: the provider's status, or a word such as `timeout`. */
  outcome: string;
  cause: FailureCause;
  detail?: string;
  retryAfterMs?: number;
  /** The attempt was charged, though it gave no answer. */
  isBilled?: boolean;
  /** The caller's error. With the cause `target`, it stands only if no other target can take the request. */
  final?: CallError;
  reported?: ProviderFailure;
  /** The reason, for the operator's log, where no provider reported one. */
  withheld?: string;
}

function refusalOf(provider: string, failure: ProviderFailure): CallError {
  const { status, code = 'invalid_request', message, param, fields, shouldRetry } = failure;
  if (isPastQuota(failure)) {
    return gatewayError('request_too_large', `The request is larger than the quota at "${provider}" ever allows.`);
  }
  const overflow = isOverflow(failure) ? overflowFigures(failure) : undefined;
  // An SDK would retry any other status, or blame its own key.
  const isKept = status >= 400 && status < 500 && ![401, 408, 429].includes(status) && overflow === undefined;
  const details = { param, overflow, vendorFields: fields, shouldRetry: isKept ? shouldRetry : undefined };
  return new CallError(isKept ? status : 400, code, message, details);
}

/** Words about the account or its rate limits are never passed on, since no pattern could find all that they give away. */
export function failureOf(provider: string, reported: ProviderFailure): Failure {
  const { status, message, retryAfterMs } = reported;
  const cause = causeOf(reported);
  const failure = { outcome: String(status), cause, reported };
  switch (cause) {
    case 'request':
    case 'target': {
      const final = refusalOf(provider, reported);
      return { ...failure, final, detail: final.message };
    }
    case 'credentials': {
      const detail = `The provider "${provider}" refused the gateway's credentials. The operator must check its key.`;
      return { ...failure, final: gatewayError('provider_rejected_credentials', detail), detail };
    }
    case 'account':
      return { ...failure, detail: OPERATOR_IS_TOLD };
    case 'rate_limit':
      return { ...failure, detail: 'rate limited', retryAfterMs: retryAfterMs ?? DEFAULT_COOLING_MS };
    case 'outage':
      return { ...failure, detail: message, retryAfterMs };
  }
}

/** An exchange that ended without a whole answer. Once the provider was reached, it may have billed the call. */
export function failureOfBreak({ reason, message }: UpstreamBreak, outcome: string, wasReached: boolean): Failure {
  const cause = reason === 'too_large' ? reason : wasReached ? 'outage' : 'connection';
  return { outcome, cause, isBilled: wasReached, detail: message === outcome ? undefined : message };
}

/** Nothing was sent, and nothing can be until the operator's identity works again. */
export function failureOfToken({ message }: NoTokenError): Failure {
  return { outcome: 'no_token', cause: 'no_token', detail: OPERATOR_IS_TOLD, withheld: message };
}

/** What a client can act on in a failure that it gets under one of the gateway's own codes. */
export function cluesOf({ cause, reported }: Partial<Failure>): ErrorDetails {
  if (reported === undefined) return {};
  const { fields, shouldRetry } = reported;
  if (cause === 'request' || cause === 'target') return { type: 'invalid_request_error', vendorFields: fields };
  if (cause === 'outage')
    return { type: isOverloaded(reported) ? 'overloaded_error' : undefined, vendorFields: fields, shouldRetry };
  if (cause !== 'rate_limit') return {};
  // Anthropic's SDKs choose an error's class by this code, which tells nothing of the account's figures.
  const { error_code } = (fields?.details ?? {}) as { error_code?: unknown };
  const vendorFields = typeof error_code === 'string' ? { details: { error_code } } : undefined;
  return { type: 'rate_limit_error', vendorFields, shouldRetry };
}

function streamError(failure: Failure, message: string): CallError {
  const { final, reported } = failure;
  // Clients stop or compact on these codes, and would repeat the call on any other.
  const keepsCode = reported !== undefined && (isOverflow(reported) || isPolicyRefusal(reported));
  return (keepsCode && final) || gatewayError('provider_stream_failed', message, cluesOf(failure));
}

/** The error for a stream that broke after its first content. */
export function lateError(provider: string, failure: Failure): CallError {
  const { outcome, detail } = failure;
  // A dropped connection's detail is only a socket's code.
  const cause = outcome === 'dropped' ? outcome : (detail ?? outcome);
  return streamError(failure, `The stream from "${provider}" failed part-way: ${cause}`);
}

/** The same error again, for a stage that has read it back from the stream's last event. */
export function rereadError(reported: ProviderFailure): CallError {
  return streamError(failureOf('', reported), reported.message);
}
