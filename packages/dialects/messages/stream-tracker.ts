import type { JsonNode } from '../../base/json/node.ts';
import type { Finish, FinishReason } from '../neutral/answer.ts';
import { reportedError, throwIfReported, unreadable } from '../shared/failures.ts';
import type { EventRole, StreamTracker } from '../shared/stream-tracker.ts';
import type { AnswerFacts } from '../wire.ts';
import { readMessagesUsage, serviceTierOf } from './usage.ts';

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

function factsOf(message: JsonNode): AnswerFacts {
  const usage = message.get('usage');
  return {
    id: message.get('id').asString(),
    model: message.get('model').asString(),
    usage: readMessagesUsage([usage]),
    serviceTier: serviceTierOf(usage),
  };
}

export function readMessagesFacts(answer: JsonNode): AnswerFacts {
  throwIfReported(answer);
  if (!Array.isArray(answer.get('content').value)) throw unreadable('it has no `content`');
  return factsOf(answer);
}

export class MessagesStreamTracker implements StreamTracker {
  readonly notable = NOTABLE;
  readonly output = OUTPUT;
  facts: AnswerFacts = {};
  finish: Finish | undefined;
  complete = false;
  #openingUsage: JsonNode[] = [];
  #announcedFinish: Finish | undefined;

  observe(event: JsonNode): EventRole {
    switch (event.get('type').value) {
      case 'content_block_delta':
        return 'content';
      case 'content_block_start': {
        const block = event.get('content_block');
        return block.get('type').value === 'text' && !block.get('text').value ? 'framing' : 'content';
      }
      case 'message_start':
        this.facts = factsOf(event.get('message'));
        this.#openingUsage = [event.get('message').get('usage')];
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
    const usage = event.get('usage');
    // Without a closing count, the opening one would pass for the whole output.
    this.facts.usage = usage.present ? readMessagesUsage([...this.#openingUsage, usage]) : undefined;
    this.facts.serviceTier = serviceTierOf(usage) ?? this.facts.serviceTier;
    if (event.get('delta').get('stop_reason').present) this.#announcedFinish = finishOf(event.get('delta'));
    return 'closing';
  }
}
