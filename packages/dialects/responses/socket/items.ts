// Runs of a conversation's items, kept as bytes so that a history is joined without being parsed again.
import type { JsonNode } from '../../../base/json/node.ts';
import { isItemReference } from '../inspect.ts';

export interface Items {
  /** The items' JSON with commas between them, and no brackets. */
  json: Buffer;
  /** The ids of the tool calls among them, and of the calls that the results among them answer. */
  callIds: string[];
  answeredIds: string[];
  /** One of them only names an item that a provider keeps. */
  hasReferences: boolean;
}

/** The item with which a caller answers each kind of call. */
const ANSWER_TYPES = new Map<unknown, string>([
  ['function_call', 'function_call_output'],
  ['custom_tool_call', 'custom_tool_call_output'],
  ['computer_call', 'computer_call_output'],
  ['local_shell_call', 'local_shell_call_output'],
  ['shell_call', 'shell_call_output'],
  ['apply_patch_call', 'apply_patch_call_output'],
  ['tool_search_call', 'tool_search_output'],
]);
const RESULT_TYPES = new Set<unknown>(ANSWER_TYPES.values());

const COMMA = Buffer.from(',');

function callIdsIn(items: JsonNode[], types: { has(type: unknown): boolean }, encoding: BufferEncoding): string[] {
  const ids = items.filter((item) => types.has(item.get('type').value)).map((item) => item.get('call_id'));
  return ids.flatMap((id) =>
    id.asString() === undefined ? [] : JSON.parse(Buffer.from(id.raw(), encoding).toString()),
  );
}

/** `encoding` is the one in which the nodes' document was read. */
export function itemsOf(items: JsonNode[], encoding: 'latin1' | 'utf8'): Items {
  return {
    json: Buffer.from(items.map((item) => item.raw()).join(','), encoding),
    callIds: callIdsIn(items, ANSWER_TYPES, encoding),
    answeredIds: callIdsIn(items, RESULT_TYPES, encoding),
    hasReferences: items.some(isItemReference),
  };
}

export function joinItems(runs: Items[]): Buffer {
  const pieces = runs.flatMap(({ json }) => (json.length === 0 ? [] : [COMMA, json]));
  return Buffer.concat([Buffer.from('['), ...pieces.slice(1), Buffer.from(']')]);
}

/** The part of a response's output that a provider will take back as input. */
export function resendableOutput(output: JsonNode[], isStored: boolean): Items {
  const isReasoning = (item: JsonNode): boolean => item.get('type').value === 'reasoning';
  // OpenAI refuses reasoning that led to nothing, and would look up reasoning that is only an id.
  const isLost = (item: JsonNode): boolean =>
    !isStored && isReasoning(item) && !item.get('encrypted_content').present && !item.get('content').get(0).present;
  const said = output.slice(0, output.findLastIndex((item) => !isReasoning(item)) + 1);
  return itemsOf(
    said.filter((item) => !isLost(item)),
    'utf8',
  );
}

/** What the caller must send before the model can go on, in the form of `response.steer.pending`. */
export function requiredInputOf(output: JsonNode[]): object[] {
  const answered = new Set(callIdsIn(output, RESULT_TYPES, 'utf8'));
  return output.flatMap((item): object[] => {
    const kind = item.get('type').value;
    if (kind === 'mcp_approval_request')
      return [{ type: 'mcp_approval_response', approval_request_id: item.get('id').value }];
    const type = ANSWER_TYPES.get(kind);
    const id = item.get('call_id').asString();
    if (type === undefined || id === undefined || answered.has(id)) return [];
    return [{ type, call_id: id, name: item.get('name').asString() }];
  });
}
