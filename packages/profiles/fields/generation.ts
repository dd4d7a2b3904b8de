import { z } from 'zod';

/** From the least reasoning to the most. */
export const EFFORTS = ['minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const;
export type Effort = (typeof EFFORTS)[number];

/** How a model reasons, and which settings it takes, in any wire format. */
export const generationFields = {
  /** How reasoning is asked for: by a number of tokens, by an effort, or not at all. */
  thinking: z.enum(['none', 'budget', 'effort']),
  /** The efforts that it takes. */
  efforts: z.array(z.enum(EFFORTS)).min(1).max(EFFORTS.length),
  /** It reasons when the request says nothing about reasoning. */
  thinksByDefault: z.boolean(),
  canStopThinking: z.boolean(),
  /** The request's settings that it answers with an error. */
  refuses: z.array(z.enum(['temperature', 'top_p', 'top_k', 'stop', 'penalties', 'forcedTool', 'prefill'])).max(16),
};
