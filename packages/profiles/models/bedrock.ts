import type { ProfileRule } from '../schema.ts';

const apis = ['bedrock'];
/** A bare name keeps its vendor, except for Amazon's and OpenAI's models. */
const OTHER_VENDOR =
  /^(?:titan|rerank)|(?:^|\.)(?:ai21|cohere|deepseek|google|meta|minimax|mistral|moonshot|moonshotai|nvidia|qwen|twelvelabs|writer|xai|zai)\./;

export const BEDROCK_MODELS: ProfileRule[] = [
  // An application profile's ARN names no vendor, and most of them stand for Claude.
  { match: /^/, apis, profile: { family: 'claude' } },
  { match: OTHER_VENDOR, apis, profile: { family: 'other' } },
  { match: /^nova/, profile: { family: 'nova' } },
];
