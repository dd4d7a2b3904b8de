import { JsonNode } from '../../base/json/node.ts';
import type { NeutralRequest } from '../../dialects/neutral/request.ts';
import type { Adjust, Provider, ProviderCall } from '../../dialects/provider.ts';
import type { WireTarget } from '../../dialects/wire.ts';
import { post } from './endpoint.ts';
import { readBedrockFailure } from './failures.ts';
import { familyOf, foundationModel, issuerOf } from './families.ts';
import { readAnswer } from './read-answer.ts';
import { BedrockDecoder } from './read-stream.ts';
import { outputConfig, writePrompt } from './write-request.ts';
import { writeSettings } from './write-settings.ts';

function prepare(request: NeutralRequest, target: WireTarget, adjust: Adjust): ProviderCall {
  const { model } = target.target;
  const family = familyOf(model);
  const prompt = writePrompt(request, family, adjust);
  const count: ProviderCall['count'] = {
    request: () => post(target, foundationModel(model), 'count-tokens', { input: { converse: prompt } }),
    readCount: (body) => JsonNode.parse(body.toString()).get('inputTokens').integer(0),
  };
  return {
    request: (outputLimit) =>
      post(target, model, request.stream ? 'converse-stream' : 'converse', {
        ...prompt,
        ...writeSettings(request, target.target, outputLimit, adjust),
        outputConfig: outputConfig(request.format),
      }),
    // Bedrock counts only for Claude.
    count: family === 'claude' ? count : undefined,
    readAnswer: (body) => readAnswer(body, issuerOf(family)),
    decoder: (emit) => new BedrockDecoder(emit, issuerOf(family)),
  };
}

export const bedrock: Provider = { prepare, readFailure: readBedrockFailure };
