import { batchedEmbeddings, type EmbeddingFormat } from '../../dialects/embeddings/batched.ts';
import { tokensAt } from '../../dialects/shared/usage.ts';
import type { CallerRequest, Exchange, WireTarget } from '../../dialects/wire.ts';
import { readGeminiFailure } from '../gemini/failures.ts';
import { post } from './gemini.ts';

const PREDICT_BATCH_SIZE = 250;

function sizeSetting(outputDimensionality: number | undefined): object | undefined {
  return outputDimensionality === undefined ? undefined : { outputDimensionality };
}

function predict(target: WireTarget): EmbeddingFormat {
  return {
    batchSize: PREDICT_BATCH_SIZE,
    request: (inputs, dimensions) =>
      post(target, 'predict', {
        instances: inputs.map((content) => ({ content })),
        parameters: sizeSetting(dimensions),
      }),
    read(answer) {
      const predictions = answer.get('predictions').array();
      const embeddings = predictions.map((prediction) => prediction.get('embeddings'));
      return {
        vectors: embeddings.map((embedding) => embedding.get('values')),
        tokens: embeddings.reduce((sum, each) => sum + tokensAt(each.get('statistics').get('token_count')), 0),
      };
    },
  };
}

function embedContent(target: WireTarget): EmbeddingFormat {
  return {
    batchSize: 1,
    request: ([text], dimensions) =>
      post(target, 'embedContent', { content: { parts: [{ text }] }, embedContentConfig: sizeSetting(dimensions) }),
    read: (answer) => ({
      vectors: [answer.get('embedding').get('values')],
      tokens: tokensAt(answer.get('usageMetadata').get('promptTokenCount')),
    }),
  };
}

export function embeddingsExchange(request: CallerRequest, target: WireTarget): Exchange {
  const format = target.profile.embeddingFormat === 'embedContent' ? embedContent : predict;
  return batchedEmbeddings(request, target, format(target), readGeminiFailure);
}
