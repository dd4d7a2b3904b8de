import { type Clock, systemClock } from '../base/clock.ts';
import { catalogueEntry } from './catalogue.ts';
import { catalogueTariff, isPriceable } from './catalogue-tariff.ts';
import { datedSheet } from './dated-sheet.ts';
import type { PricedProvider, PricedTarget, Tokenizer } from './inputs.ts';
import { openAiEncodingOf } from './model-ids.ts';
import { familyMaxOutputTokens } from './output-limits.ts';
import type { PriceSheet } from './price-sheet.ts';
import { sheetOf } from './tariff.ts';
import { writtenTariff } from './written-tariff.ts';

export { CATALOGUE_VERSION } from './catalogue.ts';
export { countTokens } from './count-tokens.ts';

/** OpenAI caches every long prompt, and bills the write where a model has that rate. Claude waits for a marker. */
function writesCacheUnasked({ api }: PricedProvider, { model }: PricedTarget): boolean {
  if (api === 'bedrock') return model.includes('openai.');
  return (api === 'openai' || api === 'azure' || api === 'openai-compatible') && !/claude/i.test(model);
}

/** The target's own price, else the catalogue's. Undefined means unknown, never free. */
export function priceSheetFor(
  provider: PricedProvider,
  target: PricedTarget,
  clock: Clock = systemClock,
): PriceSheet | undefined {
  const unasked = writesCacheUnasked(provider, target);
  if (target.price !== undefined) return sheetOf(writtenTariff(target.price), unasked);
  const entry = catalogueEntry(provider, target.model);
  if (entry === undefined || !isPriceable(entry)) return undefined;
  return datedSheet((atMs) => sheetOf(catalogueTariff(entry, atMs), unasked), clock);
}

export function knownMaxOutputTokens(provider: PricedProvider, target: PricedTarget): number | undefined {
  return target.maxOutputTokens ?? (provider.api === 'demo' ? undefined : familyMaxOutputTokens(target.model));
}

/** How a prompt is counted closely. */
export function tokenizerFor(provider: PricedProvider, target: PricedTarget): Tokenizer {
  if (target.tokenizer !== undefined) return target.tokenizer;
  switch (provider.api) {
    case 'openai':
    case 'azure':
    case 'demo':
      return openAiEncodingOf(target.model) ?? 'o200k_base';
    case 'openai-compatible':
      return openAiEncodingOf(target.model) ?? 'none';
    default:
      return 'endpoint';
  }
}
