// Decides which targets may be sent a request that names objects.
import { isDeepStrictEqual } from 'node:util';
import { type CallError, gatewayError } from '../../base/errors.ts';
import { cleanLabel } from '../../base/text.ts';
import { baseUrlOf, type ProviderConfig } from '../../config/schema/providers.ts';
import { HOW_TO_CONTINUE } from '../../dialects/responses/references.ts';
import type { ModelCall } from '../../pipeline/call.ts';
import { type Claims, ownersAmong } from '../../pipeline/objects/owners.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';
import { BUCKET_OBJECT, CLOUD_RESOURCE, STORED_FILE } from './addresses.ts';
import type { NamedObject } from './named.ts';

const SEND_BYTES = ' Send its bytes, unless the operator sets `foreignIds: allow`.';

/** For the kinds that a cloud reaches with the gateway's identity. */
const REMEDIES = new Map([
  [STORED_FILE, SEND_BYTES],
  [BUCKET_OBJECT, SEND_BYTES],
  [CLOUD_RESOURCE, ' It can be used only where the operator sets `foreignIds: allow`.'],
]);

/** Another tenant's object and a foreign one that is refused get the same words. */
function notFound({ kind, id, field }: NamedObject): CallError {
  const message = `This tenant has no ${kind} "${cleanLabel(id)}".`;
  return gatewayError('not_found', message + (REMEDIES.get(kind) ?? ''), { param: cleanLabel(field) });
}

/** A cloud reads buckets with the gateway's identity, whose rights reach far beyond models, so that must be asked for. */
function takesForeign({ api, foreignIds }: ProviderConfig, { kind }: NamedObject): boolean {
  if (REMEDIES.has(kind) && (api === 'vertex' || api === 'bedrock')) return foreignIds === 'allow';
  return kind === BUCKET_OBJECT || foreignIds !== 'refuse';
}

function keptElsewhere({ kind, id, field }: NamedObject, provider: string | undefined): CallError {
  const message = `The ${kind} "${cleanLabel(id)}" is kept by the provider "${provider}", which cannot serve this request.`;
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

/** Whether the target is at one of these providers, or at another that is the same account. */
export function isAtAccountOf({ routes }: ModelCall, { provider }: Target, providers: string[]): boolean {
  return providers.some((name) => isDeepStrictEqual(accountOf(routes.config.providers[name]), accountOf(provider)));
}

/** The targets at one of these providers or, failing that, at another that is the same account. */
function holdersAmong(call: ModelCall, targets: Target[], providers: string[]): Target[] {
  const holders = targets.filter(({ providerName }) => providers.includes(providerName));
  return holders.length > 0 ? holders : targets.filter((target) => isAtAccountOf(call, target, providers));
}

/** Throws if an object is another tenant's, or if no target is left. */
export function targetsFor(call: ModelCall, objects: NamedObject[], claims: Claims): Target[] {
  let { targets } = call;
  const recalledAt = new Set<string>();
  for (const object of objects) {
    const owners = ownersAmong(claims.get(object.name));
    const providers = owners.filter(({ tenant }) => tenant === call.labels.tenant).map(({ provider }) => provider);
    if (owners.length > 0 && providers.length === 0) throw notFound(object);
    if (object.use === 'quoted') continue;
    if (owners.length === 0) targets = targets.filter(({ provider }) => takesForeign(provider, object));
    else if (object.use === 'required') targets = holdersAmong(call, targets, providers);
    else for (const provider of providers) recalledAt.add(provider);
    if (targets.length === 0) throw owners.length === 0 ? notFound(object) : keptElsewhere(object, providers[0]);
  }
  const first = targets.filter(({ providerName }) => recalledAt.has(providerName));
  return [...first, ...targets.filter(({ providerName }) => !recalledAt.has(providerName))];
}
