import type { ProfileRule } from '../schema.ts';

const BEDROCK = ['bedrock'];
const VERTEX = ['vertex'];

/** What holds for a model only at one cloud. */
export const CLOUD_MODELS: ProfileRule[] = [
  // An ARN may stand for any vendor's model, and only Converse serves them all.
  { match: /^(?!claude)/, apis: BEDROCK, profile: { bedrockApi: 'converse' } },
  { match: /^titan-embed-/, apis: BEDROCK, profile: { embeddingFormat: 'titan' } },
  { match: /^titan-embed-(?:text-v1|g1-text|image)/, apis: BEDROCK, profile: { takesDimensions: false } },
  { match: /(?:^|\.)cohere\.embed-|^embed-/, apis: BEDROCK, profile: { embeddingFormat: 'cohere' } },
  { match: /embed-(?:english|multilingual)-v3/, apis: BEDROCK, profile: { takesDimensions: false } },
  { match: /^gemini-embedding-|-maas$/, apis: VERTEX, profile: { embeddingFormat: 'embedContent' } },
  { match: /^gemini-embedding-001/, apis: VERTEX, profile: { embeddingFormat: 'predict', embeddingBatch: 1 } },
  { match: /^gemini-[12]\./, apis: VERTEX, profile: { takesCallIds: false } },
];
