// Ends a Responses stream that fails. The SDKs throw at the `error` event, and Codex reads only `response.failed`.
import type { JsonNode } from '../../base/json/node.ts';
import { embed } from '../../base/json/write.ts';
import type { ErrorObject } from '../dialect.ts';
import type { SentEvents } from '../shared/sent-events.ts';
import { namedEvent, onOneLine } from '../shared/sse.ts';
import { blankResponse, NO_OUTCOME } from './heading.ts';

/** Codex acts on these codes. OpenAI sends all of them in a failed response, though its schema lists only some. */
const KEPT_CODES = new Set(
  `context_length_exceeded insufficient_quota usage_not_included server_is_overloaded slow_down rate_limit_exceeded
  invalid_prompt cyber_policy bio_policy misalignment_policy_violation`.split(/\s+/),
);

/** Any other code would be invalid in a response, so the type picks one from the schema's list. */
const CODES_BY_TYPE = new Map([
  ['rate_limit_error', 'rate_limit_exceeded'],
  ['invalid_request_error', 'invalid_prompt'],
  ['request_too_large', 'invalid_prompt'],
]);

function responseError({ code, type, message }: ErrorObject): object {
  return { code: KEPT_CODES.has(code) ? code : (CODES_BY_TYPE.get(type) ?? 'server_error'), message };
}

function membersOf(response: JsonNode): object {
  return Object.fromEntries(response.keys().map((name) => [name, embed(onOneLine(response.get(name))) ?? null]));
}

/** Ends the events of a response that its provider may still be running, so it does not say that the response failed. */
export function interruptionEvent(): string {
  const message =
    'The stream stopped before its last event, which does not stop the response. Retrieve it, or resume the stream ' +
    'with `starting_after`.';
  const error: ErrorObject = { message, type: 'api_error', param: null, code: 'provider_stream_failed' };
  return namedEvent('error', { ...error, type: 'error', error });
}

export function failureEvents(error: ErrorObject, sent?: SentEvents): string {
  const opening = sent?.opening('response')?.get('response');
  const next = (sent?.latest()?.get('sequence_number').asNumber() ?? -1) + 1;
  const heading = opening ? membersOf(opening) : blankResponse();
  const response = { ...heading, ...NO_OUTCOME, status: 'failed', error: responseError(error) };
  // The documented event is flat, but the SDKs throw only for a nested `error`.
  const reported = namedEvent('error', { ...error, type: 'error', sequence_number: next, error });
  return reported + namedEvent('response.failed', { sequence_number: next + 1, response });
}
