/** A proxy may lack the route that the gateway chooses for a model, and still serve that model on the older one. */
import { compactsItself } from '../dialects/responses/references.ts';
import type { CallerRequest, ProviderFailure, WireTarget } from '../dialects/wire.ts';
import { servesClaude } from './azure/serves-claude.ts';
import { needsRepair } from './bedrock/repairs.ts';
import { prefersResponses } from './openai/routes.ts';

const NO_SUCH_ROUTE = [404, 405];
/** OpenAI's keys can be restricted to Chat Completions. */
const MISSING_SCOPE = 'api.responses.write';

function lacksRoute({ provider }: WireTarget, { status, message }: ProviderFailure): boolean {
  return (provider.baseUrl !== undefined && NO_SUCH_ROUTE.includes(status)) || message.includes(MISSING_SCOPE);
}

/** Of the other dialects, only Responses can defer tools, which is what takes a translation to InvokeModel. */
function prefersInvoke({ dialect, body }: CallerRequest, target: WireTarget): boolean {
  const { family, bedrockApi } = target.profile;
  if (family !== 'claude' || bedrockApi !== undefined) return false;
  if (dialect === 'messages') return !needsRepair(body.latin1View, target);
  return dialect === 'responses' && body.contentSummary.needs.tools;
}

/**
 * The target kept to Converse or to one of OpenAI's routes, if the request is worth another try there. Nothing is remembered,
 * since one tenant's request could then choose the route of every other's.
 */
export function onOlderRoute(
  request: CallerRequest,
  target: WireTarget,
  failure: ProviderFailure,
): WireTarget | undefined {
  if (!lacksRoute(target, failure)) return undefined;
  if (request.isCompaction && compactsItself(target)) return { ...target, lacksCompaction: true };
  const { api } = target.provider;
  if (api === 'bedrock') {
    return prefersInvoke(request, target)
      ? { ...target, profile: { ...target.profile, bedrockApi: 'converse' } }
      : undefined;
  }
  const isRerouted = prefersResponses(request, target) || (api === 'azure' && servesClaude(target));
  const endpoint = request.dialect === 'responses' ? 'responses' : 'chat';
  return isRerouted ? { ...target, target: { ...target.target, endpoint } } : undefined;
}
