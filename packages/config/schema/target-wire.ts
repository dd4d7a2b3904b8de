import { z } from 'zod';
import { profileSchema } from '../../profiles/schema.ts';
import { numeric } from './values.ts';

/** A target's settings that say what its API accepts. */
export const targetWireFields = {
  /** Replaces these fields of the model's profile. */
  profile: profileSchema.optional(),
  /** With `auto`, a translated conversation that has no cache markers is given some. Default: `auto`. */
  promptCache: z.enum(['auto', 'off']).optional(),
  outputLimitField: z.enum(['max_tokens', 'max_completion_tokens']).optional(),
  /** The one OpenAI-style route that this model has. Unset: the caller's own where it can be, otherwise `chat`. */
  endpoint: z.enum(['chat', 'responses']).optional(),
  /** What the server puts before every prompt, such as a system prompt of its own. Holds allow for it. */
  preambleTokens: numeric(z.int().min(0).max(1_000_000)).optional(),
  /** The `anthropic-beta` flags that may reach this target. Unset: all for Anthropic, and those that a cloud is known to take. */
  betas: z
    .array(z.string().regex(/^[\w.-]{1,128}$/, 'must be one beta flag, such as context-1m-2025-08-07'))
    .max(64)
    .optional(),
};
