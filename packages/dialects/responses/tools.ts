import { createHash } from 'node:crypto';
import type { JsonNode } from '../../base/json/node.ts';
import { type MapKey, mapKey } from '../../base/map-key.ts';
import { readTool, untranslatable } from '../neutral/reading.ts';
import type { Tool, ToolChoice } from '../neutral/request.ts';
import type { Adjust } from '../provider.ts';
import { isRunByCaller } from '../request/content-summary.ts';

export const TOOL_SEARCH = 'tool_search';

const MAX_NAME_LENGTH = 64;
const MAX_NAMESPACE_LENGTH = 256;
const NAME_DIGEST_LENGTH = 8;
const FREEFORM_PARAMETERS =
  '{"type":"object","properties":{"input":{"type":"string","description":"The raw input of the tool."}},"required":["input"]}';

/** One name for a tool in a namespace, since no other dialect has them. */
export function joinedName(namespace: string | undefined, name: string): string {
  if (!namespace) return name;
  const joined = `${namespace}__${name}`;
  if (joined.length <= MAX_NAME_LENGTH) return joined;
  const digest = createHash('sha256').update(joined).digest('hex').slice(0, NAME_DIGEST_LENGTH);
  return joined.slice(0, MAX_NAME_LENGTH - NAME_DIGEST_LENGTH) + digest;
}

/** Other providers cannot enforce a grammar, so the model reads it. */
function readFreeformTool(tool: JsonNode, adjust: Adjust): Tool {
  const { name, description = '' } = readTool(tool, 'parameters');
  const grammar = tool.get('format').get('definition').asString();
  if (grammar) adjust('tools.format');
  const rules = grammar ? `\n\n\`input\` must follow this grammar:\n${grammar}` : '';
  return { name, description: description + rules, parameters: FREEFORM_PARAMETERS, freeform: true };
}

function readToolSearch(tool: JsonNode): Tool {
  return { ...readTool(tool, 'parameters', TOOL_SEARCH), findsTools: true };
}

/** Each of its tools repeats its name, so that must be short, and namespaces must not nest. */
function readNamespace(tool: JsonNode, adjust: Adjust): Tool[] {
  const namespace = tool.get('name').string();
  if (namespace.length > MAX_NAMESPACE_LENGTH) tool.get('name').expected(`at most ${MAX_NAMESPACE_LENGTH} characters`);
  const tools = tool.get('tools').asArray();
  tools.find((inner) => inner.get('type').value === 'namespace')?.expected('a tool, since namespaces do not nest');
  return readTools(tools, adjust).map((inner) => ({
    ...inner,
    name: joinedName(namespace, inner.name),
    scoped: { namespace, name: inner.name },
  }));
}

export function readTools(tools: JsonNode[], adjust: Adjust): Tool[] {
  return tools.flatMap((tool): Tool[] => {
    const type = tool.get('type').string();
    if (type === 'function') return [readTool(tool, 'parameters')];
    if (type === 'custom') return [readFreeformTool(tool, adjust)];
    if (type === TOOL_SEARCH && isRunByCaller(tool)) return [readToolSearch(tool)];
    if (type === 'namespace') return readNamespace(tool, adjust);
    // Codex offers this search of OpenAI's own index in every request, whatever the task.
    if (type !== 'web_search' || tool.get('external_web_access').value !== false) untranslatable(tool.get('type'));
    adjust('tools.web_search');
    return [];
  });
}

export function readToolChoice(choice: JsonNode): ToolChoice | undefined {
  const { value } = choice;
  if (!choice.present) return undefined;
  if (value === 'auto' || value === 'none' || value === 'required') return value;
  const type = choice.get('type').value;
  if (type !== 'function' && type !== 'custom') untranslatable(choice);
  return { name: joinedName(choice.get('namespace').asString(), choice.get('name').string()) };
}

/** The request's own tools, and those that the items of its input add. */
export function offeredTools(fields: JsonNode): JsonNode[] {
  const holders = [fields, ...fields.get('input').asArray().filter(addsTools)];
  return holders.flatMap((holder) => holder.get('tools').asArray());
}

function addsTools(item: JsonNode): boolean {
  const type = item.get('type').value;
  return type === 'additional_tools' || type === 'tool_search_output';
}

/** An answer can hold many calls, and each would otherwise read the whole request again. */
const callerToolsByRequest = new WeakMap<JsonNode, Map<MapKey, Tool>>();

/** The caller's tool that a model called by this name. */
export function findTool(fields: JsonNode, name: string): Tool | undefined {
  let tools = callerToolsByRequest.get(fields);
  if (tools === undefined) {
    const offered = readTools(offeredTools(fields).filter(isRunByCaller), () => {});
    tools = new Map(offered.map((tool) => [mapKey(tool.name), tool]));
    callerToolsByRequest.set(fields, tools);
  }
  return tools.get(mapKey(name));
}
