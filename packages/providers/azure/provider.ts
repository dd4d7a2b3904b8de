import { byTarget } from '../../dialects/provider.ts';
import { upstreamHeaders } from '../../dialects/shared/headers.ts';
import type { WireTarget } from '../../dialects/wire.ts';
import { openAiStyle, type Route } from '../openai/provider.ts';
import { foundry } from './foundry.ts';
import { resourceUrlOf } from './resource.ts';
import { servesClaude } from './serves-claude.ts';

function urlOf({ provider, target }: WireTarget, route: Route): string {
  const root = `${resourceUrlOf(provider)}/openai`;
  if (provider.apiVersion === undefined) return `${root}/v1/${route}`;
  const deployment = route === 'responses' ? '' : `/deployments/${encodeURIComponent(target.model)}`;
  return `${root}${deployment}/${route}?api-version=${provider.apiVersion}`;
}

const azureOpenAi = openAiStyle(
  (target, route) => ({
    url: urlOf(target, route),
    headers: upstreamHeaders(target, { 'api-key': target.provider.apiKey }),
  }),
  { responses: true },
);

export const azure = byTarget((target) => (servesClaude(target) ? foundry : azureOpenAi));
