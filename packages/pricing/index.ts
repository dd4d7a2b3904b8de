import { type Clock, systemClock } from '../base/clock.ts';
import { knownName, profileOf } from '../profiles/index.ts';
import type { ModelProfile } from '../profiles/schema.ts';
import { sheetOf } from './batch-sheet.ts';
import { BUNDLED_CATALOGUE, type Catalogue, type CatalogueEntry } from './catalogue.ts';
import { catalogueTariff, imageModelRates, isPriceable } from './catalogue-tariff.ts';
import { datedSheet } from './dated-sheet.ts';
import type { PricedProvider, PricedTarget } from './inputs.ts';
import type { PriceSheet } from './price-sheet.ts';
import type { Terms } from './tariff.ts';
import {
  minSecondsAt,
  prepaidTiers,
  publishedTerms,
  regionalHostFactor,
  vertexLocationFactor,
} from './vendor-terms.ts';
import { writtenTariff } from './written-tariff.ts';

export { CATALOGUE_VERSION } from './catalogue.ts';
export { countTokens } from './count-tokens.ts';

/** OpenAI documents this as the model of an image generation tool that names none. */
const DEFAULT_IMAGE_MODEL = 'gpt-image-1';

/** A target's profile, with what the loaded tables say of its model. */
export function targetProfile(provider: PricedProvider, target: PricedTarget, catalogue: Catalogue): ModelProfile {
  return profileOf(provider, target, catalogue.profile(provider, knownName(target)));
}

/** The entry that gives a model its price. A model is never priced as one that it is only like. */
export function pricedEntry(provider: PricedProvider, model: string, catalogue: Catalogue): CatalogueEntry | undefined {
  const entry = catalogue.entry(provider, model);
  return entry && isPriceable(entry.model) ? entry : undefined;
}

function hostFactorOf(provider: PricedProvider, { vendor, model, isRegionalHost }: CatalogueEntry): number {
  if (provider.api === 'vertex') return vertexLocationFactor(provider.location, model.id);
  return isRegionalHost ? regionalHostFactor(vendor, model.id) : 1;
}

/** The target's own price, else the catalogue's. Undefined means unknown, never free. */
export function priceSheetFor(
  provider: PricedProvider,
  target: PricedTarget,
  clock: Clock = systemClock,
  catalogue: Catalogue = BUNDLED_CATALOGUE,
): PriceSheet | undefined {
  const { cachesUnasked = false, searchBilling } = profileOf(provider, target);
  const common: Terms = {
    searchBilling,
    minSeconds: minSecondsAt(provider),
    imageModelRates(model) {
      const entry = pricedEntry(provider, model ?? DEFAULT_IMAGE_MODEL, catalogue);
      // A target with a written price may be any server, with any default.
      const isAssumed = model === undefined && target.price !== undefined;
      return entry && { ...imageModelRates(entry.model, clock()), isAssumed };
    },
  };
  if (target.price !== undefined) {
    const tariff = writtenTariff(target.price, { ...common, tierFactors: prepaidTiers(provider.api) });
    return sheetOf(tariff, cachesUnasked);
  }
  const entry = pricedEntry(provider, target.model, catalogue);
  if (entry === undefined) return undefined;
  const terms = { ...common, ...publishedTerms(entry.vendor, entry.model.id) };
  const hostFactor = hostFactorOf(provider, entry);
  return datedSheet((atMs) => sheetOf(catalogueTariff(entry.model, atMs, terms, hostFactor), cachesUnasked), clock);
}
