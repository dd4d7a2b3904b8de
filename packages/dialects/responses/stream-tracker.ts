import type { JsonNode } from '../../base/json/node.ts';
import type { Finish } from '../neutral/answer.ts';
import { reportedError, throwIfReported } from '../shared/failures.ts';
import type { EventRole, StreamTracker } from '../shared/stream-tracker.ts';
import type { AnswerFacts } from '../wire.ts';
import { noteResponsesEvent } from './facts.ts';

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
    noteResponsesEvent(this.facts, event);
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
