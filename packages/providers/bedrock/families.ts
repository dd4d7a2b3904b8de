import { ANTHROPIC } from '../../dialects/messages/thinking.ts';
import type { ModelProfile } from '../../profiles/schema.ts';

export type Family = NonNullable<ModelProfile['family']>;

const OTHER_VENDOR =
  /(?:^|[./])(?:ai21|amazon|cohere|deepseek|google|meta|minimax|mistral|moonshot|moonshotai|nvidia|qwen|twelvelabs|writer|xai|zai)\./;
const GEOGRAPHY = /^(?:global|us|us-gov|eu|apac|jp|au|ca)\./;

/** An application profile's ARN names no vendor, and most of them stand for Claude. */
export function familyOf(model: string): Family {
  if (model.includes('amazon.nova')) return 'nova';
  if (model.includes('openai.')) return 'gpt';
  return OTHER_VENDOR.test(model) ? 'other' : 'claude';
}

/** Names the issuer of the signatures on the model's reasoning. */
export function issuerOf(family: Family = 'other'): string {
  if (family === 'gpt') return 'bedrock-openai';
  return family === 'claude' ? ANTHROPIC : `bedrock-${family}`;
}

/** The count endpoint refuses inference profiles. */
export function foundationModel(model: string): string {
  return model.replace(GEOGRAPHY, '');
}
