import { CallError, gatewayError } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import { errorBody } from '../dialects/index.ts';
import type { Bytes, DialectName } from '../dialects/wire.ts';
import { LogUnavailableError } from '../log/log.ts';
import type { AnswerStream } from './call.ts';
import { CancelledError } from './cancellation.ts';
import { logUnavailable } from './refusals.ts';

const RETRY_HORIZON_SECONDS = 60;

/** nginx's status for a caller that went away. */
const CALLER_GONE = 499;

/** A response for HTTP or Kafka to carry. Header values are text, which HTTP must still make safe. */
export type Outgoing = { status: number; headers: Record<string, string>; error?: CallError } & (
  | { body: Bytes }
  | { stream: AnswerStream }
);

/** Any error as the caller sees it. One that nobody expected is logged, and its message kept from the caller. */
export function asCallError(error: unknown, logger: Logger, requestId: string): CallError {
  if (error instanceof CallError) return error;
  if (error instanceof LogUnavailableError) return logUnavailable();
  if (error instanceof CancelledError) return new CallError(CALLER_GONE, 'cancelled', 'The request was cancelled.');
  // The stack without its first line, since a parser's message may quote the request.
  const stack = error instanceof Error ? error.stack?.split('\n').filter((line) => line.startsWith('    at ')) : [];
  logger.error({ requestId, kind: (error as Error)?.name, stack }, 'a request failed unexpectedly');
  return gatewayError('internal_error', `The gateway failed. Its log has the details under ${requestId}.`);
}

function isWorthRetrying({ status, details: { retried, retryAfterSeconds } }: CallError): boolean {
  if (retried) return false;
  return retryAfterSeconds === undefined
    ? status === 500 || status === 503
    : retryAfterSeconds <= RETRY_HORIZON_SECONDS;
}

export function outgoingError(
  dialect: DialectName,
  error: CallError,
  headers: Record<string, string> = {},
): Outgoing & { body: Bytes } {
  const { retryAfterSeconds } = error.details;
  if (retryAfterSeconds !== undefined) headers['retry-after'] = String(retryAfterSeconds);
  if (!isWorthRetrying(error)) headers['x-should-retry'] = 'false';
  return { status: error.status, headers, error, body: errorBody(dialect, error) };
}
