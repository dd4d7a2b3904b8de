import type { JsonNode } from '../../base/json/node.ts';
import { throwIfReported, unreadable } from '../shared/failures.ts';
import type { AnswerFacts } from '../wire.ts';
import { readMessagesUsage, serviceTierOf } from './usage.ts';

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

/** Collects what the two events that frame a stream say about the answer. */
export class MessagesStreamFacts {
  facts: AnswerFacts = {};
  #openingUsage: JsonNode[] = [];

  noteStart(event: JsonNode): void {
    this.facts = factsOf(event.get('message'));
    this.#openingUsage = [event.get('message').get('usage')];
  }

  noteDelta(event: JsonNode): void {
    const usage = event.get('usage');
    // Without a closing count, the opening one would pass for the whole output.
    this.facts.usage = usage.present ? readMessagesUsage([...this.#openingUsage, usage]) : undefined;
    this.facts.serviceTier = serviceTierOf(usage) ?? this.facts.serviceTier;
  }
}
