import type { JsonNode } from '../../base/json/node.ts';
import type { Usage } from '../../contracts/usage.ts';
import type { AnswerFacts } from '../wire.ts';
import { countersOf, feesIn, withFee } from './counters.ts';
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

/** xAI bills X Search by the posts and profiles that it finds, and its images are among the answer's items. */
const COUNTERS = countersOf(
  `prompt_tokens completion_tokens input_tokens output_tokens total_tokens cached_tokens cached_tokens_details
  cache_write_tokens ttl_30m_tokens ttl_12h_tokens reasoning_tokens text_tokens audio_tokens image_tokens video_tokens
  multimodal_tokens accepted_prediction_tokens rejected_prediction_tokens draft_tokens draft_tokens_acceptance
  prompt_cache_hit_tokens prompt_cache_miss_tokens num_cached_tokens cache_read_input_tokens prompt_audio_seconds
  request_count context_details num_server_side_tools_used web_search_calls file_search_calls x_search_calls mcp_calls
  image_generation_calls web_search_requests num_search_queries cache_creation cache_creation_input_tokens`,
  {
    code_interpreter_calls: 'codeExecution',
    document_search_calls: 'attachmentSearch',
    x_posts_fetched: 'xPost',
    x_users_fetched: 'xProfile',
  },
);

/** The counts are xAI's, OpenRouter's and Perplexity's. */
function webSearchesOf(usage: JsonNode): number {
  return (
    tokensAt(usage.get('server_side_tool_usage_details').get('web_search_calls')) ||
    tokensAt(usage.get('server_tool_use').get('web_search_requests')) ||
    tokensAt(usage.get('num_search_queries'))
  );
}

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
    cacheWriteTokens: tokensAt(input.get('cache_write_tokens')) || tokensAt(input.get('cache_creation_input_tokens')),
    reasoningTokens:
      tokensAt(output.get('reasoning_tokens')) || tokensAt(usage.get('reasoning_tokens')) || hiddenOutput,
    audioInputTokens,
    audioOutputTokens: tokensAt(output.get('audio_tokens')),
    imageOutputTokens: tokensAt(output.get('image_tokens')),
    webSearches: webSearchesOf(usage),
    fileSearches: tokensAt(usage.get('server_side_tool_usage_details').get('file_search_calls')),
  });
}

/** Takes what an answer or a chunk says about itself, keeping what it does not repeat. */
export function noteOpenAiFacts(facts: AnswerFacts, answer: JsonNode): AnswerFacts {
  facts.id ||= answer.get('id').asString() || undefined;
  facts.model ||= answer.get('model').asString() || undefined;
  facts.serviceTier = answer.get('service_tier').asString() || facts.serviceTier;
  const usage = answer.get('usage').optional() ?? answer.get('x_groq').get('usage');
  if (!usage.present) return facts;
  facts.usage = readOpenAiUsage(usage) ?? facts.usage;
  facts.fees = feesIn(usage, COUNTERS, facts.fees);
  // Groq's compound systems run other models and tools, each at its own price.
  if (answer.get('usage_breakdown').present) facts.fees = withFee(facts.fees, 'compoundSystem', 1);
  const input = usage.get(RESPONSES_NAMES.inputDetails).optional() ?? usage.get(CHAT_NAMES.inputDetails);
  facts.cacheWrite12hTokens = tokensAt(input.get('cache_write_tokens_details').get('ttl_12h_tokens')) || undefined;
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
