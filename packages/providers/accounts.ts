/** Addresses what a vendor keeps for an account and not for a model: files, batches, stored responses and sessions. */
import { baseUrlOf, cloudOf, type ProviderConfig } from '../config/schema/providers.ts';
import { upstreamHeaders } from '../dialects/shared/headers.ts';
import type { UpstreamRequest } from '../dialects/wire.ts';
import { authorize } from './ambient/provider.ts';
import { DEFAULT_VERSION } from './anthropic/host.ts';
import { anthropicCredentials } from './anthropic/provider.ts';
import { resourceUrlOf } from './azure/resource.ts';

/** Whose routes an account has. */
export type AccountApi = 'openai' | 'anthropic';

export type Address = Pick<UpstreamRequest, 'url' | 'headers'>;

/** A compatible server gets OpenAI's routes too, and answers for itself if it lacks one. */
export function accountApiOf(provider: ProviderConfig): AccountApi | undefined {
  if (provider.api === 'anthropic') return cloudOf(provider) ? undefined : 'anthropic';
  return ['openai', 'openai-compatible', 'azure'].includes(provider.api) ? 'openai' : undefined;
}

function unsignedAddress(provider: ProviderConfig, path: string, own: Record<string, string | undefined>): Address {
  const { apiKey } = provider;
  const at = (url: string, credentials: typeof own): Address => ({
    url,
    headers: upstreamHeaders({ provider }, { ...own, ...credentials }),
  });
  if (provider.api === 'azure') return at(`${resourceUrlOf(provider)}/openai/v1/${path}`, { 'api-key': apiKey });
  if (provider.api !== 'anthropic')
    return at(`${baseUrlOf(provider)}/${path}`, { authorization: apiKey && `Bearer ${apiKey}` });
  const version = own['anthropic-version'] ?? DEFAULT_VERSION;
  const credentials = { 'anthropic-version': version, ...anthropicCredentials(provider, version) };
  return at(`${baseUrlOf(provider)}/v1/${path}`, credentials);
}

/** `path` is below `/v1/`, and may have a query. Rejects with `NoTokenError`. */
export async function accountAddress(
  provider: ProviderConfig,
  path: string,
  headers: Record<string, string | undefined> = {},
): Promise<Address> {
  const address = unsignedAddress(provider, path, headers);
  return provider.auth ? authorize(provider, { ...address, body: '' }) : address;
}
