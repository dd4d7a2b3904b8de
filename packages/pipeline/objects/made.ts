// Finds the objects that an answer shows. It reads only places that the vendor fills, and never what the model wrote.
import type { JsonNode } from '../../base/json/node.ts';
import { recordedIdOf, type VendorObject } from '../../contracts/objects.ts';
import { containerIdOf } from '../../dialects/responses/facts.ts';
import { GATEWAY_ITEM_ID } from '../../dialects/responses/items.ts';
import type { DialectName } from '../../dialects/wire.ts';
import { isAlwaysLookedUp, isStoredRequest } from './items.ts';

export interface ShownObject extends VendorObject {
  /** The container that a file is in. */
  containerId?: string;
  /** It stood in a list of items, which may be the caller's own input. */
  isListed?: boolean;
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
const STORED_ITEM = /"(?:output|response\.created|response\.output_item\.(?:added|done)|container_id|file_id)"/;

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

export function itemsIn(json: JsonNode): JsonNode[] {
  return [json.get('item'), ...(json.get('response').optional() ?? json).get('output').asArray()];
}

/** Every event that has the response has its id, from the first on. */
function responseIn(json: JsonNode): ShownObject[] {
  const id = (json.get('response').optional() ?? json).get('id').asString() ?? '';
  return GATEWAY_ITEM_ID.test(id) ? [] : shown('response', id);
}

function objectsOfResponse(json: JsonNode, isStored: boolean): ShownObject[] {
  return [
    ...(isStored ? responseIn(json) : []),
    ...itemsIn(json).flatMap((item) => objectsOfItem(item, isStored)),
    ...filesOfAnnotation(json.get('annotation')),
  ];
}

function responsesReader(fields: JsonNode): AnswerReader | undefined {
  const isStored = isStoredRequest(fields.value as Record<string, unknown>);
  const mayUseHostedTool = (): boolean =>
    fields.get('prompt').present ||
    fields.get('multi_agent').present ||
    [fields, ...fields.get('input').asArray()].some((holder) => hasTool(holder, HOSTED_TOOL));
  if (!isStored && !mayUseHostedTool()) return undefined;
  return { notable: STORED_ITEM, objectsIn: (json) => objectsOfResponse(json, isStored) };
}

/** A foreign conversation becomes the first tenant's that adds to it. */
export function conversationReader(id: string): AnswerReader {
  const conversation = shown('conversation', recordedIdOf({ kind: 'conversation', id }));
  return { notable: /"output"/, objectsIn: () => conversation };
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

function objectsOfMessage(json: JsonNode, isKept: boolean): ShownObject[] {
  const message = json.get('message').optional() ?? json.get('delta').optional() ?? json;
  return [
    ...(isKept ? shown('message', message.get('id').asString()) : []),
    ...shown('container', message.get('container').get('id').asString()),
    ...[json.get('content_block'), ...message.get('content').asArray()].flatMap(filesOfBlock),
  ];
}

function messagesReader(fields: JsonNode): AnswerReader | undefined {
  // Under the answer's id, Anthropic keeps a `thread`, and with `diagnostics` a fingerprint of the prompt.
  const isKept = fields.get('diagnostics').present || fields.get('thread').present;
  if (!isKept && !mayStartContainer(fields)) return undefined;
  return {
    notable: isKept ? /"(?:message|container|file_id)"/ : CONTAINER_OR_FILE,
    objectsIn: (json) => objectsOfMessage(json, isKept),
  };
}

function audioOfChoice(choice: JsonNode): ShownObject[] {
  const message = choice.get('delta').optional() ?? choice.get('message');
  return shown('audio', message.get('audio').get('id').asString());
}

function objectsOfCompletion(json: JsonNode): ShownObject[] {
  return json.get('choices').asArray().flatMap(audioOfChoice);
}

function chatReader(fields: JsonNode): AnswerReader | undefined {
  if (!fields.get('audio').present) return undefined;
  return { notable: /"audio"/, objectsIn: objectsOfCompletion };
}

/** Each takes a request's fields, and gives no reader if the request can make no object. */
export const ANSWER_READERS: Partial<Record<DialectName, (fields: JsonNode) => AnswerReader | undefined>> = {
  chat: chatReader,
  messages: messagesReader,
  responses: responsesReader,
};

/** Of a listed item only its own id counts, since the caller may have written the containers and files that it names. */
function objectsOfStored(json: JsonNode): ShownObject[] {
  const isOneItem = json.get('id').present && json.get('type').present;
  const listed = isOneItem ? [json] : json.get('data').asArray();
  const items = listed.flatMap((item) => shown('item', item.get('id').asString()));
  if (listed.length > 0) return items.map((item) => ({ ...item, isListed: true }));
  const response = json.get('response').optional() ?? json;
  const isStored = response.get('store').value !== false || response.get('background').value === true;
  return objectsOfResponse(json, isStored);
}

const READERS_WITHOUT_REQUEST: Partial<Record<DialectName, (json: JsonNode) => ShownObject[]>> = {
  chat: objectsOfCompletion,
  messages: (json) => objectsOfMessage(json, json.get('diagnostics').present),
  responses: objectsOfStored,
};

/** For an answer, an event or a list of items whose request is no longer at hand. */
export function objectsShownIn(dialect: DialectName, json: JsonNode): ShownObject[] {
  return READERS_WITHOUT_REQUEST[dialect]?.(json) ?? [];
}
