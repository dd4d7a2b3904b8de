import { writeJsonBytes } from '../../base/json/write.ts';
import { baseUrlOf } from '../../config/schema/providers.ts';
import { upstreamHeaders } from '../../dialects/shared/headers.ts';
import type { UpstreamRequest, WireTarget } from '../../dialects/wire.ts';

/** Google's SDK takes the URL without a version, but people often write one. */
const VERSIONED = /\/v\d+(?:alpha|beta)?\d*(?:\/|$)/;

export function modelId({ target }: WireTarget): string {
  return target.model.replace(/^models\//, '');
}

export function post(target: WireTarget, method: string, body: object): UpstreamRequest {
  const base = baseUrlOf(target.provider);
  const root = VERSIONED.test(base) ? base : `${base}/v1beta`;
  return {
    url: `${root}/models/${encodeURIComponent(modelId(target))}:${method}`,
    headers: upstreamHeaders(target, { 'x-goog-api-key': target.provider.apiKey }),
    body: writeJsonBytes(body),
  };
}

/** A place that serves Gemini. The Developer API and Vertex differ in their URLs, their tiers and their counts. */
export interface GeminiHost {
  generate(target: WireTarget, method: string, body: object, serviceTier?: string): UpstreamRequest;
  count(target: WireTarget, prompt: object): UpstreamRequest;
}

export const developerApi: GeminiHost = {
  generate: (target, method, body, serviceTier) => post(target, method, { ...body, serviceTier }),
  count: (target, prompt) =>
    post(target, 'countTokens', { generateContentRequest: { model: `models/${modelId(target)}`, ...prompt } }),
};
