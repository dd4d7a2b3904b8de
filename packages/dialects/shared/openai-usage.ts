import type { JsonNode } from '../../base/json/node.ts';
import type { Usage } from '../../contracts/usage.ts';
import type { AnswerFacts } from '../wire.ts';
import { reportedUsage, tokensAt } from './usage.ts';

interface UsageNames {
  input: string;
  output: string;
  inputDetails: string;
  outputDetails: string;
}

function namesOf(input: string, output: string): UsageNames {
  return { input, output, inputDetails: `${input}_details`, outputDetails: `${output}_details` };
}

export const CHAT_NAMES = namesOf('prompt_tokens', 'completion_tokens');
export const RESPONSES_NAMES = namesOf('input_tokens', 'output_tokens');

/** Reads the usage of Chat, Responses and embeddings, in the spellings of compatible vendors too. */
function readOpenAiUsage(usage: JsonNode): Usage | undefined {
  if (!usage.present) return undefined;
  const names = usage.get('input_tokens').present && !usage.get('prompt_tokens').present ? RESPONSES_NAMES : CHAT_NAMES;
  const input = usage.get(names.inputDetails);
  const output = usage.get(names.outputDetails);
  const inputTokens = tokensAt(usage.get(names.input));
  const outputTokens = tokensAt(usage.get(names.output));
  const audioInputTokens = tokensAt(input.get('audio_tokens'));
  // Google and xAI count thinking only in the total, and Mistral audio.
  const surplus = Math.max(0, tokensAt(usage.get('total_tokens')) - inputTokens - outputTokens);
  const surplusIsInput = audioInputTokens > inputTokens || !usage.get(names.output).present;
  const hiddenOutput = surplusIsInput ? 0 : surplus;
  return reportedUsage({
    inputTokens: inputTokens + surplus - hiddenOutput,
    outputTokens: outputTokens + hiddenOutput,
    cacheReadTokens:
      tokensAt(input.get('cached_tokens')) ||
      tokensAt(usage.get('prompt_cache_hit_tokens')) ||
      tokensAt(usage.get('num_cached_tokens')) ||
      tokensAt(usage.get('cached_tokens')),
    cacheWriteTokens: tokensAt(input.get('cache_write_tokens')),
    reasoningTokens: tokensAt(output.get('reasoning_tokens')) || hiddenOutput,
    audioInputTokens,
    audioOutputTokens: tokensAt(output.get('audio_tokens')),
    imageOutputTokens: tokensAt(output.get('image_tokens')),
  });
}

/** Takes what an answer or a chunk says about itself, keeping what it does not repeat. */
export function noteOpenAiFacts(facts: AnswerFacts, answer: JsonNode): AnswerFacts {
  facts.id ||= answer.get('id').asString() || undefined;
  facts.model ||= answer.get('model').asString() || undefined;
  facts.serviceTier = answer.get('service_tier').asString() || facts.serviceTier;
  const usage = answer.get('usage').optional() ?? answer.get('x_groq').get('usage');
  facts.usage = readOpenAiUsage(usage) ?? facts.usage;
  return facts;
}

export function writeOpenAiUsage(usage: Usage, names: UsageNames): object {
  return {
    [names.input]: usage.inputTokens,
    [names.output]: usage.outputTokens,
    total_tokens: usage.inputTokens + usage.outputTokens,
    [names.inputDetails]: {
      cached_tokens: usage.cacheReadTokens ?? 0,
      cache_write_tokens: usage.cacheWriteTokens,
      audio_tokens: usage.audioInputTokens,
    },
    [names.outputDetails]: { reasoning_tokens: usage.reasoningTokens ?? 0 },
  };
}
