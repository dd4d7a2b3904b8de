import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import type { ToolResult } from '../dialect.ts';

/* What OpenAI's dialects have in common. */

export function errorBody(error: object): string {
  return JSON.stringify({ error });
}

export function errorEvent(error: object): string {
  return `data: ${errorBody(error)}\n\n`;
}

export function resultText({ text, isError }: ToolResult): string {
  return isError ? `Error: ${text}` : text;
}

export function allowPlainAnswer(splice: Splice, toolChoice: JsonNode): void {
  const mode = toolChoice.get('allowed_tools').get('mode').optional() ?? toolChoice.get('mode').optional();
  splice.replace(mode ?? toolChoice, '"auto"');
}
