import { z } from 'zod';
import { labelSchema } from '../../base/text.ts';

/** What a model is, and how long its vendor keeps it. */
export const identityFields = {
  /** The model whose profile applies, for a name that does not tell, such as an ARN or a deployment's. */
  like: labelSchema.min(1),
  /** Whose model it is, wherever it runs. */
  family: z.enum(['claude', 'gpt', 'gemini', 'nova', 'other']),
  /** The day on which the vendor stops serving it. The gateway only warns of that. */
  retiresAt: z.iso.date('must be a date, such as 2027-01-22'),
  /** The model that the vendor recommends in its place. */
  successor: labelSchema.min(1),
};
