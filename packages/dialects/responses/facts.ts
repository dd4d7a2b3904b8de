import type { JsonNode } from '../../base/json/node.ts';
import { MAX_LABEL_LENGTH } from '../../base/text.ts';
import type { ImageToolUsage } from '../../pricing/price-sheet.ts';
import { countersOf, feesIn } from '../shared/counters.ts';
import { throwIfReported, unreadable } from '../shared/failures.ts';
import { noteOpenAiFacts } from '../shared/openai-usage.ts';
import { tokensAt } from '../shared/usage.ts';
import type { AnswerFacts } from '../wire.ts';

const TOOL_COUNTERS = countersOf('web_search image_gen');

function ofType(list: JsonNode, type: string): JsonNode[] {
  return list.asArray().filter((item) => item.get('type').value === type);
}

/** The container that an item ran code in, whether it is part of an answer or of a request's history. */
export function containerIdOf(item: JsonNode): string | undefined {
  const type = item.get('type').value;
  if (type === 'code_interpreter_call') return item.get('container_id').asString() ?? '';
  return type === 'shell_call' ? item.get('environment').get('container_id').asString() : undefined;
}

function imageToolUsageOf(response: JsonNode): ImageToolUsage | undefined {
  const usage = response.get('tool_usage').get('image_gen');
  const calls = ofType(response.get('output'), 'image_generation_call');
  const images = calls.filter((call) => call.get('status').value !== 'failed').length;
  const outputTokens =
    tokensAt(usage.get('output_tokens')) || tokensAt(usage.get('output_tokens_details').get('image_tokens'));
  if (images === 0 && outputTokens === 0) return undefined;
  const imageInputTokens = tokensAt(usage.get('input_tokens_details').get('image_tokens'));
  return {
    model: ofType(response.get('tools'), 'image_generation')[0]?.get('model').asString(),
    images: Math.max(images, 1),
    textInputTokens: Math.max(0, tokensAt(usage.get('input_tokens')) - imageInputTokens),
    imageInputTokens,
    outputTokens,
  };
}

/** Whether it is a background response that has not ended. Any stream begins `in_progress`, but only these are queued. */
export function isPending(response: JsonNode | undefined): boolean {
  const status = response?.get('status').value;
  return status === 'queued' || (status === 'in_progress' && response?.get('background').value === true);
}

export function noteResponseFacts(facts: AnswerFacts, response: JsonNode): AnswerFacts {
  const { usage } = noteOpenAiFacts(facts, response);
  if (facts.isPending || isPending(response)) facts.isPending = isPending(response);
  if (usage === undefined) return facts;
  const output = response.get('output');
  const toolUsage = response.get('tool_usage');
  // xAI counts in its usage the calls that it bills, and lists failed ones among the items too.
  if (!response.get('usage').get('server_side_tool_usage_details').present) {
    const counted = toolUsage.get('web_search').get('num_requests');
    const webSearches = counted.present ? tokensAt(counted) : ofType(output, 'web_search_call').length;
    const fileSearches = ofType(output, 'file_search_call').length;
    if (webSearches > 0) usage.webSearches = webSearches;
    if (fileSearches > 0) usage.fileSearches = fileSearches;
    const containerIds = output.asArray().flatMap((item) => containerIdOf(item) ?? []);
    if (containerIds.length > 0)
      facts.containerIds = [...new Set(containerIds.map((id) => id.slice(0, MAX_LABEL_LENGTH)))];
  }
  facts.imageTool = imageToolUsageOf(response);
  facts.fees = feesIn(toolUsage, TOOL_COUNTERS, facts.fees);
  return facts;
}

export function readResponsesFacts(response: JsonNode): AnswerFacts {
  throwIfReported(response);
  if (!Array.isArray(response.get('output').value)) throw unreadable('it has no `output`');
  return noteResponseFacts({}, response);
}

/** Adds what one event of a stream says about the answer. */
export function noteResponsesEvent(facts: AnswerFacts, event: JsonNode): void {
  const response = event.get('response');
  if (response.present) noteResponseFacts(facts, response);
}
