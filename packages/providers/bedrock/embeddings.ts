import { batchedEmbeddings, type EmbeddingFormat } from '../../dialects/embeddings/batched.ts';
import { tokensAt } from '../../dialects/shared/usage.ts';
import type { CallerRequest, Exchange, WireTarget } from '../../dialects/wire.ts';
import { post } from './endpoint.ts';
import { readBedrockFailure } from './failures.ts';

const TOKENS_HEADER = 'x-amzn-bedrock-input-token-count';
const COHERE_BATCH_SIZE = 96;

function titan(target: WireTarget): EmbeddingFormat {
  return {
    batchSize: 1,
    tokensHeader: TOKENS_HEADER,
    request: ([inputText], dimensions) => post(target, target.target.model, 'invoke', { inputText, dimensions }),
    read: (answer) => ({ vectors: [answer.get('embedding')], tokens: tokensAt(answer.get('inputTextTokenCount')) }),
  };
}

/** Cohere requires a purpose, which OpenAI's format lacks, so a caller may add Cohere's own field. */
function cohere(target: WireTarget, { body }: CallerRequest): EmbeddingFormat {
  const purpose = body.latin1View.get('input_type').asString() ?? '';
  const settings = { input_type: /^\w{1,32}$/.test(purpose) ? purpose : 'search_document', embedding_types: ['float'] };
  return {
    batchSize: COHERE_BATCH_SIZE,
    tokensHeader: TOKENS_HEADER,
    request: (texts, dimensions) =>
      post(target, target.target.model, 'invoke', { texts, ...settings, output_dimension: dimensions }),
    read(answer) {
      const embeddings = answer.get('embeddings');
      return { vectors: (embeddings.get('float').optional() ?? embeddings).array(), tokens: 0 };
    },
  };
}

/** Undefined for a model that gives no embeddings. */
export function embeddingsExchange(request: CallerRequest, target: WireTarget): Exchange | undefined {
  const { embeddingFormat } = target.profile;
  if (embeddingFormat !== 'titan' && embeddingFormat !== 'cohere') return undefined;
  const format = embeddingFormat === 'titan' ? titan(target) : cohere(target, request);
  return batchedEmbeddings(request, target, format, readBedrockFailure);
}
