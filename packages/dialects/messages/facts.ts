import type { JsonNode } from '../../base/json/node.ts';
import { ANY_REGION } from '../../pricing/price-sheet.ts';
import { countersOf, feesIn, withFee } from '../shared/counters.ts';
import { throwIfReported, unreadable } from '../shared/failures.ts';
import type { AnswerFacts } from '../wire.ts';
import { readAdvisorUsage, readMessagesUsage } from './usage.ts';

const COUNTERS = countersOf(
  `input_tokens output_tokens total_tokens cache_read_input_tokens cache_creation_input_tokens output_tokens_details
  ephemeral_5m_input_tokens ephemeral_1h_input_tokens web_search_requests web_fetch_requests tool_search_requests
  fallback_credit prompt_tokens completion_tokens cached_tokens`,
  { code_execution_requests: 'codeExecution' },
);

/** `holder` is a message, or the delta that ends one. */
function noteBilling(facts: AnswerFacts, holder: JsonNode, usage: JsonNode): AnswerFacts {
  const speed = usage.get('speed').value;
  const isFast = speed === 'fast' || (speed !== 'standard' && facts.serviceTier === 'fast');
  facts.serviceTier = isFast ? 'fast' : (usage.get('service_tier').asString() ?? facts.serviceTier);
  const region = usage.get('inference_geo').asString();
  if (region) facts.region = region === 'not_available' ? ANY_REGION : region;
  // Anthropic bills a container by the hour, and says only that there was one.
  if (holder.get('container').present) facts.fees = withFee(facts.fees, 'codeExecution', 1);
  facts.fees = feesIn(usage, COUNTERS, facts.fees);
  facts.advisorUsage = readAdvisorUsage(usage) ?? facts.advisorUsage;
  return facts;
}

function factsOf(message: JsonNode): AnswerFacts {
  const usage = message.get('usage');
  const id = message.get('id').asString();
  return noteBilling({ id, model: message.get('model').asString(), usage: readMessagesUsage([usage]) }, message, usage);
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
    noteBilling(this.facts, event.get('delta'), usage);
  }
}
