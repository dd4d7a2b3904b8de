import { z } from 'zod';

/** What a model is, and how much it takes. */
export const identityFields = {
  /** Whose model it is, wherever it runs. */
  family: z.enum(['claude', 'gpt', 'gemini', 'nova', 'other']),
};
