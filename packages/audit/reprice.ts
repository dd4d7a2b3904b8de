import type { MeteredUsage } from '../contracts/calls.ts';
import type { Target } from '../pipeline/resolve/routes.ts';

/**
 * A recorded call at another price. The log has the call's rates and not its request, so a surcharge or a cautious
 * estimate is recognised only where the other price gives the same rate for it. Extra lines stay as they were.
 */
export function repriced(
  meter: MeteredUsage,
  { prices, provider }: Target,
  serviceTier: string | undefined,
  processing?: 'batch',
): MeteredUsage {
  const { usage, rates: recorded } = meter;
  const plain = prices.price(usage, { serviceTier, processing }, {}).rates;
  const surcharged = prices.price(usage, { serviceTier, processing, region: 'us', previewSearch: true }, {}).rates;
  const isRegional = surcharged.input === recorded.input && surcharged.output === recorded.output;
  const rates = { ...(isRegional ? surcharged : plain) };
  rates.webSearch = surcharged.webSearch === recorded.webSearch ? recorded.webSearch : plain.webSearch;
  // Images are priced by the tool's own model, and OpenAI's long-lived writes last 12 hours.
  rates.imageOutput ??= recorded.imageOutput;
  if (provider.api === 'openai' && usage.cacheWrite1hTokens) rates.cacheWrite1h = recorded.cacheWrite1h;
  if (meter.estimated) {
    const { inputRate, outputRate } = prices.holdRates(usage.inputTokens, { serviceTier, processing });
    if (inputRate === recorded.input) rates.input = inputRate;
    if (outputRate === recorded.output) rates.output = outputRate;
  }
  return { ...meter, rates };
}
