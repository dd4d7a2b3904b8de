/** The results of lines that have no answer of their own. */
import { CallError, gatewayError } from '../../../base/errors.ts';

/** This is far more than any text, and keeps a row within what the database reads at once. */
export const MAX_ANSWER_BYTES = 64 * 1024 * 1024;

export function interrupted(): CallError {
  const message = 'The gateway stopped while this request ran. It may have been charged, so it was not run again.';
  return new CallError(500, 'interrupted', message);
}

export function erased(): CallError {
  return new CallError(404, 'erased', "This request's user has been erased, and with them the request and its answer.");
}

export function revoked(): CallError {
  return gatewayError('invalid_api_key', 'This request was not run, because its API key was revoked or had expired.');
}

export function tooLarge(): CallError {
  const message = `The answer has more than ${MAX_ANSWER_BYTES} bytes. The call was made and is billed. Ask for less.`;
  return new CallError(413, 'result_too_large', message);
}
