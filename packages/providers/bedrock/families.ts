import { ANTHROPIC } from '../../dialects/messages/thinking.ts';
import type { ModelProfile } from '../../profiles/schema.ts';

export type Family = NonNullable<ModelProfile['family']>;

const GEOGRAPHY = /^(?:global|us|us-gov|eu|apac|jp|au|ca)\./;

/** An application profile's ARN names no vendor, and most of them stand for Claude. */
export function familyOf({ family = 'claude' }: ModelProfile): Family {
  return family;
}

/** Names the issuer of the signatures on the model's reasoning. */
export function issuerOf(family: Family): string {
  if (family === 'gpt') return 'bedrock-openai';
  return family === 'claude' ? ANTHROPIC : `bedrock-${family}`;
}

/** The count endpoint refuses inference profiles. */
export function foundationModel(model: string): string {
  return model.replace(GEOGRAPHY, '');
}
