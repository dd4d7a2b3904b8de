import { JsonNode } from '../../base/json/node.ts';
import type { NeutralRequest } from '../../dialects/neutral/request.ts';
import type { Adjust, Provider, ProviderCall } from '../../dialects/provider.ts';
import type { WireTarget } from '../../dialects/wire.ts';
import { embeddingsExchange } from './embeddings.ts';
import { modelId, post } from './endpoint.ts';
import { readGeminiFailure } from './failures.ts';
import { readAnswer } from './read-answer.ts';
import { GeminiDecoder } from './read-stream.ts';
import { generationConfig, writePrompt } from './write-request.ts';

function prepare(request: NeutralRequest, target: WireTarget, adjust: Adjust): ProviderCall {
  const model = modelId(target);
  const prompt = writePrompt(request, model, adjust);
  return {
    request: (outputLimit) =>
      post(target, request.stream ? 'streamGenerateContent?alt=sse' : 'generateContent', {
        ...prompt,
        generationConfig: generationConfig(request, model, outputLimit, adjust),
        serviceTier: request.serviceTier,
      }),
    count: {
      request: () => post(target, 'countTokens', { generateContentRequest: { model: `models/${model}`, ...prompt } }),
      readCount: (body) => JsonNode.parse(body.toString()).get('totalTokens').integer(0),
    },
    readAnswer,
    decoder: (emit) => new GeminiDecoder(emit),
  };
}

export const gemini: Provider = {
  direct: (request, target) => (request.dialect === 'embeddings' ? embeddingsExchange(request, target) : undefined),
  prepare,
  readFailure: readGeminiFailure,
};
