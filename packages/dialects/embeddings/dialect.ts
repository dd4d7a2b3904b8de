import type { Dialect, Inspect } from '../dialect.ts';
import { errorBody, errorEvent } from '../shared/openai.ts';
import { type CallerRequest, UnsupportedError } from '../wire.ts';

export interface EmbeddingsRequest {
  inputs: string[];
  dimensions?: number;
  base64: boolean;
}

const inspect: Inspect = ({ latin1View: fields }) => {
  const input = fields.get('input');
  if (typeof input.value !== 'string' && !(Array.isArray(input.value) && input.value.length > 0)) {
    input.expected('a string, or an array that is not empty');
  }
  fields.get('dimensions').optional()?.integer(1);
  const format = fields.get('encoding_format');
  if (format.present && format.value !== 'float' && format.value !== 'base64') format.expected('"float" or "base64"');
  if (fields.get('stream').value === true) fields.get('stream').expected('false: embeddings are not streamed');
  return { outputLimit: 0 };
};

/** OpenAI's Embeddings. */
export const embeddings: Dialect = { inspect, errorBody, errorEvent };

/** Reads the request for a provider with an embeddings API of its own. */
export function readEmbeddingsRequest({ body }: CallerRequest): EmbeddingsRequest {
  const fields = body.decoded;
  const inputs = [fields.get('input').value].flat();
  if (!inputs.every((input) => typeof input === 'string')) {
    throw new UnsupportedError('this provider embeds text, not arrays of tokens');
  }
  return {
    inputs,
    dimensions: fields.get('dimensions').asNumber(),
    base64: fields.get('encoding_format').value === 'base64',
  };
}
