import type { JsonNode } from '../../base/json/node.ts';
import {
  addAssistantParts,
  addInstructions,
  addUserParts,
  cacheMarker,
  checkFields,
  distinctTools,
  onlyText,
  readContent,
  readFormat,
  readTool,
  startRequest,
  untranslatable,
} from '../neutral/reading.ts';
import type {
  AssistantPart,
  ContentPart,
  MediaSource,
  NeutralRequest,
  TextPart,
  Tool,
  ToolChoice,
  UserPart,
} from '../neutral/request.ts';
import { splitToolId } from '../neutral/signatures.ts';
import type { Adjust } from '../provider.ts';
import { withoutBillingLine } from './billing-line.ts';
import { readThinkingBlock, readThinkingSetting } from './thinking.ts';

const KNOWN_FIELDS = new Set(
  `model messages system max_tokens stream temperature top_p top_k stop_sequences tools tool_choice thinking
  output_config output_format cache_control metadata service_tier`.split(/\s+/),
);
const REFUSED_FIELDS = new Set(['mcp_servers', 'container', 'compaction', 'thread', 'inference_geo']);

function readSource(source: JsonNode): MediaSource {
  const type = source.get('type').string();
  if (type === 'url') return { kind: 'url', url: source.get('url').string() };
  if (type !== 'base64') untranslatable(source.get('type'));
  return { kind: 'base64', mediaType: source.get('media_type').string(), data: source.get('data').string() };
}

function readDocument(block: JsonNode): ContentPart[] {
  const title = block.get('title').asString();
  const citable = block.get('citations').get('enabled').value === true ? { title } : undefined;
  const source = block.get('source');
  const type = source.get('type').value;
  const cache = cacheMarker(block);
  const isText = type === 'text' || type === 'content';
  const labels = (isText ? ['title', 'context'] : ['context']).flatMap((name): ContentPart[] => {
    const text = block.get(name).asString();
    return text ? [{ type: 'text', text }] : [];
  });
  if (type === 'text') return [...labels, { type: 'text', text: source.get('data').string(), cache, citable }];
  if (type !== 'content')
    return [...labels, { type: 'document', source: readSource(source), name: title, cache, citable }];
  const chunks = readContent(source.get('content'), readContentBlock);
  return [...labels, ...(citable ? chunks.map((chunk) => ({ ...chunk, citable: { isChunk: true } })) : chunks)];
}

function loadingOf(name: string): TextPart {
  return { type: 'text', text: `The tool ${name} is available.`, loadsTools: [name] };
}

function readContentBlock(block: JsonNode): ContentPart[] {
  const cache = cacheMarker(block);
  switch (block.get('type').string()) {
    case 'text':
      return [{ type: 'text', text: block.get('text').string(), cache }];
    case 'image':
      return [{ type: 'image', source: readSource(block.get('source')), cache }];
    case 'document':
      return readDocument(block);
    case 'tool_reference':
      return [{ ...loadingOf(block.get('tool_name').string()), cache }];
    default:
      return untranslatable(block.get('type'));
  }
}

function readUserBlock(block: JsonNode): UserPart[] {
  if (block.get('type').value !== 'tool_result') return readContentBlock(block);
  return [
    {
      type: 'toolResult',
      callId: splitToolId(block.get('tool_use_id').string()).id,
      content: readContent(block.get('content'), readContentBlock),
      isError: block.get('is_error').value === true || undefined,
      cache: cacheMarker(block),
    },
  ];
}

/** Undefined for a block that only Anthropic understands, such as the work of a server tool. */
export function readAssistantBlock(block: JsonNode): AssistantPart | undefined {
  const cache = cacheMarker(block);
  switch (block.get('type').value) {
    case 'text':
      return { type: 'text', text: block.get('text').string(), cache };
    case 'thinking':
    case 'redacted_thinking':
      return readThinkingBlock(block);
    case 'tool_use': {
      const text = block.get('input').optional()?.raw() ?? '{}';
      return {
        type: 'toolCall',
        ...splitToolId(block.get('id').string()),
        name: block.get('name').string(),
        arguments: text,
        cache,
      };
    }
    default:
      return undefined;
  }
}

function readCallerTool(tool: JsonNode): Tool {
  if ((tool.get('type').value ?? 'custom') !== 'custom') untranslatable(tool.get('type'));
  const isDeferred = tool.get('defer_loading').value === true || undefined;
  return { ...readTool(tool, 'input_schema'), cache: cacheMarker(tool), isDeferred };
}

/** A tool that is removed stays on offer, since taking it off the list would change the prefix. */
function readSystemBlock(request: NeutralRequest, block: JsonNode, adjust: Adjust): ContentPart[] {
  const type = block.get('type').value;
  if (type !== 'tool_addition' && type !== 'tool_removal') return readContentBlock(block);
  const tool = block.get('tool');
  const definition = tool.get('definition').optional();
  if (definition) request.tools.push({ ...readCallerTool(definition), isDeferred: true });
  else if (tool.get('type').value !== 'tool_reference') untranslatable(tool.get('type'));
  const name = (definition ?? tool).get('name').string();
  const cache = cacheMarker(block);
  if (type === 'tool_addition') return [{ ...loadingOf(name), cache }];
  adjust(type);
  return [{ type: 'text', text: `The tool ${name} is no longer available.`, cache }];
}

function addMessage(request: NeutralRequest, message: JsonNode, adjust: Adjust): void {
  const content = message.get('content');
  const role = message.get('role');
  if (role.value === 'user') addUserParts(request, readContent(content, readUserBlock));
  else if (role.value === 'assistant') {
    const parts = readContent(content, (block) => readAssistantBlock(block) ?? untranslatable(block.get('type')));
    addAssistantParts(request, parts);
  } else if (role.value === 'system') {
    if (message.get('clear_at').value === 'next_user_message') adjust('messages.clear_at');
    const parts = readContent(content, (block) => readSystemBlock(request, block, adjust));
    addInstructions(request, onlyText(parts, message));
  } else role.expected('"user" or "assistant"');
}

/** A system message can change the effort from its place on. The models that take an effort think unless told not to. */
function readReasoning(fields: JsonNode, adjust: Adjust): Pick<NeutralRequest, 'reasoning' | 'showsReasoning'> {
  const effort = [fields, ...fields.get('messages').asArray()]
    .map((holder) => holder.get('output_config').get('effort').asString())
    .findLast((each) => each !== undefined);
  const thinking = readThinkingSetting(fields.get('thinking')) ?? (effort ? { enabled: true } : undefined);
  if (effort && !thinking?.enabled) adjust('output_config.effort');
  const display = fields.get('thinking').get('display').asString();
  return {
    reasoning: thinking && { ...thinking, effort },
    showsReasoning: display ? display !== 'omitted' : undefined,
  };
}

function readToolChoice(choice: JsonNode): ToolChoice | undefined {
  const type = choice.optional()?.get('type').string();
  if (type === undefined || type === 'auto' || type === 'none') return type;
  if (type === 'any') return 'required';
  return type === 'tool' ? { name: choice.get('name').string() } : untranslatable(choice.get('type'));
}

export function readMessagesRequest(fields: JsonNode, adjust: Adjust): NeutralRequest {
  checkFields(fields, KNOWN_FIELDS, REFUSED_FIELDS, adjust);
  const output = fields.get('output_config');
  const written = output.get('format').optional() ?? fields.get('output_format');
  const format = readFormat(written, written);
  if (output.get('task_budget').present) adjust('output_config.task_budget');
  const request: NeutralRequest = {
    ...startRequest(fields, adjust),
    system: withoutBillingLine(onlyText(readContent(fields.get('system'), readContentBlock), fields.get('system'))),
    tools: fields.get('tools').asArray().map(readCallerTool),
    toolChoice: readToolChoice(fields.get('tool_choice')),
    parallelToolCalls: fields.get('tool_choice').get('disable_parallel_tool_use').value === true ? false : undefined,
    // Anthropic always enforces a schema.
    format: format?.type === 'schema' ? { ...format, strict: true } : format,
    ...readReasoning(fields, adjust),
    stop: (fields.get('stop_sequences').optional()?.array() ?? []).map((sequence) => sequence.string()),
  };
  for (const message of fields.get('messages').array()) addMessage(request, message, adjust);
  return { ...request, tools: distinctTools(request.tools) };
}
