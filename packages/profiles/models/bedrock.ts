import type { ProfileRule } from '../schema.ts';

const apis = ['bedrock'];
/** A bare name keeps its vendor, except for Amazon's and OpenAI's models. */
const OTHER_VENDOR =
  /^(?:titan|rerank)|(?:^|\.)(?:ai21|cohere|deepseek|google|meta|minimax|mistral|moonshot|moonshotai|nvidia|qwen|twelvelabs|writer|xai|zai)\./;

export const BEDROCK_MODELS: ProfileRule[] = [
  { match: OTHER_VENDOR, apis, profile: { family: 'other' } },
  { match: /(?:^|\.)meta\./, apis, profile: { refuses: ['forcedTool'] } },
  { match: /^gpt-/, apis, profile: { converseEffortField: 'reasoning', refuses: ['stop'] } },
  { match: /^gpt-oss/, apis, profile: { converseEffortField: 'reasoning_effort' } },
  { match: /^nova/, profile: { family: 'nova' } },
  {
    match: /^nova/,
    apis,
    profile: {
      thinking: 'effort',
      // At `high` Nova refuses an output limit, and the hold needs one.
      efforts: ['low', 'medium'],
      thinksByDefault: false,
      converseEffortField: 'reasoningConfig',
      enforcesSchemas: false,
      cacheLifetimes: ['5m'],
      minCacheTokens: 1_000,
      cachesBeyondText: false,
    },
  },
  { match: /^nova-(?:micro|lite|pro|premier)/, apis, profile: { thinking: 'none' } },
];
