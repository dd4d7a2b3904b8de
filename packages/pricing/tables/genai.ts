/** Reads the format of pydantic's genai-prices: a list of providers, each with its models. */
import type { ConditionalPrice, MatchLogic, ModelPrice, PriceVariant } from '@pydantic/genai-prices';
import { z } from 'zod';
import { MAX_LABEL_LENGTH } from '../../base/text.ts';
import { sizeFields } from '../../profiles/fields/sizes.ts';
import { isPriceable, METERED_KEYS } from '../catalogue-tariff.ts';
import { type ListedModel, MAX_ENTRIES, type ReadTable, type Vendor } from './table.ts';

const MAX_PATTERN_LENGTH = 512;
const MAX_LIST_LENGTH = 256;
const MAX_MATCH_DEPTH = 4;

/** A match may try every combination of a pattern's choices. An open repeat is worth six choices of two ways. */
const MAX_CHOICES = 18;
const CHOICES_OF_A_REPEAT = 6;
/** What has no meaning to the count: an escape, a class of characters, or the mark after a group's bracket. */
const LITERAL = /\\.|\[(?:\\.|[^\]\\])*\]|\(\?/gs;

function isQuickPattern(text: string): boolean {
  try {
    const marks = new RegExp(text).source.replace(LITERAL, '_');
    const count = (mark: RegExp): number => marks.match(mark)?.length ?? 0;
    return !/\)[*+{]/.test(marks) && count(/[?|]/g) + CHOICES_OF_A_REPEAT * count(/[*+]|,\d*\}/g) <= MAX_CHOICES;
  } catch {
    return false;
  }
}

const list = <Item extends z.ZodType>(item: Item): z.ZodArray<Item> => z.array(item).max(MAX_LIST_LENGTH);
const name = z.string().min(1).max(MAX_LABEL_LENGTH);
const pattern = z.string().min(1).max(MAX_PATTERN_LENGTH).refine(isQuickPattern);

function matchSchema(depth: number): z.ZodType<MatchLogic> {
  const plain = z.union([
    z.strictObject({ equals: name }),
    z.strictObject({ starts_with: name }),
    z.strictObject({ contains: name }),
    z.strictObject({ regex: pattern }),
    z.strictObject({ ends_with: name }),
  ]);
  if (depth === 0) return plain;
  const parts = list(matchSchema(depth - 1));
  return z.union([plain, z.strictObject({ or: parts }), z.strictObject({ and: parts.min(1) })]);
}

const amount = z.number().min(0);
const tiersSchema = list(z.object({ start: z.int().min(0), price: amount })).transform((tiers) =>
  tiers.toSorted((one, other) => one.start - other.start),
);
const pricesSchema = z.record(
  z.string(),
  z.union([amount, z.object({ base: amount, tiers: tiersSchema }), z.null().transform(() => undefined)]),
);

const timeOfDay = z.string().regex(/^\d\d:\d\d:\d\d(?:Z|\+00:00)$/);
const anyType = { type: z.string().optional() };

/** A condition that is not understood must not be taken for one that always holds, so these are strict. */
const constraintSchema = z
  .union([
    z
      .strictObject({ ...anyType, start_date: z.iso.date() })
      .transform((written) => ({ ...written, type: 'start_date' as const })),
    z
      .strictObject({ ...anyType, start_time: timeOfDay, end_time: timeOfDay })
      .transform((written) => ({ ...written, type: 'time_of_date' as const })),
  ])
  .nullish()
  .transform((constraint) => constraint ?? undefined);

const periodSchema = z.object({ constraint: constraintSchema, prices: pricesSchema });

const modelSchema = z.object({
  id: name,
  match: matchSchema(MAX_MATCH_DEPTH),
  context_window: sizeFields.contextTokens.optional().catch(undefined),
  prices: z.union([list(periodSchema).min(1), pricesSchema]),
  price_variants: list(periodSchema.extend({ when: z.record(z.string(), z.string()) })).nullish(),
});

const providerSchema = z.object({
  id: name,
  api_pattern: pattern.optional().catch(undefined),
  fallback_model_providers: list(name).optional().catch(undefined),
  models: z.array(z.unknown()),
});

const namedSchema = z.object({ id: name }).catch({ id: '(no id)' });

function idOf(written: unknown): string {
  return namedSchema.parse(written).id;
}

function meteredPart(prices: ModelPrice): ModelPrice {
  const named = { cache_write_mtok: prices.cache_write_5m_mtok, ...prices };
  return Object.fromEntries(
    Object.entries(named).filter(([key, price]) => METERED_KEYS.has(key) && price !== undefined),
  );
}

/** Anthropic's `speed` is a service tier to the gateway. Other conditions are left out, so a batch costs half. */
function tierVariant({ when, prices, constraint }: PriceVariant): PriceVariant[] {
  const tier = when.service_tier ?? when.speed;
  if (tier === undefined || Object.keys(when).length > 1) return [];
  return [{ when: { service_tier: tier }, prices: meteredPart(prices), constraint }];
}

function readModel(written: unknown): ListedModel | undefined {
  const { data } = modelSchema.safeParse(written);
  if (data === undefined) return undefined;
  const { id, match, prices, context_window: contextTokens } = data;
  if (!isPriceable({ prices })) return undefined;
  const history: ConditionalPrice[] = Array.isArray(prices) ? prices : [{ prices }];
  const variants = data.price_variants?.flatMap(tierVariant) ?? [];
  return {
    id,
    match,
    prices: history.map((period) => ({ ...period, prices: meteredPart(period.prices) })),
    ...(variants.length > 0 && { price_variants: variants }),
    ...(contextTokens !== undefined && { profile: { contextTokens } }),
  };
}

/** The third version of the format puts the list under `providers`. Gives undefined for another format. */
export function readGenaiPrices(file: unknown): ReadTable | undefined {
  const providers = z.union([z.array(z.unknown()), z.object({ providers: z.array(z.unknown()) })]).safeParse(file).data;
  if (providers === undefined) return undefined;
  const table: ReadTable = { format: 'genai-prices', vendors: [], unreadable: [], ignored: [] };
  for (const written of Array.isArray(providers) ? providers : providers.providers) {
    if (table.ignored.length > MAX_ENTRIES) return table;
    const { data: provider } = providerSchema.safeParse(written);
    if (provider === undefined) {
      table.ignored.push(idOf(written));
      continue;
    }
    const vendor: Vendor = { ...provider, models: [] };
    for (const entry of provider.models) {
      if (table.unreadable.length > MAX_ENTRIES) return table;
      const model = readModel(entry);
      if (model !== undefined) vendor.models.push(model);
      else table.unreadable.push({ vendor: vendor.id, id: idOf(entry) });
    }
    table.vendors.push(vendor);
  }
  return table;
}
