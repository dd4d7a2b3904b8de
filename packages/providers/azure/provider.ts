import { baseUrlOf } from '../../config/schema/providers.ts';
import { upstreamHeaders } from '../../dialects/shared/headers.ts';
import type { WireTarget } from '../../dialects/wire.ts';
import { openAiStyle, type Route } from '../openai/provider.ts';

/** `baseUrl` is the resource, with or without the `/openai` or `/openai/v1` that the SDKs take. */
function urlOf({ provider, target }: WireTarget, route: Route): string {
  const root = `${baseUrlOf(provider).replace(/\/openai(?:\/v1)?$|\/v1$/, '')}/openai`;
  if (provider.apiVersion === undefined) return `${root}/v1/${route}`;
  const deployment = route === 'responses' ? '' : `/deployments/${encodeURIComponent(target.model)}`;
  return `${root}${deployment}/${route}?api-version=${provider.apiVersion}`;
}

export const azure = openAiStyle(
  (target, route) => ({
    url: urlOf(target, route),
    headers: upstreamHeaders(target, { 'api-key': target.provider.apiKey }),
  }),
  { responses: true },
);
