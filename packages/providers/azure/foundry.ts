import { removeCacheScopes } from '../anthropic/cloud-content.ts';
import { plainEndpoint } from '../anthropic/endpoint.ts';
import { claudeAt } from '../anthropic/provider.ts';
import { resourceUrlOf } from './resource.ts';

/** Foundry follows Anthropic closely, so it gets every flag but these. */
const REFUSED_BETAS = /^(?:advisor-tool|agent-memory|dev-full-thinking|mcp-servers)-/;

/** Claude on Microsoft Foundry. A bearer token there means Entra, so the key goes only in `x-api-key`. */
export const foundry = claudeAt((call) => {
  const { provider } = call.target;
  const fields = call.passed?.body.latin1View;
  const endpoint = plainEndpoint(call, {
    root: `${resourceUrlOf(provider)}/anthropic`,
    credentials: { 'x-api-key': provider.apiKey },
    refusedBetas: REFUSED_BETAS,
  });
  return { ...endpoint, edit: fields && ((splice, adjust) => removeCacheScopes(fields, splice, adjust)) };
});
