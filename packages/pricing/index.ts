import { type Clock, systemClock } from '../base/clock.ts';
import { profileOf } from '../profiles/index.ts';
import { catalogueEntry } from './catalogue.ts';
import { catalogueTariff, imageModelRates, isPriceable } from './catalogue-tariff.ts';
import { datedSheet } from './dated-sheet.ts';
import type { PricedProvider, PricedTarget } from './inputs.ts';
import type { PriceSheet } from './price-sheet.ts';
import { TariffSheet } from './sheet.ts';
import type { Terms } from './tariff.ts';
import { prepaidTiers, publishedTerms, regionalHostFactor } from './vendor-terms.ts';
import { writtenTariff } from './written-tariff.ts';

export { CATALOGUE_VERSION } from './catalogue.ts';
export { countTokens } from './count-tokens.ts';

/** OpenAI documents this as the model of an image generation tool that names none. */
const DEFAULT_IMAGE_MODEL = 'gpt-image-1';

/** The terms that do not depend on where the target's price comes from. The image tool's model has a price of its own. */
function commonTerms(provider: PricedProvider, target: PricedTarget, clock: Clock): Terms {
  return {
    imageModelRates(model) {
      const entry = catalogueEntry(provider, model ?? DEFAULT_IMAGE_MODEL);
      if (entry === undefined || !isPriceable(entry.model)) return undefined;
      // A target with a written price may be any server, with any default.
      return { ...imageModelRates(entry.model, clock()), isAssumed: model === undefined && target.price !== undefined };
    },
  };
}

/** The target's own price, else the catalogue's. Undefined means unknown, never free. */
export function priceSheetFor(
  provider: PricedProvider,
  target: PricedTarget,
  clock: Clock = systemClock,
): PriceSheet | undefined {
  const { cachesUnasked: unasked = false, searchBilling } = profileOf(provider, target);
  const common = { ...commonTerms(provider, target, clock), searchBilling };
  if (target.price !== undefined) {
    return new TariffSheet(
      writtenTariff(target.price, { ...common, tierFactors: prepaidTiers(provider.api) }),
      unasked,
    );
  }
  const entry = catalogueEntry(provider, target.model);
  if (entry === undefined || !isPriceable(entry.model)) return undefined;
  const { vendor, model, isRegionalHost } = entry;
  const terms = { ...common, ...publishedTerms(vendor, model.id) };
  const hostFactor = isRegionalHost ? regionalHostFactor(vendor, model.id) : 1;
  return datedSheet((atMs) => new TariffSheet(catalogueTariff(model, atMs, terms, hostFactor), unasked), clock);
}
