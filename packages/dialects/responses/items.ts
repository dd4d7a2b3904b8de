import { JsonNode } from '../../base/json/node.ts';
import type { AssistantPart, ReasoningPart, TextPart, Tool, ToolCallPart } from '../neutral/request.ts';
import { callerToolId, splitToolId, unwrapSignature, wrapSignature } from '../neutral/signatures.ts';
import { argumentsObject, freshId } from '../shared/tools.ts';
import { writeAnnotations } from './annotations.ts';
import { joinedName } from './tools.ts';

/* The items that a model makes, which appear in answers and again in histories. */

export const OPENAI = 'openai';
/** A reasoning item has no field that says it is redacted, so its signature's issuer does. */
const REDACTED_SUFFIX = '/redacted';
const ID_PREFIXES: Record<AssistantPart['type'], string> = { text: 'msg', reasoning: 'rs', toolCall: 'fc' };

/** An item that the gateway made up, and that no provider has stored. */
export const GATEWAY_ITEM_ID = /^[a-z]+_tg[0-9a-f]{24}$/;

export function freshItemId({ type }: AssistantPart): string {
  return freshId(`${ID_PREFIXES[type]}_tg`);
}

export function readReasoningItem(item: JsonNode): ReasoningPart {
  const pieces = [...item.get('summary').asArray(), ...item.get('content').asArray()];
  const text = pieces.map((piece) => piece.get('text').asString() ?? '').join('');
  const signature = unwrapSignature(item.get('encrypted_content').asString(), OPENAI);
  if (!signature?.issuer.endsWith(REDACTED_SUFFIX)) return { type: 'reasoning', text, signature };
  const issuer = signature.issuer.slice(0, -REDACTED_SUFFIX.length);
  return { type: 'reasoning', text, signature: { issuer, value: signature.value }, redacted: true };
}

/** A `function_call` or a `custom_tool_call`. */
export function readCallItem(item: JsonNode): ToolCallPart {
  const freeform = item.get('type').value === 'custom_tool_call';
  return {
    type: 'toolCall',
    ...splitToolId(item.get('call_id').string()),
    name: joinedName(item.get('namespace').asString(), item.get('name').string()),
    arguments: freeform
      ? JSON.stringify({ input: item.get('input').asString() ?? '' })
      : (item.get('arguments').asString() ?? ''),
  };
}

export function writeContentPart(part: TextPart): object {
  if (part.isRefusal) return { type: 'refusal', refusal: part.text };
  return { type: 'output_text', text: part.text, annotations: writeAnnotations(part), logprobs: [] };
}

export function freeformInput(call: ToolCallPart): string {
  return JsonNode.tryParse(call.arguments)?.get('input').asString() ?? call.arguments;
}

function encryptedContent({ signature, redacted }: ReasoningPart): string {
  if (signature?.issuer === OPENAI) return signature.value;
  return wrapSignature(signature && { ...signature, issuer: signature.issuer + (redacted ? REDACTED_SUFFIX : '') });
}

/** `tool` is the one that a call names. */
export function writeItem(part: AssistantPart, id: string, done: boolean, tool: Tool | undefined): object {
  const status = done ? 'completed' : 'in_progress';
  if (part.type === 'text') {
    return { id, type: 'message', status, role: 'assistant', content: done ? [writeContentPart(part)] : [] };
  }
  if (part.type === 'reasoning') {
    const summary = part.text === '' ? [] : [{ type: 'summary_text', text: part.text }];
    return { id, type: 'reasoning', summary, encrypted_content: done ? encryptedContent(part) : undefined };
  }
  const heading = { id, status, call_id: callerToolId(part) };
  if (tool?.findsTools) {
    // Written again, since a line break in it would split an event.
    const query: unknown = JSON.parse(argumentsObject(part.arguments));
    return { ...heading, type: 'tool_search_call', execution: 'client', arguments: query };
  }
  const call = { ...heading, name: part.name, ...tool?.scoped };
  return tool?.freeform
    ? { ...call, type: 'custom_tool_call', input: freeformInput(part) }
    : { ...call, type: 'function_call', arguments: part.arguments };
}
