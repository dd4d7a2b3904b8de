import type { JsonNode } from '../../base/json/node.ts';
import type { StreamProgress } from '../neutral/answer.ts';

/** OpenRouter names whose reasoning it passes on. These vendors show only a summary. */
const SUMMARISED_FORMAT = /^(?:anthropic|google)-/;

function isSummary(detail: JsonNode): boolean {
  return (
    detail.get('type').value === 'reasoning.summary' || SUMMARISED_FORMAT.test(detail.get('format').asString() ?? '')
  );
}

/** Mistral sends lists of parts, with its thinking among them. */
function countContent(progress: StreamProgress, content: JsonNode): void {
  progress.countOutput(content.asString());
  for (const part of content.asArray()) {
    progress.countOutput(part.get('text').asString());
    countContent(progress, part.get('thinking'));
  }
}

/** Servers send the same reasoning in up to three fields. */
function countReasoning(progress: StreamProgress, delta: JsonNode): void {
  const details = delta.get('reasoning_details').asArray();
  const text =
    delta.get('reasoning_content').asString() ||
    delta.get('reasoning').asString() ||
    details.map((detail) => detail.get('text').asString() ?? detail.get('summary').asString() ?? '').join('');
  if (details.some(isSummary)) progress.countSummary(text);
  else progress.countOutput(text);
}

/** Counts the output in one choice's `delta`. */
export function countDelta(progress: StreamProgress, delta: JsonNode): void {
  countContent(progress, delta.get('content'));
  countReasoning(progress, delta);
  progress.countOutput(delta.get('refusal').asString());
  progress.countOutput(delta.get('function_call').get('arguments').asString());
  for (const call of delta.get('tool_calls').asArray()) {
    progress.countOutput(
      call.get('function').get('arguments').asString() ?? call.get('custom').get('input').asString(),
    );
  }
}
