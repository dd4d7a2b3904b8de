import type { CallError } from '../base/errors.ts';
import { DIALECTS } from './registry.ts';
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

/** `fields` replace those of the error, for a caller that needs other words. */
export function errorBody(dialect: DialectName, error: CallError, fields?: object): string {
  return DIALECTS[dialect].errorBody({ ...errorObject(error), ...fields });
}

export function errorEvent(dialect: DialectName, error: CallError): string {
  return DIALECTS[dialect].errorEvent(errorObject(error));
}
