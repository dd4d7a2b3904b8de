import { z } from 'zod';

/** From the least reasoning to the most. */
export const EFFORTS = ['minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const;
export type Effort = (typeof EFFORTS)[number];

const REFUSABLE = [
  'temperature',
  'top_p',
  'top_k',
  'stop',
  'penalties',
  'forcedTool',
  'prefill',
  'schemaWithTools',
] as const;
const tokens = z.int().min(0);

/** How a model reasons and caches, and which settings it takes, in any wire format. */
export const generationFields = {
  /** How reasoning is asked for: by a number of tokens, by an effort, or not at all. */
  thinking: z.enum(['none', 'budget', 'effort']),
  /** The efforts that it takes. */
  efforts: z.array(z.enum(EFFORTS)).min(1).max(EFFORTS.length),
  /** The budgets that it takes. A model that is asked by effort has this only if it takes a budget too. */
  thinkingBudget: z.strictObject({ minTokens: tokens, maxTokens: tokens.optional() }),
  /** It reasons when the request says nothing about reasoning. */
  thinksByDefault: z.boolean(),
  canStopThinking: z.boolean(),
  /** It refuses Anthropic's `disabled`, and takes `between_tools` in its place. */
  thinksBetweenTools: z.boolean(),
  /** It refuses signed thinking if anything before it in the conversation has changed. */
  bindsThinking: z.boolean(),
  /** If false, it takes a tool call of Gemini's format without a signature. */
  needsCallSignatures: z.boolean(),
  /** The field in which Bedrock's Converse hands an effort to a model other than Claude. */
  converseEffortField: z.enum(['reasoningConfig', 'reasoning_effort', 'reasoning']),
  /** If false, it cannot be held to a schema, so an output schema goes into the system text. */
  enforcesSchemas: z.boolean(),
  /** It takes a message with Anthropic's role `system` in mid-conversation. */
  takesSystemTurns: z.boolean(),
  /** It can be given a tool in mid-conversation: by Anthropic's `defer_loading`, or Responses' `additional_tools`. */
  defersTools: z.boolean(),
  /** The request's settings that it answers with an error. */
  refuses: z.array(z.enum(REFUSABLE)).max(16),
  /** The lifetimes of the cache markers that it takes. */
  cacheLifetimes: z.array(z.enum(['5m', '1h'])).max(2),
  /** The shortest prefix that it caches. Markers are added only where this is known. */
  minCacheTokens: tokens,
  /** If false, it takes a cache marker only on text. */
  cachesBeyondText: z.boolean(),
};
