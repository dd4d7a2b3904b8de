import { z } from 'zod';

/** The kinds of work that the routes ask of a model. */
export const TASKS = [
  'chat',
  'embeddings',
  'images',
  'speech',
  'transcription',
  'moderation',
  'completions',
  'rerank',
  'realtime',
] as const;
export type Task = (typeof TASKS)[number];

export const taskFields = {
  /** What it can do. A model without this may be tried on every route. */
  tasks: z.array(z.enum(TASKS)).min(1).max(TASKS.length),
  /** Whether its provider's batch API takes it. Default: the provider's `batches`. */
  batches: z.boolean(),
};
