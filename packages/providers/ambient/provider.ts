/** Gives a provider's requests the credentials that its cloud's library finds, for `auth: ambient`. */
import { awsRegionOf, type Cloud, cloudOf, type ProviderConfig } from '../../config/schema/providers.ts';
import { isBatched } from '../../dialects/embeddings/batched.ts';
import type { Provider, ProviderCall } from '../../dialects/provider.ts';
import { readFailure } from '../../dialects/shared/failures.ts';
import { type CountExchange, type Exchange, NoTokenError, type UpstreamRequest } from '../../dialects/wire.ts';
import { CredentialKeeper } from './keeper.ts';
import { LIBRARIES } from './libraries.ts';
import { safeReason } from './reasons.ts';

/** The identity is the process's, so providers share it, and it outlasts a reload. AWS signs for one region. */
const keepers = new Map<string, CredentialKeeper>();

function keeperOf(provider: ProviderConfig): CredentialKeeper {
  const cloud = cloudOf(provider) as Cloud;
  const key = cloud === 'aws' ? `${cloud} ${awsRegionOf(provider)}` : cloud;
  const { name, load } = LIBRARIES[cloud];
  try {
    if (!keepers.has(key)) keepers.set(key, new CredentialKeeper(name, load(provider)));
  } catch (error) {
    throw new NoTokenError(`The library for ${name} could not be loaded: ${safeReason(error)}`);
  }
  return keepers.get(key) as CredentialKeeper;
}

/** Rejects with `NoTokenError`. A signature has the time in it, so it is made last. */
export async function authorize(
  provider: ProviderConfig,
  written: UpstreamRequest | Promise<UpstreamRequest>,
): Promise<UpstreamRequest> {
  const request = await written;
  const credential = await keeperOf(provider).get(provider.timeouts.firstToken);
  if (!isBatched(request)) return credential.authorize(request);
  return Object.assign(request, { batches: request.batches.map(credential.authorize) });
}

function authorizedCount(provider: ProviderConfig, count: CountExchange | undefined): CountExchange | undefined {
  return count && { ...count, request: () => authorize(provider, count.request()) };
}

/** A credential may be revoked before it expires, so a refusal asks for another. */
function renewingOnRefusal(provider: ProviderConfig, read: Exchange['readFailure']): Exchange['readFailure'] {
  return (...response) => {
    const failure = read(...response);
    if (failure.badCredentials) keeperOf(provider).renew();
    return failure;
  };
}

function authorizedExchange(provider: ProviderConfig, exchange: Exchange): Exchange {
  return {
    ...exchange,
    request: (outputLimit) => authorize(provider, exchange.request(outputLimit)),
    countExchange: () => authorizedCount(provider, exchange.countExchange()),
    readFailure: renewingOnRefusal(provider, exchange.readFailure),
  };
}

function authorizedCall(provider: ProviderConfig, call: ProviderCall, read: Exchange['readFailure']): ProviderCall {
  return {
    ...call,
    request: (outputLimit) => authorize(provider, call.request(outputLimit)),
    count: authorizedCount(provider, call.count),
    readFailure: renewingOnRefusal(provider, call.readFailure ?? read),
  };
}

export function withAmbientAuth(inner: Provider): Provider {
  return {
    ...inner,
    direct(request, target) {
      const exchange = inner.direct?.(request, target);
      return exchange && target.provider.auth ? authorizedExchange(target.provider, exchange) : exchange;
    },
    prepare(request, target, adjust) {
      const call = inner.prepare(request, target, adjust);
      return target.provider.auth ? authorizedCall(target.provider, call, inner.readFailure ?? readFailure) : call;
    },
  };
}
