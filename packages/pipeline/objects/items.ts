// Tells which items of a Responses request make the vendor look their ids up.
import { GATEWAY_ITEM_ID } from '../../dialects/responses/items.ts';
import type { Use } from './uses.ts';

/** For each type of item that can stand on its own, the fields of which one holds its content. */
const CONTENT_FIELDS = new Map<string, string[]>([
  ['message', ['content']],
  ['reasoning', ['encrypted_content']],
  ['compaction', ['encrypted_content']],
  ['function_call', ['arguments']],
  ['custom_tool_call', ['input']],
  ['local_shell_call', ['action']],
  ['shell_call', ['action']],
  ['computer_call', ['action', 'actions']],
  ['apply_patch_call', ['operation']],
  ['tool_search_call', ['arguments']],
]);

/** With this field an item looks whole, though its vendor may keep more of it. Coding agents send such items too. */
const PARTIAL_FIELDS = new Map([
  ['reasoning', 'content'],
  ['web_search_call', 'action'],
  ['image_generation_call', 'result'],
]);

/** The vendor keeps more of these than a request shows, such as what a search found. */
const HOSTED_TYPE = /^mcp_|_call$/;

/** Whether an item of this type is looked up when it is sent back, however whole it is and whatever `store` says. */
export function isAlwaysLookedUp(type: string): boolean {
  return HOSTED_TYPE.test(type) && !CONTENT_FIELDS.has(type) && !PARTIAL_FIELDS.has(type);
}

/** The vendor keeps a background response for a while, and a conversation's items, whatever `store` says. */
export function isStoredRequest({ store, background, conversation }: Record<string, unknown>): boolean {
  return store !== false || background === true || (conversation !== undefined && conversation !== null);
}

function isFilled(content: unknown): boolean {
  if (typeof content === 'string' || Array.isArray(content)) return content.length > 0;
  return content !== undefined && content !== null;
}

/**
 * Undefined if the item's id needs no check. That is so for nearly all that a coding agent sends, since it has the
 * vendor store nothing, and sends each item whole.
 */
export function useOfItem(item: Record<string, unknown>, isStored: boolean): Use | undefined {
  if (typeof item.id !== 'string' || GATEWAY_ITEM_ID.test(item.id)) return undefined;
  const type = item.type ?? (typeof item.role === 'string' ? 'message' : 'item_reference');
  if (type === 'item_reference' || typeof type !== 'string') return 'required';
  const isWhole = CONTENT_FIELDS.get(type)?.some((field) => isFilled(item[field])) ?? !HOSTED_TYPE.test(type);
  if (isWhole) return isStored ? 'quoted' : undefined;
  const partial = PARTIAL_FIELDS.get(type);
  return !isStored && partial !== undefined && isFilled(item[partial]) ? 'quoted' : 'recalled';
}
