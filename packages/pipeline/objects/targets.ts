// Decides which targets may be sent a request that names objects.
import { isDeepStrictEqual } from 'node:util';
import { type CallError, gatewayError } from '../../base/errors.ts';
import { cleanLabel } from '../../base/text.ts';
import type { Config } from '../../config/schema/config.ts';
import { baseUrlOf, type ProviderConfig } from '../../config/schema/providers.ts';
import { HOW_TO_CONTINUE } from '../../dialects/responses/references.ts';
import { BUCKET_OBJECT, CLOUD_RESOURCE, STORED_FILE } from './addresses.ts';
import type { NamedObject } from './named.ts';
import { KEPT_BY_GATEWAY, objectNotFound } from './objects.ts';
import { type Claims, ownersOf } from './owners.ts';

/** Where a request can go, such as a target. */
interface Place {
  providerName: string;
  provider: ProviderConfig;
}

/** Who asks, and what is known of the objects. */
interface Asking {
  config: Config;
  tenant: string;
  claims: Claims;
}

const SEND_BYTES = ' Send its bytes, unless the operator sets `foreignIds: allow`.';

/** For the kinds that a cloud reaches with the gateway's identity. */
const REMEDIES = new Map([
  [STORED_FILE, SEND_BYTES],
  [BUCKET_OBJECT, SEND_BYTES],
  [CLOUD_RESOURCE, ' It can be used only where the operator sets `foreignIds: allow`.'],
]);

/** Another tenant's object and a foreign one that is refused get the same words. */
function notFound({ kind, id, field }: NamedObject): CallError {
  return objectNotFound(kind, id, cleanLabel(field), REMEDIES.get(kind));
}

/** A cloud reads buckets with the gateway's identity, whose rights reach far beyond models, so that must be asked for. */
function takesForeign({ api, foreignIds }: ProviderConfig, { kind }: NamedObject): boolean {
  if (REMEDIES.has(kind) && (api === 'vertex' || api === 'bedrock')) return foreignIds === 'allow';
  return kind === BUCKET_OBJECT || foreignIds !== 'refuse';
}

function keptElsewhere({ kind, id, field }: NamedObject, provider: string | undefined): CallError {
  const keeper =
    provider === KEPT_BY_GATEWAY
      ? 'the gateway for batches, so no provider can read it. Upload it with another `purpose`'
      : `the provider "${provider}", which cannot serve this request`;
  const message = `The ${kind} "${cleanLabel(id)}" is kept by ${keeper}.`;
  const remedy = kind === 'item' ? ` ${HOW_TO_CONTINUE}` : '';
  return gatewayError('invalid_request', message + remedy, { param: cleanLabel(field) });
}

function accountOf(provider: ProviderConfig | undefined): unknown[] | undefined {
  return (
    provider && [
      baseUrlOf(provider),
      provider.apiKey,
      provider.headers,
      provider.project,
      provider.location,
      provider.accessKeyId,
    ]
  );
}

/** Whether the place is at one of these providers, or at another that is the same account. */
export function isAtAccountOf(config: Config, { provider }: Place, providers: string[]): boolean {
  return providers.some((name) => isDeepStrictEqual(accountOf(config.providers[name]), accountOf(provider)));
}

/** The places at one of these providers or, failing that, at another that is the same account. */
export function holdersAmong<Each extends Place>(config: Config, places: Each[], providers: string[]): Each[] {
  const holders = places.filter(({ providerName }) => providers.includes(providerName));
  return holders.length > 0 ? holders : places.filter((place) => isAtAccountOf(config, place, providers));
}

function providersOf({ tenant, claims }: Asking, object: NamedObject): { own: string[]; isForeign: boolean } {
  const owners = ownersOf(claims, object);
  const own = owners.filter((claim) => claim.tenant === tenant).map(({ provider }) => provider);
  return { own, isForeign: owners.length === 0 };
}

/** The places that may be sent these objects, best first. Throws if one is another tenant's, or if no place is left. */
export function placesFor<Each extends Place>(asking: Asking, candidates: Each[], objects: NamedObject[]): Each[] {
  let places = candidates;
  const recalledAt = new Set<string>();
  for (const object of objects) {
    const { own, isForeign } = providersOf(asking, object);
    if (!isForeign && own.length === 0) throw notFound(object);
    if (object.use === 'quoted') continue;
    if (isForeign) places = places.filter(({ provider }) => takesForeign(provider, object));
    else if (object.use === 'required') places = holdersAmong(asking.config, places, own);
    else for (const provider of own) recalledAt.add(provider);
    if (places.length === 0) throw isForeign ? notFound(object) : keptElsewhere(object, own[0]);
  }
  const first = places.filter(({ providerName }) => recalledAt.has(providerName));
  return [...first, ...places.filter(({ providerName }) => !recalledAt.has(providerName))];
}
