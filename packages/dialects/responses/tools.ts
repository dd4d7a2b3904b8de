import { createHash } from 'node:crypto';
import type { JsonNode } from '../../base/json/node.ts';
import { readTool, untranslatable } from '../neutral/reading.ts';
import type { Tool, ToolChoice } from '../neutral/request.ts';
import type { Adjust } from '../provider.ts';
import { isRunByCaller } from '../request/content-summary.ts';

export const TOOL_SEARCH = 'tool_search';

const MAX_NAME_LENGTH = 64;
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

export function readTools(tools: JsonNode[], adjust: Adjust): Tool[] {
  return tools.flatMap((tool): Tool[] => {
    const type = tool.get('type').string();
    if (type === 'function') return [readTool(tool, 'parameters')];
    if (type === 'custom') return [readFreeformTool(tool, adjust)];
    if (type === TOOL_SEARCH && isRunByCaller(tool)) return [readToolSearch(tool)];
    if (type === 'namespace') {
      const namespace = tool.get('name').string();
      return readTools(tool.get('tools').asArray(), adjust).map((inner) => ({
        ...inner,
        name: joinedName(namespace, inner.name),
        scoped: { namespace, name: inner.name },
      }));
    }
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

/** The request's tools, and those that items of its input add. */
export function offeredTools(fields: JsonNode): JsonNode[] {
  return [fields, ...fields.get('input').asArray().filter(addsTools)].flatMap((holder) =>
    holder.get('tools').asArray(),
  );
}

function addsTools(item: JsonNode): boolean {
  const type = item.get('type').value;
  return type === 'additional_tools' || type === 'tool_search_output';
}

/** The caller's tool that a model called by this name. */
export function findTool(fields: JsonNode, name: string): Tool | undefined {
  return readTools(offeredTools(fields).filter(isRunByCaller), () => {}).findLast((tool) => tool.name === name);
}
