// Reads what a vendor gives back of a conversation that it keeps.
import type { JsonNode } from '../../base/json/node.ts';

/** Whether a model wrote this item of a conversation, and not its caller. */
export function isWrittenByModel(item: JsonNode): boolean {
  const role = item.get('role').asString();
  return role === undefined ? !item.get('type').asString()?.endsWith('_output') : role === 'assistant';
}
