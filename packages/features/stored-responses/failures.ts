/** A failed response keeps its vendor's own words, which may tell of the operator's account. */
import { isRecord, JsonNode } from '../../base/json/node.ts';
import { reportedError, scrubFailure } from '../../dialects/shared/failures.ts';
import { type Failure, failureOf } from '../../pipeline/attempt/failure.ts';
import type { Services } from '../../pipeline/call.ts';

/** The errors in a response, or in one of its events. */
function errorsIn(json: JsonNode): JsonNode[] {
  const places = [json.get('error'), json.get('response').get('error')];
  return [...places, ...(json.get('type').value === 'error' ? [json] : [])].filter(({ value }) => isRecord(value));
}

/** Undefined if the provider has left the configuration, and with it the secrets to look for. */
function failureIn({ current }: Services, providerName: string, error: JsonNode): Failure | undefined {
  const provider = current.config.providers[providerName];
  return provider && failureOf(providerName, scrubFailure(reportedError(error).failure, { provider }));
}

function isAboutAccount({ cause }: Failure): boolean {
  return cause === 'account' || cause === 'credentials';
}

/** The text with each error as a model call's tenant would get it. Undefined if it has none. */
export function withErrorsForTenant(services: Services, provider: string, json: JsonNode): string | undefined {
  if (errorsIn(json).length === 0) return undefined;
  const copy = JsonNode.parse(json.raw());
  for (const error of errorsIn(copy)) {
    const failure = failureIn(services, provider, error);
    const message = failure?.detail ?? 'The provider is no longer configured.';
    Object.assign(error.value as object, { message }, failure && isAboutAccount(failure) && { code: 'server_error' });
  }
  return JSON.stringify(copy.value);
}

/** Tells the operator what the tenant is not told. */
export function logWithheld(services: Services, provider: string, response: JsonNode): void {
  for (const error of errorsIn(response)) {
    const failure = failureIn(services, provider, error);
    if (failure === undefined || !isAboutAccount(failure)) continue;
    const cause = failure.reported?.original ?? failure.reported?.message;
    services.logger.warn({ provider, cause }, "a provider's account failed a background response");
  }
}
