// Finds the objects that an answer shows. It reads only places that the vendor fills, and never what the model wrote.
import type { JsonNode } from '../../base/json/node.ts';
import { recordedConversationId, type VendorObject } from '../../contracts/objects.ts';
import { containerIdOf } from '../../dialects/responses/facts.ts';
import { GATEWAY_ITEM_ID } from '../../dialects/responses/items.ts';
import type { DialectName } from '../../dialects/wire.ts';
import { encryptedContentOf } from './encrypted.ts';
import { isAlwaysLookedUp } from './items.ts';

export interface ShownObject extends VendorObject {
  /** The container that a file is in. */
  containerId?: string;
}

/** Reads the answer to one request. */
export interface AnswerReader {
  /** Matches in every answer or event that `objectsIn` must see, so that the rest need no parsing. */
  notable: RegExp;
  /** Takes a whole answer, or an event of a stream. */
  objectsIn(json: JsonNode): ShownObject[];
}

/** The tools beside which Anthropic may start a container. Its web tools run code to filter what they find. */
const CONTAINER_TOOL = /^(?:code_|web_(?:search|fetch)_\d{8})/;
/** The tools of Responses that start a container, or whose items are looked up even under `store: false`. */
const HOSTED_TOOL = /^(?:code_|shell$|mcp$|file_search$)/;
const CODE_RESULT = /^(?:bash_)?code_execution_tool_result$/;
const FILE_ANNOTATIONS = new Set<unknown>(['container_file_citation', 'file_path']);

const CONTAINER_OR_FILE = /"(?:container|container_id|file_id)"/;
const STORED_ITEM = /"(?:output|response\.output_item\.(?:added|done)|container_id|file_id)"/;

function shown(kind: string, id: string | undefined, containerId?: string): ShownObject[] {
  return id ? [{ kind, id, containerId }] : [];
}

function hasTool(holder: JsonNode, types: RegExp): boolean {
  const isOne = (tool: JsonNode): boolean => types.test(tool.get('type').asString() ?? '');
  return holder.get('tools').asArray().some(isOne);
}

function filesOfAnnotation(annotation: JsonNode): ShownObject[] {
  if (!FILE_ANNOTATIONS.has(annotation.get('type').value)) return [];
  return shown('file', annotation.get('file_id').asString(), annotation.get('container_id').asString());
}

function objectsOfItem(item: JsonNode, isStored: boolean): ShownObject[] {
  const id = item.get('id').asString() ?? '';
  const parts = item.get('content').asArray();
  const needsOwner = isStored || isAlwaysLookedUp(item.get('type').asString() ?? '');
  return [
    ...(needsOwner && !GATEWAY_ITEM_ID.test(id) ? shown('item', id) : []),
    ...shown('container', containerIdOf(item)),
    ...parts.flatMap((part) => part.get('annotations').asArray()).flatMap(filesOfAnnotation),
  ];
}

function itemsIn(json: JsonNode): JsonNode[] {
  return [json.get('item'), ...(json.get('response').optional() ?? json).get('output').asArray()];
}

function responsesReader(fields: JsonNode): AnswerReader | undefined {
  const isStored = fields.get('store').value !== false;
  const mayUseHostedTool = (): boolean =>
    fields.get('prompt').present ||
    fields.get('multi_agent').present ||
    [fields, ...fields.get('input').asArray()].some((holder) => hasTool(holder, HOSTED_TOOL));
  if (!isStored && !mayUseHostedTool()) return undefined;
  return {
    notable: STORED_ITEM,
    objectsIn(json) {
      return [
        ...itemsIn(json).flatMap((item) => objectsOfItem(item, isStored)),
        ...filesOfAnnotation(json.get('annotation')),
      ];
    },
  };
}

/** An item's encrypted content is not whole until the item is done. */
export const ENCRYPTED_READER: AnswerReader = {
  notable: /"encrypted_content"/,
  objectsIn(json) {
    if (json.get('type').value === 'response.output_item.added') return [];
    return itemsIn(json).flatMap((item) => encryptedContentOf(item) ?? []);
  },
};

/** A conversation is made at the vendor, and becomes the first tenant's that adds to it. */
export function conversationReader(id: string): AnswerReader {
  return { notable: /"output"/, objectsIn: () => shown('conversation', recordedConversationId(id)) };
}

/** One reader that finds what any of these does. */
export function combined(readers: AnswerReader[]): AnswerReader | undefined {
  if (readers.length <= 1) return readers[0];
  return {
    notable: new RegExp(readers.map(({ notable }) => notable.source).join('|')),
    objectsIn: (json) => readers.flatMap((reader) => reader.objectsIn(json)),
  };
}

function filesOfBlock(block: JsonNode): ShownObject[] {
  if (!CODE_RESULT.test(block.get('type').asString() ?? '')) return [];
  const outputs = block.get('content').get('content').asArray();
  return outputs.flatMap((output) => shown('file', output.get('file_id').asString()));
}

/** A message can define a tool of any type too, in a `tool_addition` or in a compaction's `tool_changes`. */
function mayStartContainer(fields: JsonNode): boolean {
  return (
    fields.get('container').present || hasTool(fields, CONTAINER_TOOL) || fields.raw().includes('"tool_definition"')
  );
}

function messagesReader(fields: JsonNode): AnswerReader | undefined {
  // With `diagnostics`, Anthropic keeps a fingerprint of the prompt under the answer's id.
  const isKept = fields.get('diagnostics').present;
  if (!isKept && !mayStartContainer(fields)) return undefined;
  return {
    notable: isKept ? /"(?:message|container|file_id)"/ : CONTAINER_OR_FILE,
    objectsIn(json) {
      const message = json.get('message').optional() ?? json.get('delta').optional() ?? json;
      return [
        ...(isKept ? shown('message', message.get('id').asString()) : []),
        ...shown('container', message.get('container').get('id').asString()),
        ...[json.get('content_block'), ...message.get('content').asArray()].flatMap(filesOfBlock),
      ];
    },
  };
}

function audioOfChoice(choice: JsonNode): ShownObject[] {
  const message = choice.get('delta').optional() ?? choice.get('message');
  return shown('audio', message.get('audio').get('id').asString());
}

function chatReader(fields: JsonNode): AnswerReader | undefined {
  if (!fields.get('audio').present) return undefined;
  return { notable: /"audio"/, objectsIn: (json) => json.get('choices').asArray().flatMap(audioOfChoice) };
}

/** Each takes a request's fields, and gives no reader if the request can make no object. */
export const ANSWER_READERS: Partial<Record<DialectName, (fields: JsonNode) => AnswerReader | undefined>> = {
  chat: chatReader,
  messages: messagesReader,
  responses: responsesReader,
};
