/** Finds a model in the price tables: those that the operator has loaded, and those that come with Tollgate. */
import { createRequire } from 'node:module';
import type * as GenaiPrices from '@pydantic/genai-prices';
import { presetOf } from '../profiles/presets.ts';
import type { ModelProfile } from '../profiles/schema.ts';
import type { PricedProvider } from './inputs.ts';
import { findModel } from './model-ids.ts';
import { ADDITIONS, FLOATING_NAMES } from './tables/additions.ts';
import { type ListedModel, type LoadedTable, latestDay, type TableOrigin, type Vendor } from './tables/table.ts';

/** A test keeps it equal to the pin in package.json. */
export const CATALOGUE_VERSION = '@pydantic/genai-prices 0.1.13';
export const LIBRARY_RELEASED = '2026-10-15';

/** The day of the newest bundled table. */
export const BUNDLED_AS_OF = latestDay(ADDITIONS.asOf, LIBRARY_RELEASED);

const VENDOR_OF_API: Partial<Record<string, string>> = {
  openai: 'openai',
  azure: 'azure',
  anthropic: 'anthropic',
  gemini: 'google',
  vertex: 'vertex',
  bedrock: 'aws',
};

/** The catalogue knows only the global hosts of these two vendors. */
const REGIONAL_HOST = /^(https:\/\/)[a-z]{2}\.(?=api\.(?:openai\.com|x\.ai)(?:\/|$))/i;

interface Table extends TableOrigin {
  /** Of two tables, the one with the later day is asked first. */
  outranks: string;
  isBundled: boolean;
  vendor(id: string): Vendor | undefined;
}

export interface CatalogueEntry {
  /** The id of the vendor on whose terms the model is sold. */
  vendor: string;
  model: ListedModel;
  table: TableOrigin;
  isRegionalHost: boolean;
}

/** The library is loaded on first use: that takes a tenth of a second, and a file with its own prices never needs it. */
function findInLibrary(options: GenaiPrices.ProviderFindOptions): GenaiPrices.Provider | undefined {
  const library: typeof GenaiPrices = createRequire(import.meta.url)('@pydantic/genai-prices');
  return library.findProvider(options);
}

function tableOf({ source, asOf, vendors }: TableOrigin & { vendors: Vendor[] }, outranks?: string): Table {
  const byId = new Map(vendors.map((vendor) => [vendor.id, vendor]));
  return { source, asOf, outranks: outranks ?? asOf, isBundled: outranks === undefined, vendor: (id) => byId.get(id) };
}

function libraryTable(): Table {
  const found = new Map<string, Vendor>();
  const vendor = (providerId: string): Vendor | undefined => {
    const candidate = found.get(providerId) ?? findInLibrary({ providerId });
    // The library also answers to names that only resemble a vendor's.
    if (candidate?.id === providerId) found.set(providerId, candidate);
    return found.get(providerId);
  };
  return { source: CATALOGUE_VERSION, asOf: LIBRARY_RELEASED, outranks: LIBRARY_RELEASED, isBundled: true, vendor };
}

const LIBRARY = libraryTable();
const ADDED = tableOf(ADDITIONS);

/** The patterns are prefixes, which a longer host name would satisfy too. One leaves the top-level domain open. */
function isAt({ api_pattern: pattern }: Vendor, { href, origin }: URL): boolean {
  const matched = pattern && new RegExp(`^(?:${pattern})(?:(?<=\\.)[a-z]+)?`).exec(href)?.[0];
  return (matched ?? '').length >= origin.length;
}

/** A preset that is written out says whose models are behind a proxy. */
function addressOf(provider: PricedProvider): string | undefined {
  return provider.preset === undefined ? provider.baseUrl : presetOf(provider)?.baseUrl;
}

/** The lists to search for a vendor's model, in order. Only LiteLLM's table tells Vertex from Google's other API. */
function sellersIn(table: Table, vendorId: string): Vendor[] {
  const own = (vendorId === 'vertex' ? [vendorId, 'google'] : [vendorId]).flatMap((id) => table.vendor(id) ?? []);
  const resold = own.flatMap((vendor) => vendor.fallback_model_providers ?? []);
  return [...own, ...resold.flatMap((id) => table.vendor(id) ?? [])];
}

/** Claude keeps Anthropic's terms at Azure. */
function termsOf(vendorId: string, seller: Vendor, model: ListedModel): string {
  if (vendorId === 'azure' && (seller.id === 'anthropic' || model.id.startsWith('claude'))) return 'anthropic';
  return vendorId === 'vertex' ? 'google' : vendorId;
}

function exactNames(rule: GenaiPrices.MatchLogic): string[] {
  if ('or' in rule) return rule.or.flatMap(exactNames);
  return 'equals' in rule ? [rule.equals] : [];
}

export class Catalogue {
  /** The newest first. */
  readonly loaded: LoadedTable[];
  readonly #tables: Table[];

  constructor(loaded: LoadedTable[] = []) {
    this.loaded = loaded;
    const tables = [...loaded.map((table) => tableOf(table, table.outranks)), ADDED, LIBRARY];
    this.#tables = tables.sort((one, other) => other.outranks.localeCompare(one.outranks));
  }

  /** The tables in the order in which they are asked. */
  get origins(): TableOrigin[] {
    return this.#tables;
  }

  entry(provider: PricedProvider, modelId: string): CatalogueEntry | undefined {
    const isRegionalHost = REGIONAL_HOST.test(provider.baseUrl ?? '');
    for (const vendorId of this.#vendorsOf(provider)) {
      const entry = this.entryAt(vendorId, modelId) ?? this.#entryBehind(vendorId, modelId);
      if (entry !== undefined) return { ...entry, isRegionalHost };
    }
    return undefined;
  }

  entryAt(vendorId: string, modelId: string): CatalogueEntry | undefined {
    for (const table of this.#tables) {
      for (const seller of sellersIn(table, vendorId)) {
        const model = findModel(seller.models, modelId);
        if (model !== undefined)
          return { vendor: termsOf(vendorId, seller, model), model, table, isRegionalHost: false };
      }
    }
    return undefined;
  }

  /** What the loaded tables say of a model, beside its price. A reseller's limits and dates are its own. */
  profile(provider: PricedProvider, modelId: string): ModelProfile {
    if (this.loaded.length === 0) return {};
    const [vendorId = ''] = this.#vendorsOf(provider);
    const found: (ModelProfile | undefined)[] = [];
    for (const table of this.#tables) {
      const model = findModel(table.vendor(vendorId)?.models ?? [], modelId);
      // A release that prices the model has a newer profile than the tables that it comes before.
      if (model !== undefined && table.isBundled) break;
      found.push(model?.profile);
    }
    return Object.assign({}, ...found.reverse());
  }

  /** The model ids that the tables spell out for a vendor, apart from deprecated ones. */
  namesAt(vendorId: string, { withAdditions = true } = {}): string[] {
    const tables = this.#tables.filter((table) => withAdditions || table !== ADDED);
    const models = tables.flatMap((table) => table.vendor(vendorId)?.models ?? []);
    return [...new Set(models.flatMap((model) => (model.deprecated ? [] : [model.id, ...exactNames(model.match)])))];
  }

  #entryBehind(vendorId: string, floatingName: string): CatalogueEntry | undefined {
    const modelId = FLOATING_NAMES.get(floatingName.replace(/^models\//, ''));
    return modelId === undefined ? undefined : this.entryAt(vendorId, modelId);
  }

  /** A vendor's own address decides. Any other is taken for a proxy of the API's vendor, where the API has one. */
  #vendorsOf(provider: PricedProvider): string[] {
    if (provider.api === 'demo') return [];
    const ofApi = VENDOR_OF_API[provider.api] ?? [];
    const address = provider.api === 'vertex' ? undefined : addressOf(provider);
    if (address === undefined) return [ofApi].flat();
    const url = new URL(address.replace(REGIONAL_HOST, '$1'));
    const known = findInLibrary({ providerApiUrl: url.href });
    if (known !== undefined && isAt(known, url)) return [known.id];
    const learned = this.loaded.flatMap(({ vendors }) => vendors).find((vendor) => isAt(vendor, url));
    return [learned?.id ?? [], ofApi].flat();
  }
}

/** The tables that come with Tollgate, and no other. */
export const BUNDLED_CATALOGUE = new Catalogue();

export function catalogueEntry(provider: PricedProvider, modelId: string): CatalogueEntry | undefined {
  return BUNDLED_CATALOGUE.entry(provider, modelId);
}

/** The model ids that the bundled tables spell out for an API's vendor. */
export function catalogueNames(api: string): string[] {
  return BUNDLED_CATALOGUE.namesAt(VENDOR_OF_API[api] ?? '');
}
