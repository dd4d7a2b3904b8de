import { z } from 'zod';

export const MAX_LABEL_LENGTH = 256;
export const MAX_TAGS = 32;

// biome-ignore lint/suspicious/noControlCharactersInRegex: control characters are what is being removed
const UNSTORABLE = /[\u0000-\u001f\u007f\p{Surrogate}]/u;
const EVERY_UNSTORABLE = new RegExp(UNSTORABLE, 'gu');

/** Text that can be logged and stored in PostgreSQL as it is. */
export const labelSchema = z
  .string()
  .max(MAX_LABEL_LENGTH)
  .refine((text) => !UNSTORABLE.test(text), 'must not contain control characters');

/** Bounds someone else's text, and replaces what could not be stored. */
export function cleanLabel(text: string): string {
  return text.slice(0, MAX_LABEL_LENGTH).replace(EVERY_UNSTORABLE, '\ufffd');
}

/** The name of a tenant, key, provider or admin. */
export const nameSchema = z
  .string()
  .regex(
    /^[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}$/,
    'must be 1 to 64 letters, digits, "_", ".", "@" or "-", starting with a letter or digit',
  );

export const tagsSchema = z
  .record(labelSchema, labelSchema)
  .refine((tags) => Object.keys(tags).length <= 3 * MAX_TAGS, 'has too many tags');

export type Tags = z.infer<typeof tagsSchema>;
