/** Puts a history's tool calls and results in the form that the strictest provider wants. */
import { type MapKey, mapKey } from '../../base/map-key.ts';
import { portableToolId } from '../shared/tools.ts';
import type { AssistantPart, Message, UserPart } from './request.ts';

/** A turn's calls by the id that the caller gave, each list with its first call last. */
type OpenCalls = Map<MapKey, { id: string; position: number }[]>;

/** Some servers number the calls of each answer from 0, and Claude refuses an id that it has seen before. */
function openCalls(parts: AssistantPart[], uses: Map<MapKey, number>): OpenCalls {
  const open: OpenCalls = new Map();
  for (const [position, part] of parts.entries()) {
    if (part.type !== 'toolCall') continue;
    const key = mapKey(part.id);
    const earlier = uses.get(key) ?? 0;
    uses.set(key, earlier + 1);
    if (earlier > 0) part.id = portableToolId(`${part.id}#${earlier}`);
    const calls = open.get(key) ?? [];
    calls.push({ id: part.id, position });
    open.set(key, calls);
  }
  for (const calls of open.values()) calls.reverse();
  return open;
}

/** Results lead their message, and Bedrock wants them in the order of their calls. */
function orderResults(parts: UserPart[], open: OpenCalls): UserPart[] {
  const results = parts
    .filter((part) => part.type === 'toolResult')
    .map((result) => {
      const calls = open.get(mapKey(result.callId)) ?? [];
      // The last call under an id takes all further results.
      const call = calls.length > 1 ? calls.pop() : calls[0];
      const { id = result.callId, position = Number.MAX_SAFE_INTEGER } = call ?? {};
      return { result: { ...result, callId: id }, position };
    })
    .sort((one, other) => one.position - other.position);
  return [...results.map(({ result }) => result), ...parts.filter(({ type }) => type !== 'toolResult')];
}

/** Each turn's new form depends only on the turns before it, so the prefix stays. */
export function pairResults(messages: Message[]): void {
  const uses = new Map<MapKey, number>();
  let open: OpenCalls = new Map();
  for (const message of messages) {
    if (message.role === 'assistant') open = openCalls(message.parts, uses);
    else message.parts = orderResults(message.parts, open);
  }
}

/** Moves the text that follows a turn's last calls before them. */
export function withCallsLast(message: Message): Message {
  if (message.role !== 'assistant') return message;
  const { parts } = message;
  const end = parts.findLastIndex(({ type }) => type === 'toolCall') + 1;
  const after = parts.slice(end);
  if (end === 0 || !after.some(({ type }) => type === 'text')) return message;
  const start = parts.slice(0, end).findLastIndex(({ type }) => type !== 'toolCall') + 1;
  return { role: 'assistant', parts: [...parts.slice(0, start), ...after, ...parts.slice(start, end)] };
}
