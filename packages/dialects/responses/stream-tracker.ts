import type { JsonNode } from '../../base/json/node.ts';
import type { Finish } from '../neutral/answer.ts';
import { reportedError, throwIfReported, unreadable } from '../shared/failures.ts';
import { noteOpenAiFacts } from '../shared/openai-usage.ts';
import type { EventRole, StreamTracker } from '../shared/stream-tracker.ts';
import { tokensAt } from '../shared/usage.ts';
import type { AnswerFacts } from '../wire.ts';

const NOTABLE = /"(?:response\.(?:completed|incomplete|failed)|error)"|event: ?error/g;
const OUTPUT = /"delta": ?"/g;
const FRAMING_EVENTS = new Set<unknown>([
  'response.created',
  'response.queued',
  'response.in_progress',
  'response.content_part.added',
  'keepalive',
]);

export function finishOf(response: JsonNode): Finish {
  if (response.get('status').value !== 'incomplete') return { reason: 'stop' };
  return {
    reason: response.get('incomplete_details').get('reason').value === 'content_filter' ? 'filtered' : 'length',
  };
}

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

export class ResponsesStreamTracker implements StreamTracker {
  readonly notable = NOTABLE;
  readonly output = OUTPUT;
  readonly facts: AnswerFacts = {};
  finish: Finish | undefined;
  complete = false;

  observe(event: JsonNode): EventRole {
    throwIfReported(event);
    const type = event.get('type').value;
    const response = event.get('response');
    if (response.present) noteFacts(this.facts, response);
    if (type === 'response.failed') throw reportedError(response.get('error'));
    if (type === 'response.completed' || type === 'response.incomplete') {
      this.complete = true;
      this.finish = finishOf(response);
      return 'closing';
    }
    const opensMessage = type === 'response.output_item.added' && event.get('item').get('type').value === 'message';
    return opensMessage || FRAMING_EVENTS.has(type) ? 'framing' : 'content';
  }
}
