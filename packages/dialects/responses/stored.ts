// Reads what a vendor gives back of a response that it keeps.
import { isRecord, JsonNode } from '../../base/json/node.ts';
import type { ProviderConfig } from '../../config/schema/providers.ts';
import { scrubForTenant } from '../shared/account-details.ts';

const MAX_ERROR_LENGTH = 1_000;

/** A failed response keeps the vendor's own words, which may tell of the operator's account. Undefined if there are none. */
export function withScrubbedError(json: JsonNode, provider: ProviderConfig): string | undefined {
  const errorsOf = (root: JsonNode): unknown[] => [
    root.get('error').value,
    root.get('response').get('error').value,
    root.get('type').value === 'error' ? root.value : undefined,
  ];
  if (!errorsOf(json).some(isRecord)) return undefined;
  const copy = JsonNode.parse(json.raw());
  for (const error of errorsOf(copy).filter(isRecord)) {
    if (typeof error.message === 'string') error.message = scrubForTenant(error.message, provider, MAX_ERROR_LENGTH);
  }
  return JSON.stringify(copy.value);
}

/** Whether a model wrote this item of a conversation, and not its caller. */
export function isWrittenByModel(item: JsonNode): boolean {
  const role = item.get('role').asString();
  return role === undefined ? !item.get('type').asString()?.endsWith('_output') : role === 'assistant';
}
