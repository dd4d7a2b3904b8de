import type { JsonNode } from '../../base/json/node.ts';
import { embed } from '../../base/json/write.ts';
import type { Finish, FinishReason } from '../neutral/answer.ts';
import { onOneLine } from '../shared/sse.ts';

const STOP_REASONS: Record<FinishReason, string> = {
  stop: 'end_turn',
  length: 'max_tokens',
  toolCalls: 'tool_use',
  filtered: 'refusal',
};

/** Some compatible servers use the names of Chat Completions. */
const PLAIN_REASONS = new Map<unknown, FinishReason>([
  ['end_turn', 'stop'],
  ['stop_sequence', 'stop'],
  ['stop', 'stop'],
  ['tool_use', 'toolCalls'],
  ['tool_calls', 'toolCalls'],
  ['refusal', 'filtered'],
  ['content_filter', 'filtered'],
]);

/** No other dialect has these. An answer that broke its schema must be discarded, as a filtered one is. */
const EXACT_REASONS = new Map<unknown, FinishReason>([
  ['model_context_window_exceeded', 'length'],
  ['pause_turn', 'length'],
  ['compaction', 'length'],
  ['schema_enforcement_failed', 'filtered'],
]);

/** A reason that is not known counts as an unfinished answer, so that a new one never reads as a clean stop. */
export function finishOfStopReason(name: string | undefined): Finish {
  const exact = EXACT_REASONS.get(name);
  if (exact) return { reason: exact, exactReason: name };
  return { reason: name ? (PLAIN_REASONS.get(name) ?? 'length') : 'stop' };
}

/** `holder` is a message, or the delta that ends one. */
export function finishOf(holder: JsonNode): Finish {
  return {
    ...finishOfStopReason(holder.get('stop_reason').asString()),
    stopSequence: holder.get('stop_sequence').asString(),
    details: onOneLine(holder.get('stop_details')),
  };
}

/** `hasRefused` says that the answer's text is a refusal, which OpenAI ends with a plain stop. */
export function writeStop({ reason, exactReason, stopSequence, details }: Finish, hasRefused = false): object {
  const name = exactReason ?? STOP_REASONS[hasRefused && reason === 'stop' ? 'filtered' : reason];
  return {
    stop_reason: stopSequence === undefined ? name : 'stop_sequence',
    stop_sequence: stopSequence ?? null,
    stop_details: embed(details),
  };
}
