// Takes out what other providers' turns left in a history that passes through. The target would look their ids up, or try
// to decrypt their reasoning, and fail.
import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import { isWrapped } from '../neutral/signatures.ts';
import { repairToolId } from '../passthrough/exchange.ts';
import type { RequestBody } from '../request/body.ts';
import { UnsupportedError, type WireTarget } from '../wire.ts';
import { GATEWAY_ITEM_ID } from './items.ts';
import { referencedId } from './references.ts';

const ACCEPTED_TOOL_ID = /^.{1,64}$/s;
/** The provider ran these tools itself, and their items mean nothing without their ids. */
const HOSTED_ITEM = /^(?:(?:web_search|file_search|code_interpreter|image_generation|mcp)_call|mcp_list_tools)$/;

const WHOLE_WITHOUT_ID = new Set(['message', 'function_call', 'custom_tool_call']);

function isOtherAccounts({ readersOfItems }: RequestBody, index: number, { providerName }: WireTarget): boolean {
  return readersOfItems.get(index)?.has(providerName) === false;
}

function isMadeByCaller(item: JsonNode, type: string): boolean {
  return type === 'message' ? item.get('role').value !== 'assistant' : type.endsWith('_output');
}

/** A compaction stands for the conversation before it, so a target that cannot read it must not answer without it. */
export function checkCompactions(body: RequestBody, target: WireTarget): void {
  const input = body.latin1View.get('input');
  for (const index of body.readersOfItems.keys()) {
    if (input.get(index).get('type').value === 'compaction' && isOtherAccounts(body, index, target))
      throw new UnsupportedError(
        `\`input[${index}]\` is a compaction that only another provider's account can decrypt`,
      );
  }
}

export function repairHistory(body: RequestBody, splice: Splice, target: WireTarget): void {
  // OpenAI refuses an item that it knows by its id, unless the reasoning that led to it comes too.
  let hasLostReasoning = false;
  splice.removeItems(body.latin1View.get('input'), (item, index) => {
    if (referencedId(item) !== undefined) return false;
    const type = item.get('type').asString() ?? 'message';
    const isForeign = GATEWAY_ITEM_ID.test(item.get('id').asString() ?? '') || isOtherAccounts(body, index, target);
    if (type === 'reasoning') {
      hasLostReasoning = isForeign || isWrapped(item.get('encrypted_content').asString());
      return hasLostReasoning;
    }
    if (isMadeByCaller(item, type)) hasLostReasoning = false;
    if ((isForeign || hasLostReasoning) && HOSTED_ITEM.test(type)) return true;
    if (isForeign || (hasLostReasoning && WHOLE_WITHOUT_ID.has(type)))
      splice.removeMembers(item, (name) => name === 'id');
    repairToolId(body, splice, item.get('call_id'), ACCEPTED_TOOL_ID);
    return false;
  });
}
