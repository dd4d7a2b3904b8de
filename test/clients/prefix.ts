/** What a vendor's prompt cache sees of a request. */
import { expect } from 'vitest';
import type { Json } from '../support/json.ts';
import type { Received } from '../support/vendors/vendor.ts';

/** Cache markers move on with each turn, and a string is short for one block of text. */
function withoutMarkers(key: string, value: Json): Json {
  if (key === 'cache_control') return undefined;
  if (key === 'content' && typeof value === 'string') return [{ type: 'text', text: value }];
  return Array.isArray(value) ? value.filter((each) => each?.cachePoint === undefined) : value;
}

/** The tools, the instructions and then each message, in any vendor's format. Deferred tools are outside the prompt. */
function promptParts(body: Json): string[] {
  const tools = (body.tools ?? body.toolConfig?.tools)?.filter((tool: Json) => !tool.defer_loading);
  const instructions = body.system ?? body.instructions ?? body.systemInstruction;
  const messages = body.messages ?? body.input ?? body.contents;
  return [tools, instructions, ...messages].map((part) => JSON.stringify(part ?? null, withoutMarkers));
}

/** The later request must add to the earlier one, and change nothing in it. */
export function expectSamePrefix(earlier: Received, later: Received): void {
  const before = promptParts(earlier.body);
  const after = promptParts(later.body);
  expect(after.length).toBeGreaterThan(before.length);
  expect(after.slice(0, before.length)).toEqual(before);
}
