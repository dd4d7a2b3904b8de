import { unlessEmpty } from '../../base/json/write.ts';
import type {
  AssistantPart,
  ContentPart,
  MediaSource,
  NeutralRequest,
  ToolCallPart,
  UserPart,
} from '../neutral/request.ts';
import { portableToolId } from '../shared/tools.ts';
import { UnsupportedError, type WireTarget } from '../wire.ts';
import { isCompatibleServer } from './targets.ts';

/** These refuse `reasoning_content`, which DeepSeek and others need back during a tool loop. */
const REFUSES_REASONING = /groq\.com|mistral\.ai|cerebras\.ai/;

export function urlOf(source: MediaSource): string {
  return source.kind === 'url' ? source.url : `data:${source.mediaType};base64,${source.data}`;
}

function writePart(part: ContentPart): object {
  if (part.type === 'text') return { type: 'text', text: part.text };
  const { source } = part;
  if (part.type === 'image') return { type: 'image_url', image_url: { url: urlOf(source), detail: part.detail } };
  if (source.kind === 'url')
    throw new UnsupportedError(`this provider takes no ${part.type} by URL: send it in base64`);
  if (part.type === 'document') {
    return { type: 'file', file: { filename: part.name ?? 'document.pdf', file_data: urlOf(source) } };
  }
  const format = source.mediaType.replace('audio/', '').replace('mpeg', 'mp3');
  return { type: 'input_audio', input_audio: { data: source.data, format } };
}

export function textOf(parts: (UserPart | AssistantPart)[], separator: string): string {
  return parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join(separator);
}

/** A tool message holds only text, so a result's media follows in a user message. */
function writeUser(parts: UserPart[]): object[] {
  const messages: object[] = [];
  const content = parts.flatMap((part): ContentPart[] => {
    if (part.type !== 'toolResult') return [part];
    const text = (part.isError ? 'Error: ' : '') + textOf(part.content, '\n');
    messages.push({ role: 'tool', tool_call_id: portableToolId(part.callId), content: text });
    return part.content.filter(({ type }) => type !== 'text');
  });
  const [first] = content;
  if (first === undefined) return messages;
  const plain = content.length === 1 && first.type === 'text';
  return [...messages, { role: 'user', content: plain ? first.text : content.map(writePart) }];
}

function writeCall({ id, name, arguments: text, signature }: ToolCallPart, target: WireTarget): object {
  const forGoogle = signature?.issuer === 'gemini' && target.target.model.includes('gemini');
  return {
    id: portableToolId(id),
    type: 'function',
    function: { name, arguments: text.trim() === '' ? '{}' : text },
    extra_content: forGoogle ? { google: { thought_signature: signature.value } } : undefined,
  };
}

function writeAssistant(parts: AssistantPart[], target: WireTarget): object[] {
  const calls = parts.flatMap((part) => (part.type === 'toolCall' ? writeCall(part, target) : []));
  const text = textOf(parts, '');
  if (text === '' && calls.length === 0) return [];
  const takesReasoning =
    calls.length > 0 && isCompatibleServer(target) && !REFUSES_REASONING.test(target.provider.baseUrl ?? '');
  const reasoning = parts.flatMap((part) =>
    takesReasoning && part.type === 'reasoning' && !part.signature ? part.text : [],
  );
  return [
    {
      role: 'assistant',
      content: text || null,
      reasoning_content: reasoning.join('') || undefined,
      tool_calls: unlessEmpty(calls),
    },
  ];
}

export function writeMessages({ system, messages }: NeutralRequest, target: WireTarget): object[] {
  const instructions = textOf(system, '\n\n');
  const turns = messages.flatMap((message) =>
    message.role === 'user' ? writeUser(message.parts) : writeAssistant(message.parts, target),
  );
  return instructions === '' ? turns : [{ role: 'system', content: instructions }, ...turns];
}
