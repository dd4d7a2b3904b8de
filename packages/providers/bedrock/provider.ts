import type { NeutralRequest } from '../../dialects/neutral/request.ts';
import type { Adjust, Provider, ProviderCall } from '../../dialects/provider.ts';
import type { CallerRequest, Exchange, WireTarget } from '../../dialects/wire.ts';
import { deferredTools } from '../anthropic/write-request.ts';
import { embeddingsExchange } from './embeddings.ts';
import { post } from './endpoint.ts';
import { readBedrockFailure } from './failures.ts';
import { familyOf, foundationModel, issuerOf } from './families.ts';
import { invoke, readCount } from './invoke.ts';
import { readAnswer } from './read-answer.ts';
import { BedrockDecoder } from './read-stream.ts';
import { allowsToolSearch, needsRepair } from './repairs.ts';
import { citesDocuments, writeConverseRequest } from './write-request.ts';

function converse(request: NeutralRequest, target: WireTarget, adjust: Adjust): ProviderCall {
  const { model } = target.target;
  const family = familyOf(target.profile);
  const { prompt, settings } = writeConverseRequest(request, target, adjust);
  const count: ProviderCall['count'] = {
    request: () => post(target, foundationModel(model), 'count-tokens', { input: { converse: prompt } }),
    readCount,
  };
  return {
    request: (outputLimit) =>
      post(target, model, request.stream ? 'converse-stream' : 'converse', { ...prompt, ...settings(outputLimit) }),
    citesDocuments: citesDocuments(request, target.profile),
    // Bedrock counts only for Claude.
    count: family === 'claude' ? count : undefined,
    readAnswer: (body) => readAnswer(body, issuerOf(family)),
    decoder: (emit) => new BedrockDecoder(emit, issuerOf(family)),
  };
}

/** Converse would drop what only Messages has. */
function passesThrough({ dialect, body }: CallerRequest, target: WireTarget): boolean {
  const { family, bedrockApi } = target.profile;
  if (dialect !== 'messages' || family !== 'claude') return false;
  return bedrockApi === undefined ? !needsRepair(body.latin1View, target) : bedrockApi === 'invoke';
}

function direct(request: CallerRequest, target: WireTarget): Exchange | undefined {
  if (request.dialect === 'embeddings') return embeddingsExchange(request, target);
  return passesThrough(request, target) ? invoke.direct?.(request, target) : undefined;
}

/** Converse cannot defer a tool, so loading one would change the list of tools and lose the prompt cache. */
function prepare(request: NeutralRequest, target: WireTarget, adjust: Adjust): ProviderCall {
  const mayLoadTools = request.tools.some((tool) => tool.findsTools) || deferredTools(request, target).size > 0;
  const defersTools = mayLoadTools && allowsToolSearch(target);
  const { family, bedrockApi = defersTools ? 'invoke' : 'converse' } = target.profile;
  return (family === 'claude' && bedrockApi === 'invoke' ? invoke.prepare : converse)(request, target, adjust);
}

export const bedrock: Provider = { direct, prepare, readFailure: readBedrockFailure };
