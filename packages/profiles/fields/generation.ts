import { z } from 'zod';

/** From the least reasoning to the most. */
export const EFFORTS = ['minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const;
export type Effort = (typeof EFFORTS)[number];

const REFUSABLE = ['temperature', 'top_p', 'top_k', 'stop', 'penalties', 'forcedTool', 'prefill'] as const;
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
  /** The request's settings that it answers with an error. */
  refuses: z.array(z.enum(REFUSABLE)).max(16),
  /** The lifetimes of the cache markers that it takes. */
  cacheLifetimes: z.array(z.enum(['5m', '1h'])).max(2),
  /** The shortest prefix that it caches. Markers are added only where this is known. */
  minCacheTokens: tokens,
  /** If false, it refuses a cache marker on a tool, a call or a result. */
  cachesTools: z.boolean(),
};
