import type { JsonNode } from '../../base/json/node.ts';
import { mapKey } from '../../base/map-key.ts';
import { readThinkingBlock } from '../messages/thinking.ts';
import {
  addAssistantParts,
  addInstructions,
  addUserParts,
  asksForSomething,
  cacheMarker,
  markLastPart,
  onlyText,
  readAudio,
  readContent,
  readFile,
  readFormat,
  readTool,
  sourceOfUrl,
  startRequest,
  untranslatable,
} from '../neutral/reading.ts';
import type { AssistantPart, ContentPart, NeutralRequest, Tool, ToolChoice } from '../neutral/request.ts';
import { splitToolId } from '../neutral/signatures.ts';
import type { Adjust } from '../provider.ts';
import { REASONING_FIELDS, readChatReasoning } from './read-reasoning.ts';

/** Translated, or without effect on the answer. */
const KNOWN_FIELDS = new Set(
  `model messages stream stream_options max_tokens max_completion_tokens temperature top_p top_k stop seed
  frequency_penalty presence_penalty tools tool_choice parallel_tool_calls response_format
  cache_control user service_tier metadata store safety_identifier prompt_cache_key prompt_cache_retention
  prompt_cache_options`
    .split(/\s+/)
    .concat(REASONING_FIELDS),
);
const HINT_FIELDS = new Set(['verbosity', 'prediction']);

function isOnlyText({ value }: JsonNode): boolean {
  return (Array.isArray(value) && value.length === 1 ? value[0] : value) === 'text';
}

function checkFields(fields: JsonNode, adjust: Adjust): void {
  for (const name of fields.keys()) {
    const field = fields.get(name);
    // An empty `web_search_options` switches search on.
    if (KNOWN_FIELDS.has(name) || !(name === 'web_search_options' ? field.present : asksForSomething(field))) continue;
    const isDefault = (name === 'n' && field.value === 1) || (name === 'modalities' && isOnlyText(field));
    if (HINT_FIELDS.has(name)) adjust(name);
    else if (!isDefault) untranslatable(field);
  }
}

function readBarePart(part: JsonNode): ContentPart {
  const type = part.get('type').string();
  switch (type) {
    case 'text':
    case 'refusal':
      return { type: 'text', text: part.get(type).string() };
    case 'image_url': {
      const image = part.get(type);
      const source = sourceOfUrl(image.asString() === undefined ? image.get('url') : image);
      return { type: 'image', source, detail: image.get('detail').asString() };
    }
    case 'input_audio':
      return readAudio(part.get(type));
    case 'file':
      return readFile(part.get(type));
    default:
      return untranslatable(part.get('type'));
  }
}

function readParts(message: JsonNode): ContentPart[] {
  return readContent(message.get('content'), (part) => ({ ...readBarePart(part), cache: cacheMarker(part) }));
}

function readAssistant(message: JsonNode): AssistantPart[] {
  for (const name of ['function_call', 'audio']) if (message.get(name).present) untranslatable(message.get(name));
  const parts: AssistantPart[] = message.get('thinking_blocks').asArray().map(readThinkingBlock);
  const reasoning = message.get('reasoning_content').asString();
  if (reasoning && parts.length === 0) parts.push({ type: 'reasoning', text: reasoning });
  const refusal = message.get('refusal').asString();
  if (refusal) parts.push({ type: 'text', text: refusal });
  const calls = (message.get('tool_calls').optional()?.array() ?? []).map((call): AssistantPart => {
    if (call.get('custom').present) untranslatable(call.get('type'));
    const called = call.get('function');
    return {
      type: 'toolCall',
      ...splitToolId(call.get('id').string()),
      name: called.get('name').string(),
      arguments: called.get('arguments').optional()?.string() ?? '',
    };
  });
  return [...parts, ...onlyText(readParts(message), message), ...calls];
}

function addMessage(request: NeutralRequest, message: JsonNode, adjust: Adjust): void {
  const role = message.get('role').string();
  if (role !== 'tool' && message.get('name').present) adjust('messages.name');
  if (role === 'system' || role === 'developer') {
    markLastPart(addInstructions(request, onlyText(readParts(message), message)), message);
    return;
  }
  if (role === 'user') addUserParts(request, readParts(message));
  else if (role === 'assistant') addAssistantParts(request, readAssistant(message));
  else if (role === 'tool') {
    const callId = splitToolId(message.get('tool_call_id').string()).id;
    addUserParts(request, [{ type: 'toolResult', callId, content: readParts(message) }]);
  } else untranslatable(message.get('role'));
  markLastPart(request.messages.at(-1)?.parts ?? [], message);
}

function readFunction(tool: JsonNode): Tool {
  if ((tool.get('type').value ?? 'function') !== 'function') untranslatable(tool.get('type'));
  return { ...readTool(tool.get('function'), 'parameters'), cache: cacheMarker(tool) };
}

function readToolChoice(choice: JsonNode): ToolChoice | undefined {
  const { value } = choice;
  if (!choice.present) return undefined;
  if (value === 'auto' || value === 'none' || value === 'required') return value;
  return choice.get('function').present
    ? { name: choice.get('function').get('name').string() }
    : untranslatable(choice);
}

/** No other API can allow a part of the tools, so only that part is offered. */
function readToolOffer(fields: JsonNode): Pick<NeutralRequest, 'tools' | 'toolChoice'> {
  const tools = fields.get('tools').asArray().map(readFunction);
  const choice = fields.get('tool_choice');
  if (choice.get('type').value !== 'allowed_tools') return { tools, toolChoice: readToolChoice(choice) };
  const allowed = choice.get('allowed_tools');
  const names = new Set(
    allowed
      .get('tools')
      .array()
      .map((tool) => mapKey(readFunction(tool).name)),
  );
  return {
    tools: tools.filter(({ name }) => names.has(mapKey(name))),
    toolChoice: readToolChoice(allowed.get('mode')),
  };
}

export function readChatRequest(fields: JsonNode, adjust: Adjust): NeutralRequest {
  checkFields(fields, adjust);
  const format = fields.get('response_format');
  const stop = fields.get('stop');
  const seed = fields.get('seed').optional();
  seed?.number();
  const request: NeutralRequest = {
    ...startRequest(fields, adjust),
    ...readToolOffer(fields),
    format: readFormat(format, format.get('json_schema')),
    ...readChatReasoning(fields),
    frequencyPenalty: fields.get('frequency_penalty').optional()?.number() || undefined,
    presencePenalty: fields.get('presence_penalty').optional()?.number() || undefined,
    seed: seed?.raw(),
    stop: (stop.asString() === undefined ? (stop.optional()?.array() ?? []) : [stop]).map((item) => item.string()),
  };
  for (const message of fields.get('messages').array()) addMessage(request, message, adjust);
  return request;
}
