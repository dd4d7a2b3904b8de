import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import type { ToolResult } from '../dialect.ts';
import type { TextRange } from '../neutral/citations.ts';
import type { Citation } from '../neutral/request.ts';

/* What OpenAI's dialects have in common. */

export function errorBody(error: object): string {
  return JSON.stringify({ error });
}

export function errorEvent(error: object): string {
  return `data: ${errorBody(error)}\n\n`;
}

/** Every member is required, so a source without an address, such as a document, has an empty one. */
export function urlCitation({ url = '', title }: Citation, { start, end }: TextRange): object {
  return { url, title: title ?? url, start_index: start, end_index: end };
}

export function resultText({ text, isError }: ToolResult): string {
  return isError ? `Error: ${text}` : text;
}

export function allowPlainAnswer(splice: Splice, toolChoice: JsonNode): void {
  const mode = toolChoice.get('allowed_tools').get('mode').optional() ?? toolChoice.get('mode').optional();
  splice.replace(mode ?? toolChoice, '"auto"');
}
