import type { JsonNode } from '../../../base/json/node.ts';
import type { Span } from '../../../base/json/scan.ts';
import { DIALECTS } from '../../../dialects/registry.ts';
import type { CallerRequest } from '../../../dialects/wire.ts';

const TEXT_TYPES: unknown[] = ['text', 'input_text'];

/** The one value of a request that may differ in a semantic hit. */
export interface Question {
  text: string;
  span: Span;
}

function questionNode({ dialect, body: { latin1View } }: CallerRequest): JsonNode | undefined {
  const field = DIALECTS[dialect].chat?.historyField;
  if (field === undefined) return undefined;
  const messages = latin1View.get(field);
  if (!Array.isArray(messages.value)) return messages;
  const last = messages.get(messages.value.length - 1);
  if (last.get('role').value !== 'user') return undefined;
  const content = last.get('content');
  if (!Array.isArray(content.value)) return content;
  return content
    .asArray()
    .findLast((part) => TEXT_TYPES.includes(part.get('type').value))
    ?.get('text');
}

/** The last text of the last message, if that is the user's. */
export function questionOf(request: CallerRequest, maxCharacters: number): Question | undefined {
  const node = questionNode(request);
  if (node?.asString() === undefined) return undefined;
  const text = request.body.text(node);
  return text.length <= maxCharacters && text.trim() !== '' && text.isWellFormed()
    ? { text, span: node.span() }
    : undefined;
}
