/** What a vendor's prompt cache sees of a request. */
import type { Json } from '../support/json.ts';

/** Cache markers move on with each turn, and a string is short for one block of text. */
function withoutMarkers(key: string, value: Json): Json {
  if (key === 'cache_control') return undefined;
  if (key === 'content' && typeof value === 'string') return [{ type: 'text', text: value }];
  return Array.isArray(value) ? value.filter((each) => each?.cachePoint === undefined) : value;
}

/** The tools, the instructions and then each message, in any vendor's format. */
export function promptParts(body: Json): string[] {
  const tools = body.tools ?? body.toolConfig?.tools;
  const instructions = body.system ?? body.instructions ?? body.systemInstruction;
  const messages = body.messages ?? body.input ?? body.contents;
  return [tools, instructions, ...messages].map((part) => JSON.stringify(part ?? null, withoutMarkers));
}
