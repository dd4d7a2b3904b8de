import type { ProfileRule } from '../schema.ts';

const BEDROCK = ['bedrock'];
const VERTEX = ['vertex'];

/** What holds for a model only at one cloud. */
export const CLOUD_MODELS: ProfileRule[] = [
  { match: /^claude-[a-z]+-4-[156](?!\d)/, apis: BEDROCK, profile: { takesOneSampler: true } },
  { match: /^titan-embed-/, apis: BEDROCK, profile: { embeddingFormat: 'titan' } },
  { match: /^titan-embed-(?:text-v1|g1-text|image)/, apis: BEDROCK, profile: { takesDimensions: false } },
  { match: /(?:^|\.)cohere\.embed-|^embed-/, apis: BEDROCK, profile: { embeddingFormat: 'cohere' } },
  { match: /embed-(?:english|multilingual)-v3/, apis: BEDROCK, profile: { takesDimensions: false } },
  { match: /^text-.*embedding-/, apis: VERTEX, profile: { embeddingFormat: 'predict' } },
  { match: /^gemini-embedding-|-maas$/, apis: VERTEX, profile: { embeddingFormat: 'embedContent' } },
  { match: /^gemini-embedding-001/, apis: VERTEX, profile: { embeddingFormat: 'predict', embeddingBatch: 1 } },
  { match: /^gemini-[12]\./, apis: VERTEX, profile: { takesCallIds: false } },
];
