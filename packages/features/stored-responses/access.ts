/** Finds the account that keeps a tenant's response or conversation, and asks it on the caller's behalf. */
import { gatewayError } from '../../base/errors.ts';
import { JsonNode } from '../../base/json/node.ts';
import { cleanLabel } from '../../base/text.ts';
import type { Bytes } from '../../dialects/wire.ts';
import type { Services } from '../../pipeline/call.ts';
import { labelsOf } from '../../pipeline/callers/labels.ts';
import { TENANT_COUNTS } from '../../pipeline/count-rates.ts';
import { Buckets } from '../../pipeline/floods/buckets.ts';
import { fitsInPath, objectNotFound } from '../../pipeline/objects/objects.ts';
import { mayReach, outOfBounds } from '../../pipeline/resolve/eligible.ts';
import { AccountError, type AccountRequest, askAccount } from '../../pipeline/upstream/account.ts';
import type { CallerRoute, RouteCall } from '../caller-api.ts';

/** Any other parameter is left out, since a cloud might read it as the choice of another API or account. */
const PARAMETERS = new Set('include include[] include_obfuscation stream starting_after after limit order'.split(' '));

/** A response or a conversation of the caller's tenant. */
export interface Owned {
  call: RouteCall;
  kind: 'response' | 'conversation';
  id: string;
  provider: string;
}

export interface Ask {
  method: AccountRequest['method'];
  /** What follows the object's own path, such as `/items`. */
  below?: string;
  body?: Bytes;
}

/** These routes are free, so no cell bounds them. Each tenant may use them as often as it may count tokens. */
export function rateBounded({ clock }: Services, routes: CallerRoute[]): CallerRoute[] {
  const buckets = new Buckets(clock);
  return routes.map((route) => ({
    ...route,
    async handle(call) {
      const { tenant } = call.caller;
      if (buckets.take(tenant, TENANT_COUNTS)) return route.handle(call);
      const retryAfterSeconds = Math.ceil(buckets.waitMs(tenant, TENANT_COUNTS) / 1_000);
      const message = 'This tenant is using stored responses and conversations too often.';
      throw gatewayError('rate_limited', message, { retryAfterSeconds });
    },
  }));
}

/** Throws unless the path's id is the tenant's own, at a provider that the key's regions and the routing rules allow. */
export async function findOwned(services: Services, call: RouteCall, kind: Owned['kind']): Promise<Owned> {
  const { requestId, caller, headers, params } = call;
  const id = params.id ?? '';
  const provider = await services.objects.providerOf(caller.tenant, kind, id);
  const { routes } = services.current;
  const labels = labelsOf(services, requestId, caller, headers);
  const origin = { incoming: { caller }, routes, labels, arrivedAt: services.clock() };
  if (mayReach(origin, { provider, region: routes.config.providers[provider]?.region }))
    return { call, kind, id, provider };
  throw outOfBounds(origin, `The provider that keeps the ${kind} "${cleanLabel(id)}" is not`);
}

export function requestFor({ call, kind, id, provider }: Owned, { method, below = '', body }: Ask): AccountRequest {
  const query = new URLSearchParams([...call.query].filter(([name]) => PARAMETERS.has(name)));
  // Only the first cursor is checked, and a provider may read the last.
  if (query.has('after')) query.set('after', query.get('after') as string);
  const path = `${kind}s/${encodeURIComponent(id)}${below}${query.size > 0 ? `?${query}` : ''}`;
  return { provider, method, path, body, signal: call.cancellation.signal() };
}

export function isGone(error: unknown): boolean {
  return error instanceof AccountError && error.providerStatus === 404;
}

export function parsedAnswer(provider: string, body: Buffer): JsonNode {
  const json = JsonNode.tryParse(body.toString());
  if (json !== undefined) return json;
  throw gatewayError('no_provider_available', `The provider "${provider}" did not answer with JSON.`);
}

export async function ask(services: Services, owned: Owned, request: Ask): Promise<JsonNode> {
  return parsedAnswer(owned.provider, await askAccount(services, requestFor(owned, request)));
}

/**
 * Asks for something that names an item, in its path or as the parameter `param`. An item that nobody has been shown has no
 * owner, and the provider looks for it only below the tenant's own object. An unknown one gets the same words as another's.
 */
export async function askNaming(
  services: Services,
  owned: Owned,
  { id, param }: { id: string; param?: string },
  request: Ask,
): Promise<JsonNode> {
  const { objects } = services;
  const notFound = objectNotFound('item', id, param);
  if (!fitsInPath(id)) throw notFound;
  if ((await objects.ownedAmong(owned.call.caller.tenant, 'item', [id])).size > 0) return ask(services, owned, request);
  if ((await objects.isClaimed('item', [id])).size > 0) throw notFound;
  return ask(services, owned, request).catch((error) => {
    const isAboutItem =
      error instanceof AccountError && (error.message.includes(id) || error.details.param === 'after');
    throw isGone(error) || isAboutItem ? notFound : error;
  });
}
