import type { JsonNode } from '../../base/json/node.ts';
import type { Finish, FinishReason } from '../neutral/answer.ts';
import { reportedError, throwIfReported } from '../shared/failures.ts';
import type { EventRole, StreamTracker } from '../shared/stream-tracker.ts';
import type { AnswerFacts } from '../wire.ts';
import { MessagesStreamFacts } from './facts.ts';

const NOTABLE = /"(?:message_delta|message_stop|error)"|event: ?error/g;
const OUTPUT = /"(?:text|partial_json|thinking)": ?"/g;

const FINISH_REASONS = new Map<unknown, FinishReason>([
  ['max_tokens', 'length'],
  ['model_context_window_exceeded', 'length'],
  ['pause_turn', 'length'],
  ['tool_use', 'toolCalls'],
  ['refusal', 'filtered'],
]);

/** `holder` is a message, or the delta that ends one. */
export function finishOf(holder: JsonNode): Finish {
  const reason = FINISH_REASONS.get(holder.get('stop_reason').value) ?? 'stop';
  return { reason, stopSequence: holder.get('stop_sequence').asString() };
}

export class MessagesStreamTracker implements StreamTracker {
  readonly notable = NOTABLE;
  readonly output = OUTPUT;
  finish: Finish | undefined;
  complete = false;
  readonly #reported = new MessagesStreamFacts();
  #announcedFinish: Finish | undefined;

  get facts(): AnswerFacts {
    return this.#reported.facts;
  }

  observe(event: JsonNode): EventRole {
    switch (event.get('type').value) {
      case 'content_block_delta':
        return 'content';
      case 'content_block_start': {
        const block = event.get('content_block');
        return block.get('type').value === 'text' && !block.get('text').value ? 'framing' : 'content';
      }
      case 'message_start':
        this.#reported.noteStart(event);
        return 'framing';
      case 'message_delta':
        return this.#observeDelta(event);
      case 'message_stop':
        this.complete = true;
        this.finish = this.#announcedFinish;
        return 'closing';
      case 'error':
        throw reportedError(event);
      default:
        throwIfReported(event);
        return 'framing';
    }
  }

  #observeDelta(event: JsonNode): EventRole {
    this.#reported.noteDelta(event);
    if (event.get('delta').get('stop_reason').present) this.#announcedFinish = finishOf(event.get('delta'));
    return 'closing';
  }
}
