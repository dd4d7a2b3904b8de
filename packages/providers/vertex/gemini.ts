import { writeJsonBytes } from '../../base/json/write.ts';
import type { UpstreamRequest, WireTarget } from '../../dialects/wire.ts';
import type { GeminiHost } from '../gemini/endpoint.ts';
import { headersOf, modelPath, urlOf } from './endpoint.ts';

export function post(target: WireTarget, method: string, body: object, tier?: string): UpstreamRequest {
  return {
    url: urlOf(target, modelPath(target, 'google'), method),
    // Vertex refuses `serviceTier: "flex"` in the body.
    headers: headersOf(target, 'google', { 'x-vertex-ai-llm-shared-request-type': tier }),
    body: writeJsonBytes(body),
  };
}

export const vertexGemini: GeminiHost = {
  generate: post,
  // Vertex counts the bare prompt, and has no place for the choice of a tool.
  count: (target, prompt) => post(target, 'countTokens', { ...prompt, toolConfig: undefined }),
};
