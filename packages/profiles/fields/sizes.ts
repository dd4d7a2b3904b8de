import { z } from 'zod';
import { MAX_TOKENS } from '../../contracts/usage.ts';

export const MAX_TOKENS_PER_SECOND = 1_000_000;
export const TOKENIZERS = ['o200k_base', 'cl100k_base', 'endpoint', 'none'] as const;
export type Tokenizer = (typeof TOKENIZERS)[number];

const MAX_ADDED_TOKENS = 1_000_000;

const limit = z.int().min(1).max(MAX_TOKENS);
const addedTokens = z.int().min(0).max(MAX_ADDED_TOKENS);

/** How much a model takes and gives, and how that is counted for its bill. */
export const sizeFields = {
  maxOutputTokens: limit,
  /** Input and output together. */
  contextTokens: limit,
  /** The longest prompt, where that is less than the context. */
  maxInputTokens: limit,
  /** The fastest that it produces output, for each choice. */
  tokensPerSecond: z.number().min(1).max(MAX_TOKENS_PER_SECOND),
  tokenizer: z.enum(TOKENIZERS),
  /** The most that one image counts as. */
  imageTokens: addedTokens,
  /** What the server puts before every prompt. */
  preambleTokens: addedTokens,
  /** What it adds for tools, for citations and for an output format, each. */
  instructionTokens: addedTokens,
  /** It writes the prompt cache without a marker, and bills that where it has a rate for it. */
  cachesUnasked: z.boolean(),
  /** Web search is billed for each query, once for a prompt that searched, or at least once for every call. */
  searchBilling: z.enum(['query', 'prompt', 'call']),
};
