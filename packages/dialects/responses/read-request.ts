import type { JsonNode } from '../../base/json/node.ts';
import { unlessEmpty } from '../../base/json/write.ts';
import {
  addAssistantParts,
  addInstructions,
  addUserParts,
  cacheMarker,
  checkFields,
  distinctTools,
  onlyText,
  readAudio,
  readContent,
  readEffort,
  readFile,
  readFormat,
  sourceOfUrl,
  startRequest,
  untranslatable,
} from '../neutral/reading.ts';
import type { ContentPart, NeutralRequest } from '../neutral/request.ts';
import { splitToolId } from '../neutral/signatures.ts';
import type { Adjust } from '../provider.ts';
import { UnsupportedError } from '../wire.ts';
import { readCallItem, readReasoningItem } from './items.ts';
import { HOW_TO_CONTINUE, referencesOf } from './references.ts';
import { readToolChoice, readTools, TOOL_SEARCH } from './tools.ts';

/** Translated, or without effect on the answer. */
const KNOWN_FIELDS = new Set(
  `model input instructions stream stream_options max_output_tokens temperature top_p top_k tools tool_choice
  parallel_tool_calls text reasoning user service_tier metadata client_metadata include safety_identifier
  prompt_cache_key prompt_cache_retention prompt_cache_options cache_control truncation max_tool_calls`.split(/\s+/),
);
const REFUSED_FIELDS = new Set(['conversation', 'prompt', 'top_logprobs', 'moderation']);

function readBarePart(part: JsonNode): ContentPart {
  switch (part.get('type').string()) {
    case 'input_text':
    case 'output_text':
    case 'text':
      return { type: 'text', text: part.get('text').string() };
    case 'refusal':
      return { type: 'text', text: part.get('refusal').string() };
    case 'input_image':
      if (part.get('file_id').present) untranslatable(part.get('file_id'));
      return { type: 'image', source: sourceOfUrl(part.get('image_url')), detail: part.get('detail').asString() };
    case 'input_file':
      return readFile(part);
    case 'input_audio':
      return readAudio(part.get('input_audio'));
    default:
      return untranslatable(part.get('type'));
  }
}

export function readParts(content: JsonNode): ContentPart[] {
  return readContent(content, (part) => ({ ...readBarePart(part), cache: cacheMarker(part) }));
}

function addMessage(request: NeutralRequest, item: JsonNode): void {
  const role = item.get('role').string();
  const parts = readParts(item.get('content'));
  if (role === 'user') addUserParts(request, parts);
  else if (role === 'assistant') addAssistantParts(request, onlyText(parts, item));
  else if (role === 'system' || role === 'developer') addInstructions(request, onlyText(parts, item));
  else item.get('role').expected('"user", "assistant", "system" or "developer"');
}

function addResult(request: NeutralRequest, item: JsonNode, content: ContentPart[]): void {
  addUserParts(request, [{ type: 'toolResult', callId: splitToolId(item.get('call_id').string()).id, content }]);
}

/** Gives their names. Those that arrive once the conversation has begun are deferred, since the item loads them. */
function addTools(request: NeutralRequest, item: JsonNode, adjust: Adjust): string[] {
  const tools = readTools(item.get('tools').asArray(), adjust);
  const isDeferred = request.messages.length > 0 || undefined;
  for (const tool of tools) request.tools.push({ ...tool, isDeferred });
  return tools.map(({ name }) => name);
}

function addItem(request: NeutralRequest, item: JsonNode, adjust: Adjust): void {
  switch (item.get('type').value ?? 'message') {
    case 'message':
      addMessage(request, item);
      break;
    case 'reasoning':
      addAssistantParts(request, [readReasoningItem(item)]);
      break;
    case 'function_call':
    case 'custom_tool_call':
      addAssistantParts(request, [readCallItem(item)]);
      break;
    case 'function_call_output':
    case 'custom_tool_call_output':
      addResult(request, item, readParts(item.get('output')));
      break;
    case 'tool_search_call': {
      const call = { ...splitToolId(item.get('call_id').string()), arguments: item.get('arguments').raw() };
      addAssistantParts(request, [{ type: 'toolCall', name: TOOL_SEARCH, ...call }]);
      break;
    }
    case 'tool_search_output': {
      const names = addTools(request, item, adjust);
      const text = `Tools found: ${names.join(', ') || 'none'}`;
      addResult(request, item, [{ type: 'text', text, loadsTools: unlessEmpty(names) }]);
      break;
    }
    case 'additional_tools': {
      const loadsTools = addTools(request, item, adjust);
      if (loadsTools.length === 0 || request.messages.length === 0) break;
      addInstructions(request, [{ type: 'text', text: `Tools added: ${loadsTools.join(', ')}`, loadsTools }]);
      break;
    }
    // The answer that follows a search says what it found.
    case 'web_search_call':
      adjust('input.web_search_call');
      break;
    case 'configuration_update':
      break;
    default:
      untranslatable(item.get('type'));
  }
}

/** A `configuration_update` in the input changes a setting from its place on. */
function latestSetting(fields: JsonNode, group: string, name: string): JsonNode {
  const settingOf = (holder: JsonNode): JsonNode => holder.get(group).get(name);
  const isUpdate = (item: JsonNode): boolean =>
    item.get('type').value === 'configuration_update' && settingOf(item).present;
  return settingOf(fields.get('input').asArray().findLast(isUpdate) ?? fields);
}

function readReasoning(fields: JsonNode, adjust: Adjust): Pick<NeutralRequest, 'reasoning' | 'showsReasoning'> {
  const settings = fields.get('reasoning');
  if ((settings.get('mode').value ?? 'standard') !== 'standard') adjust('reasoning.mode');
  if ((settings.get('context').value ?? 'auto') !== 'auto') adjust('reasoning.context');
  return {
    reasoning: readEffort(latestSetting(fields, 'reasoning', 'effort')),
    showsReasoning: settings.get('summary').present || settings.get('generate_summary').present || undefined,
  };
}

export function readResponsesRequest(fields: JsonNode, adjust: Adjust): NeutralRequest {
  const [reference] = referencesOf(fields);
  if (reference !== undefined) {
    const what = reference.param === 'input' ? 'item_reference' : reference.param;
    throw new UnsupportedError(`this provider cannot look up \`${what}\`. ${HOW_TO_CONTINUE}`);
  }
  if (fields.get('background').value === true)
    throw new UnsupportedError("`background` needs a provider's own Responses API, such as OpenAI's");
  checkFields(fields, KNOWN_FIELDS, REFUSED_FIELDS, adjust);
  for (const extra of fields.get('include').asArray())
    if (extra.asString()?.endsWith('logprobs')) untranslatable(extra);
  if (fields.get('truncation').value === 'auto') adjust('truncation');
  if (fields.get('text').get('verbosity').present) adjust('text.verbosity');
  const format = latestSetting(fields, 'text', 'format');
  const request: NeutralRequest = {
    ...startRequest(fields, adjust),
    system: onlyText(readParts(fields.get('instructions')), fields.get('instructions')),
    tools: readTools(fields.get('tools').asArray(), adjust),
    toolChoice: readToolChoice(fields.get('tool_choice')),
    format: readFormat(format, format),
    ...readReasoning(fields, adjust),
  };
  const input = fields.get('input');
  if (typeof input.value === 'string') addUserParts(request, readParts(input));
  for (const item of input.asArray()) addItem(request, item, adjust);
  return { ...request, tools: distinctTools(request.tools) };
}
