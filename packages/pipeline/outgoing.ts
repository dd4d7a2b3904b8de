import type { CallError } from '../base/errors.ts';
import type { Allowance } from '../contracts/replies.ts';
import { errorBody, failedStream } from '../dialects/errors.ts';
import { shownModel } from '../dialects/shared/account-details.ts';
import type { Bytes, CallerRequest, DialectName, HeaderMap } from '../dialects/wire.ts';
import { step } from './attempt/misses.ts';
import { programOf } from './callers/client.ts';
import { finalRefusalFor, streamedOverflowFor } from './callers/final-refusals.ts';
import { totalsOf } from './meter/hold.ts';
import type { Operation } from './operations/operation.ts';
import {
  type AnswerStream,
  type CacheResult,
  derivedStream,
  type Outcome,
  type PendingAttempt,
  type ServedBy,
  streamOf,
} from './outcome.ts';

const RETRY_HORIZON_SECONDS = 60;

type Headers = Record<string, string>;

interface Head {
  status: number;
  /** The values are text, which HTTP must still make safe. */
  headers: Headers;
}

export type OutgoingBody = Head & { body: Bytes; contentType: string };

/** Without a content type, it is server-sent events. */
export type OutgoingStream = Head & { stream: AnswerStream; contentType?: string };

/** A response for HTTP or Kafka to carry. */
export type Outgoing = OutgoingBody | OutgoingStream;

export function setProviderHeaders(headers: Headers, { target, adjustments, outputLimit }: ServedBy): void {
  headers['x-tollgate-provider'] = target.providerName;
  headers['x-tollgate-model'] = shownModel(target.target.model);
  if (adjustments?.length) headers['x-tollgate-adjusted'] = adjustments.join(',');
  if (outputLimit !== undefined) headers['x-tollgate-max-output-tokens'] = String(outputLimit);
}

function setCacheHeaders(headers: Headers, { status, entry, ageSeconds, similarity }: CacheResult): void {
  headers['x-tollgate-cache'] = status;
  if (entry !== undefined) headers['x-tollgate-cache-entry'] = entry;
  if (ageSeconds !== undefined) headers.age = String(ageSeconds);
  if (similarity !== undefined) headers['x-tollgate-cache-similarity'] = Math.min(1, similarity).toFixed(4);
}

/** These are OpenAI's headers, which its SDKs and coding agents read. */
function setRateLimitHeaders(headers: Headers, unit: string, { limit, remaining, resetMs }: Allowance): void {
  headers[`x-ratelimit-limit-${unit}`] = String(limit);
  headers[`x-ratelimit-remaining-${unit}`] = String(remaining);
  if (resetMs === undefined) return;
  headers[`x-ratelimit-reset-${unit}`] = resetMs < 1_000 ? `${resetMs}ms` : `${Math.ceil(resetMs / 1_000)}s`;
}

function headersOf({ answer, trail, charges, allowances, servedBy, cache, notes }: Outcome): Headers {
  const headers: Headers = notes === undefined ? {} : { ...notes };
  if (cache !== undefined) setCacheHeaders(headers, cache);
  if (allowances.requests !== undefined) setRateLimitHeaders(headers, 'requests', allowances.requests);
  if (allowances.tokens !== undefined) setRateLimitHeaders(headers, 'tokens', allowances.tokens);
  if (servedBy !== undefined) setProviderHeaders(headers, servedBy);
  if (trail.length > 0) headers['x-tollgate-trail'] = trail.join(',');
  // A stream is charged after its headers have left, so they have its cost only if the request fixes it.
  const unsettled = 'stream' in answer ? servedBy?.fixedCostMicros : undefined;
  if ('body' in answer || unsettled !== undefined || ('error' in answer && trail.length + charges.length > 0)) {
    const { costMicros, modelCalls } = totalsOf(charges);
    headers['x-tollgate-cost-micros'] = String(costMicros + (unsettled ?? 0));
    headers['x-tollgate-model-calls'] = String(modelCalls + Number(unsettled !== undefined));
  }
  return headers;
}

/** What is known when a heartbeat must send the headers before the call has an outcome. */
export function earlyHeaders(attempt: PendingAttempt | undefined): Headers {
  if (attempt === undefined) return { 'x-tollgate-trail': 'pending' };
  const { servedBy, trail, place } = attempt;
  const steps = trail.length > place ? trail : [...trail, step(servedBy.target, 'pending')];
  const headers: Headers = { 'x-tollgate-trail': steps.join(',') };
  setProviderHeaders(headers, servedBy);
  return headers;
}

/** For a call that is refused before it is read, with the totals that a later refusal would have. */
export function noCostHeaders(): Headers {
  return { 'x-tollgate-cost-micros': '0', 'x-tollgate-model-calls': '0' };
}

function isWorthRetrying({ status, details: { retried, shouldRetry, retryAfterSeconds } }: CallError): boolean {
  if (retried) return false;
  if (shouldRetry !== undefined) return shouldRetry;
  return retryAfterSeconds === undefined
    ? status === 500 || status === 503
    : retryAfterSeconds <= RETRY_HORIZON_SECONDS;
}

function withRetryAdvice(headers: Headers, error: CallError): Headers {
  const { retryAfterSeconds, shouldRetry } = error.details;
  if (retryAfterSeconds !== undefined) headers['retry-after'] = String(retryAfterSeconds);
  if (!isWorthRetrying(error)) headers['x-should-retry'] = 'false';
  else if (shouldRetry) headers['x-should-retry'] = 'true';
  return headers;
}

export function outgoingError(dialect: DialectName, error: CallError, headers: Headers = {}): OutgoingBody {
  const body = errorBody(dialect, error);
  return { status: error.status, headers: withRetryAdvice(headers, error), body, contentType: 'application/json' };
}

/** An error as the program that sent `requestHeaders` needs it. */
function errorFor(requestHeaders: HeaderMap, dialect: DialectName, error: CallError, headers: Headers): Outgoing {
  const final = isWorthRetrying(error) ? undefined : finalRefusalFor(requestHeaders, error);
  if (final === undefined) return outgoingError(dialect, error, headers);
  return {
    status: final.status,
    headers: { ...headers, ...final.headers, 'x-should-retry': 'false' },
    body: errorBody(dialect, error, final.fields),
    contentType: 'application/json',
  };
}

/**
 * An error as a stream's last event, or undefined if it can have a status. It cannot once the stream `hasBegun`.
 * Older versions of Codex compact only when they are told of an overflow in a stream.
 */
export function outgoingFailedStream(
  request: CallerRequest,
  outcome: Outcome,
  hasBegun: boolean,
): Outgoing | undefined {
  if (!('error' in outcome.answer)) return undefined;
  const { error } = outcome.answer;
  if (!hasBegun && !(error.details.overflow && programOf(request.headers) === 'codex')) return undefined;
  const final = isWorthRetrying(error) ? undefined : finalRefusalFor(request.headers, error);
  const fields = final?.fields ?? streamedOverflowFor(request.headers, error);
  const headers = withRetryAdvice(headersOf(outcome), error);
  return { status: 200, headers, stream: streamOf([failedStream(request, error, fields)], { failed: true }) };
}

/** Gives an outcome its status and headers. */
export function outgoingOf({ dialect }: Operation, outcome: Outcome, requestHeaders: HeaderMap = {}): Outgoing {
  const { answer } = outcome;
  const headers = headersOf(outcome);
  if ('error' in answer) return errorFor(requestHeaders, dialect, answer.error, headers);
  const contentType = outcome.servedBy?.contentType;
  if (contentType !== undefined) headers['x-content-type-options'] = 'nosniff';
  return 'body' in answer
    ? { status: 200, headers, body: answer.body, contentType: contentType ?? 'application/json' }
    : { status: 200, headers, stream: answer.stream, contentType };
}

/** Takes a value, or JSON that is already written. */
export function outgoingJson(json: Bytes | object, headers: Headers = {}): OutgoingBody {
  const body = typeof json === 'string' || Buffer.isBuffer(json) ? json : JSON.stringify(json);
  return { status: 200, headers, body, contentType: 'application/json' };
}

/** Bytes that are sent as they come. If their source fails, the response is cut short, so it never looks whole. */
export function outgoingDownload(chunks: AsyncIterable<Bytes>, contentType: string): OutgoingStream {
  const result = { failed: false };
  const stream = derivedStream(result, async function* () {
    try {
      yield* chunks;
    } catch {
      result.failed = true;
    }
  });
  return { status: 200, headers: { 'x-content-type-options': 'nosniff' }, stream, contentType };
}
