import { baseUrlOf, vertexLocationOf } from '../../config/schema/providers.ts';
import { upstreamHeaders } from '../../dialects/shared/headers.ts';
import type { UpstreamRequest, WireTarget } from '../../dialects/wire.ts';

/** Anthropic's SDK takes the URL with a version, and Google's without one. */
const VERSIONED = /\/v\d+(?:(?:alpha|beta)\d*)?$/;
const OWN_PATH = /^(?:publishers|endpoints)\//;
/** Google's access tokens begin so, and its API keys never do. */
const ACCESS_TOKEN = /^ya29\./;

export type Publisher = 'google' | 'anthropic';

export function modelId({ target }: WireTarget): string {
  return target.model.slice(target.model.lastIndexOf('/') + 1);
}

/** A model's path below its location. A tuned model is `endpoints/ID`. */
export function modelPath(target: WireTarget, publisher: Publisher): string {
  const { model } = target.target;
  const path = OWN_PATH.test(model) ? model : `publishers/${publisher}/models/${modelId(target)}`;
  return path.replace(/[^\w@./-]/g, encodeURIComponent);
}

export function urlOf({ provider }: WireTarget, path: string, method: string): string {
  const base = baseUrlOf(provider);
  const root = VERSIONED.test(base) ? base : `${base}/v1`;
  return `${root}/projects/${provider.project}/locations/${vertexLocationOf(provider)}/${path}:${method}`;
}

/** Only Google's own models take an API key. For Claude, `apiKey` can only be an access token. */
export function headersOf(
  target: WireTarget,
  publisher: Publisher,
  own: Record<string, string | undefined> = {},
): UpstreamRequest['headers'] {
  const { apiKey } = target.provider;
  const isToken = apiKey !== undefined && (publisher !== 'google' || ACCESS_TOKEN.test(apiKey));
  const credential = isToken ? { authorization: `Bearer ${apiKey}` } : { 'x-goog-api-key': apiKey };
  return upstreamHeaders(target, { ...credential, ...own });
}
