import { JsonNode } from '../../base/json/node.ts';
import { readFailure } from '../../dialects/shared/failures.ts';
import type { HeaderMap, ProviderFailure } from '../../dialects/wire.ts';

const MAX_DETAILED_BODY_BYTES = 64 * 1024;
const BAD_KEY_REASON = /^(?:API_KEY_|CONSUMER_SUSPENDED|SERVICE_DISABLED)/;
const BAD_KEY_MESSAGE =
  /^(?:API key (?:not valid|expired)|Your API key|Method doesn't allow unregistered callers|Permission 'aiplatform\.endpoints\.predict' denied)/;

/** A bad key is a 400 or a 403, and the time to wait is in the body. */
export function readGeminiFailure(status: number, headers: HeaderMap, body: Buffer): ProviderFailure {
  const failure = readFailure(status, headers, body);
  const parsed = JsonNode.tryParse(body.toString('utf8', 0, MAX_DETAILED_BODY_BYTES));
  const details = (parsed?.get(0).optional() ?? parsed)?.get('error').get('details').asArray() ?? [];
  const valuesOf = (field: string): string[] => details.flatMap((detail) => detail.get(field).asString() ?? []);
  const delaySeconds = Number.parseFloat(valuesOf('retryDelay')[0] ?? '');
  const isBadKey =
    valuesOf('reason').some((reason) => BAD_KEY_REASON.test(reason)) || BAD_KEY_MESSAGE.test(failure.message);
  return {
    ...failure,
    names: [...(failure.names ?? []), ...valuesOf('reason')],
    retryAfterMs: Number.isFinite(delaySeconds) ? Math.max(0, Math.ceil(delaySeconds * 1_000)) : failure.retryAfterMs,
    badCredentials: failure.badCredentials || isBadKey,
  };
}
