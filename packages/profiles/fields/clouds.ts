import { z } from 'zod';

/** OpenAI's limit, which no cloud exceeds. */
const MAX_EMBEDDING_INPUTS = 2_048;

/** How a cloud serves a model, where it has more than one way. */
export const cloudFields = {
  /** Bedrock's API for every call to Claude. Unset: InvokeModel for Messages callers, and Converse for the rest. */
  bedrockApi: z.enum(['converse', 'invoke']),
  /** It takes `temperature` or `top_p`, but not both. */
  takesOneSampler: z.boolean(),
  /** The format of an embeddings model: Bedrock has the first two, and Vertex the others. */
  embeddingFormat: z.enum(['titan', 'cohere', 'predict', 'embedContent']),
  /** The most inputs that it embeds in one request. */
  embeddingBatch: z.int().min(1).max(MAX_EMBEDDING_INPUTS),
  /** With false, the length of its vectors cannot be chosen. */
  takesDimensions: z.boolean(),
  /** With false, Gemini refuses an `id` on a function call or response. */
  takesCallIds: z.boolean(),
};
