import { createRequire } from 'node:module';
import type * as GenaiPrices from '@pydantic/genai-prices';
import type { PricedProvider } from './inputs.ts';
import { findModel } from './model-ids.ts';

/** A test keeps it equal to the pin in package.json. */
export const CATALOGUE_VERSION = '@pydantic/genai-prices 0.1.13';

const VENDOR_OF_API: Partial<Record<string, string>> = {
  openai: 'openai',
  azure: 'azure',
  anthropic: 'anthropic',
  gemini: 'google',
  bedrock: 'aws',
};

/** The catalogue knows only the global hosts of these two vendors. */
const REGIONAL_HOST = /^(https:\/\/)[a-z]{2}\.(?=api\.(?:openai\.com|x\.ai)(?:\/|$))/i;

/** The catalogue is loaded on first use: that takes a tenth of a second, and a file with its own prices never needs it. */
function findVendor(options: GenaiPrices.ProviderFindOptions): GenaiPrices.Provider | undefined {
  const library: typeof GenaiPrices = createRequire(import.meta.url)('@pydantic/genai-prices');
  return library.findProvider(options);
}

function vendorAt(baseUrl: string): GenaiPrices.Provider | undefined {
  const { origin, href } = new URL(baseUrl.replace(REGIONAL_HOST, '$1'));
  const vendor = findVendor({ providerApiUrl: href });
  if (vendor === undefined) return undefined;
  // The patterns are prefixes, which a longer host name would satisfy too. One leaves the top-level domain open.
  const matched = new RegExp(`^(?:${vendor.api_pattern})(?:(?<=\\.)[a-z]+)?`).exec(href)?.[0] ?? '';
  return matched.length >= origin.length ? vendor : undefined;
}

/** A vendor's own address decides. Any other is taken for a proxy of the API's vendor, where the API has one. */
function vendorOf({ api, baseUrl }: PricedProvider): GenaiPrices.Provider | undefined {
  if (api === 'demo') return undefined;
  const providerId = VENDOR_OF_API[api];
  const addressed = baseUrl === undefined ? undefined : vendorAt(baseUrl);
  return addressed ?? (providerId === undefined ? undefined : findVendor({ providerId }));
}

function exactNames(rule: GenaiPrices.MatchLogic): string[] {
  if ('or' in rule) return rule.or.flatMap(exactNames);
  return 'equals' in rule ? [rule.equals] : [];
}

/** The model ids that the catalogue spells out for an API's vendor, apart from deprecated ones. */
export function catalogueNames(api: string): string[] {
  const models = (vendorOf({ api })?.models ?? []).filter((model) => !model.deprecated);
  return [...new Set(models.flatMap((model) => [model.id, ...exactNames(model.match)]))];
}

export interface CatalogueEntry {
  /** The id of the vendor that sells the model at the provider's address. */
  vendor: string;
  model: GenaiPrices.ModelInfo;
  isRegionalHost: boolean;
}

export function catalogueEntry(provider: PricedProvider, modelId: string): CatalogueEntry | undefined {
  const vendor = vendorOf(provider);
  if (vendor === undefined) return undefined;
  const resold = (vendor.fallback_model_providers ?? []).flatMap((id) => findVendor({ providerId: id })?.models ?? []);
  const model = findModel([...vendor.models, ...resold], modelId);
  return model && { vendor: vendor.id, model, isRegionalHost: REGIONAL_HOST.test(provider.baseUrl ?? '') };
}
