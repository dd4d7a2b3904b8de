import { JsonNode } from '../../base/json/node.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import { AnswerError, type HeaderMap, type ProviderFailure, type WireTarget } from '../wire.ts';
import { scrubForTenant, withoutCredentials } from './account-details.ts';
import { headerValue } from './headers.ts';
import { readVendorFields, scrubVendorFields } from './vendor-fields.ts';

const MAX_MESSAGE_LENGTH = 2_000;
const MAX_CODE_LENGTH = 128;
const MAX_ERROR_BODY_BYTES = 256 * 1024;
const MAX_INVALID_FIELDS = 8;

const STATUSES_BY_NAME: [RegExp, number][] = [
  [/rate_?limit|quota|throttl|resource_exhausted|too_many/i, 429],
  [/overloaded/i, 529],
  [/authentication|unauthenticated|invalid_api_key/i, 401],
  [/permission/i, 403],
  [/not_found/i, 404],
  [/request_too_large/i, 413],
  [/timeout/i, 504],
  [/invalid|context_length|validation|bad_?request|content_filter/i, 400],
];

/** A 200 whose body makes no sense. */
export function unreadable(reason: string): AnswerError {
  const message = `The provider's answer could not be read: ${reason}.`;
  return new AnswerError({ status: 502, message, badCredentials: false }, false);
}

export function retryAfterMs(headers: HeaderMap): number | undefined {
  const milliseconds = Number(headerValue(headers, 'retry-after-ms'));
  // Azure has sent 0 here beside a true wait in `retry-after`.
  if (Number.isFinite(milliseconds) && milliseconds > 0) return Math.ceil(milliseconds);
  const value = headerValue(headers, 'retry-after')?.trim();
  if (!value) return undefined;
  const waitMs = Number.isNaN(Number(value)) ? Date.parse(value) - Date.now() : Number(value) * 1_000;
  return Number.isFinite(waitMs) ? Math.max(0, Math.ceil(waitMs)) : undefined;
}

/** Vendors put the details under `error`, or at the top, or in a list of one. */
function errorDetails(body: JsonNode): JsonNode {
  const top = body.get(0).optional() ?? body;
  return top.get('error').optional() ?? top;
}

/** Servers that validate with pydantic, such as Mistral's, list the fields at fault. The list also quotes the request. */
function invalidFields(error: JsonNode): JsonNode[] {
  const list = error.get('detail').optional() ?? error.get('message').get('detail');
  return Array.from({ length: MAX_INVALID_FIELDS }, (_, index) => list.get(index)).filter((item) =>
    item.get('msg').asString(),
  );
}

function describeInvalidField(item: JsonNode): string {
  const path = item
    .get('loc')
    .asArray()
    .map((step) => step.asString() ?? step.asNumber());
  return `${path.join('.')}: ${item.get('msg').asString()}`;
}

function textOf(error: JsonNode): string {
  const invalid = invalidFields(error);
  if (invalid.length > 0) return invalid.map(describeInvalidField).join('; ');
  const texts = [error, error.get('message'), error.get('Message'), error.get('detail')].map((node) => node.asString());
  return texts.find((text) => text !== undefined) ?? error.optional()?.raw() ?? 'The provider gave no reason.';
}

function namesOf(error: JsonNode): string[] {
  const names = [
    error.get('code'),
    error.get('type'),
    error.get('details').get('error_code'),
    error.get('innererror').get('code'),
    error.get('metadata').get('error_type'),
    ...invalidFields(error).map((item) => item.get('type')),
  ];
  return names.flatMap((name) => name.asString() ?? []);
}

/** OpenRouter's own message is "Provider returned error". The reason is in the upstream vendor's body, which it encloses. */
function enclosedError(error: JsonNode): JsonNode | undefined {
  const raw = error.get('metadata').get('raw').optional();
  const text = raw?.asString();
  const body = (text !== undefined && text.length <= MAX_ERROR_BODY_BYTES && JsonNode.tryParse(text)) || raw;
  return body && errorDetails(body);
}

function describe(status: number, error: JsonNode): ProviderFailure {
  const enclosed = enclosedError(error);
  return {
    status,
    code: error.get('code').asString() ?? error.get('status').asString() ?? error.get('type').asString(),
    names: enclosed ? [...namesOf(error), ...namesOf(enclosed)] : namesOf(error),
    message: enclosed ? `${textOf(error)}: ${textOf(enclosed)}` : textOf(error),
    param: error.get('param').asString() ?? enclosed?.get('param').asString(),
    fields: readVendorFields(error),
    badCredentials: status === 401,
  };
}

/** Reads an error response in any of the usual shapes. */
export function readFailure(status: number, headers: HeaderMap, body: Buffer): ProviderFailure {
  const text = body.toString('utf8', 0, MAX_ERROR_BODY_BYTES);
  const parsed = JsonNode.tryParse(text);
  const failure = parsed
    ? describe(status, errorDetails(parsed))
    : { status, message: text.trim() || `The provider answered ${status}.`, badCredentials: status === 401 };
  const advice = headerValue(headers, 'x-should-retry');
  const shouldRetry = advice === 'true' || advice === 'false' ? advice === 'true' : undefined;
  return { ...failure, retryAfterMs: retryAfterMs(headers), shouldRetry };
}

function impliedStatus(error: JsonNode): number {
  for (const field of ['status_code', 'code', 'status']) {
    const status = Number(error.get(field).asNumber() ?? error.get(field).asString());
    if (Number.isInteger(status) && status >= 400 && status <= 599) return status;
  }
  const names = ['code', 'type', 'status'].map((field) => error.get(field).asString()).join(' ');
  return STATUSES_BY_NAME.find(([pattern]) => pattern.test(names))?.[1] ?? 500;
}

/** An error that the provider put inside a 200 or a stream. */
export function reportedError(body: JsonNode): AnswerError {
  const error = errorDetails(body);
  return new AnswerError(describe(impliedStatus(error), error), true);
}

function causeByProfile({ errors }: ModelProfile, status: number, words: string[]): ProviderFailure['knownCause'] {
  const text = words.join('\n').toLowerCase();
  return errors?.find((rule) => (rule.status ?? status) === status && text.includes(rule.match?.toLowerCase() ?? ''))
    ?.cause;
}

/** A request to an account has no model, and so no profile. */
type FailureSource = Pick<WireTarget, 'provider'> & Partial<WireTarget>;

/** Bounds a failure's text, and makes it fit for a tenant. Every failure of a provider passes through here. */
export function scrubFailure(failure: ProviderFailure, { provider, profile }: FailureSource): ProviderFailure {
  const message = scrubForTenant(failure.message, provider, MAX_MESSAGE_LENGTH);
  const original = withoutCredentials(failure.original ?? failure.message, provider, MAX_MESSAGE_LENGTH);
  const names = [failure.code ?? [], failure.names ?? []].flat().map((name) => name.slice(0, MAX_CODE_LENGTH));
  return {
    ...failure,
    message,
    original: original === message ? undefined : original,
    names: [...new Set(names)],
    knownCause: profile && causeByProfile(profile, failure.status, [...names, original]),
    code: failure.code && scrubForTenant(failure.code, provider, MAX_CODE_LENGTH),
    param: failure.param && scrubForTenant(failure.param, provider, MAX_CODE_LENGTH),
    fields: failure.fields && scrubVendorFields(failure.fields, provider),
  };
}

/** Whatever was thrown while reading an answer, as an error that is safe to show. */
export function asAnswerError(error: unknown, target: WireTarget): AnswerError {
  // A parser's message quotes the answer, which must stay out of logs.
  const reason = error instanceof Error && !(error instanceof SyntaxError) ? error.message : 'it is not valid JSON';
  const known = error instanceof AnswerError ? error : unreadable(reason.replace(/\.$/, ''));
  return new AnswerError(scrubFailure(known.failure, target), known.reported);
}

/** Runs a reader of a whole answer. Throws `AnswerError`. */
export function readSafely<Result>(body: Buffer, target: WireTarget, read: (answer: JsonNode) => Result): Result {
  try {
    return read(JsonNode.parse(body.toString()));
  } catch (error) {
    throw asAnswerError(error, target);
  }
}

export function throwIfReported(body: JsonNode): void {
  if (body.get('error').value || body.get('type').value === 'error') throw reportedError(body);
}

export function endedEarly(): AnswerError {
  return unreadable('the stream ended before the answer was complete');
}
