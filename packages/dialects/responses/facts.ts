import type { JsonNode } from '../../base/json/node.ts';
import { throwIfReported, unreadable } from '../shared/failures.ts';
import { noteOpenAiFacts } from '../shared/openai-usage.ts';
import { tokensAt } from '../shared/usage.ts';
import type { AnswerFacts } from '../wire.ts';

function noteFacts(facts: AnswerFacts, response: JsonNode): AnswerFacts {
  const { usage } = noteOpenAiFacts(facts, response);
  if (usage === undefined) return facts;
  const items = response.get('output').asArray();
  const calls = (type: string): number => items.filter((item) => item.get('type').value === type).length;
  const counted = response.get('tool_usage').get('web_search').get('num_requests');
  const webSearches = counted.present ? tokensAt(counted) : calls('web_search_call');
  const fileSearches = calls('file_search_call');
  if (webSearches > 0) usage.webSearches = webSearches;
  if (fileSearches > 0) usage.fileSearches = fileSearches;
  return facts;
}

export function readResponsesFacts(response: JsonNode): AnswerFacts {
  throwIfReported(response);
  if (!Array.isArray(response.get('output').value)) throw unreadable('it has no `output`');
  return noteFacts({}, response);
}

/** Adds what one event of a stream says about the answer. */
export function noteResponsesEvent(facts: AnswerFacts, event: JsonNode): void {
  const response = event.get('response');
  if (response.present) noteFacts(facts, response);
}
