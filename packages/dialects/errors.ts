import type { CallError } from '../base/errors.ts';
import type { DialectName } from './wire.ts';

const ERROR_TYPES = new Map([
  [401, 'authentication_error'],
  [402, 'billing_error'],
  [403, 'permission_error'],
  [404, 'not_found_error'],
  [413, 'request_too_large'],
  [429, 'rate_limit_error'],
  [529, 'overloaded_error'],
]);

function errorObject({ status, code, message, details }: CallError): object {
  const type = ERROR_TYPES.get(status) ?? (status < 500 ? 'invalid_request_error' : 'api_error');
  return { message, type, param: details.param ?? null, code, limit: details.limit };
}

/** The body of an error response. */
export function errorBody(dialect: DialectName, error: CallError): string {
  return JSON.stringify({ type: dialect === 'messages' ? 'error' : undefined, error: errorObject(error) });
}

/** A stream event that makes the dialect's SDKs throw. */
export function errorEvent(dialect: DialectName, error: CallError): string {
  if (dialect === 'messages') return `event: error\ndata: ${errorBody(dialect, error)}\n\n`;
  if (dialect !== 'responses') return `data: ${errorBody(dialect, error)}\n\n`;
  // The documented event is flat, but the SDKs throw only for a nested `error`.
  const details = errorObject(error);
  return `event: error\ndata: ${JSON.stringify({ ...details, type: 'error', error: details })}\n\n`;
}
