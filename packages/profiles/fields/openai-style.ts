import { z } from 'zod';

/** What differs between the models and servers that have OpenAI's routes. */
export const openAiStyleFields = {
  /** The one route that the model has. */
  endpoint: z.enum(['chat', 'responses']),
};
