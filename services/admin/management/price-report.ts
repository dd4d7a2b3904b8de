/** Says what an update of the price tables changes, for the configured targets and for the other models. */
import { z } from 'zod';
import { targetsOf } from '../../../packages/config/checks.ts';
import type { Config } from '../../../packages/config/schema/config.ts';
import type { TargetConfig } from '../../../packages/config/schema/models.ts';
import type { ProviderConfig } from '../../../packages/config/schema/providers.ts';
import type { Catalogue } from '../../../packages/pricing/catalogue.ts';
import { pricedEntry, targetProfile } from '../../../packages/pricing/index.ts';
import { differencesOf, type Facts, priceFacts, profileFacts } from '../../../packages/pricing/tables/differences.ts';
import { TABLE_FORMATS } from '../../../packages/pricing/tables/table.ts';
import type { Update } from '../../../packages/pricing/tables/update.ts';

const value = z.union([z.string(), z.number()]).nullable();
const changes = z.array(z.object({ name: z.string(), before: value, after: value }));
const listed = z.object({ vendor: z.string(), id: z.string() });

export const originSchema = z.object({ source: z.string(), asOf: z.string() });

const targetSchema = z.object({
  target: z.string().describe('provider/model'),
  pricedBy: z.enum(['file', 'this table', 'another table', 'nothing']),
  asOf: z.string().nullable().describe('The day of the table that prices it'),
  changes,
});

export const priceReportSchema = originSchema.extend({
  format: z.enum(TABLE_FORMATS),
  recorded: z.boolean().describe('False for a dry run, and for a table that is in use already'),
  models: z.int().describe('How many models were taken from the table'),
  targets: z.array(targetSchema),
  changed: z.array(listed.extend({ changes })),
  added: z.array(listed),
  kept: z
    .array(listed.extend({ reason: z.string() }))
    .describe('Models that keep their price, though the table lists them'),
  skipped: z.array(z.string()).describe('The other entries, which have no usable price or no known provider'),
});

export type PriceReport = z.infer<typeof priceReportSchema>;
type TargetRow = z.infer<typeof targetSchema>;

interface Configured {
  provider: ProviderConfig;
  target: TargetConfig;
}

function factsOf({ provider, target }: Configured, catalogue: Catalogue, nowMs: number): Facts {
  const entry = target.price === undefined ? pricedEntry(provider, target.model, catalogue) : undefined;
  return new Map([...priceFacts(entry?.model, nowMs), ...profileFacts(targetProfile(provider, target, catalogue))]);
}

function pricingOf({ provider, target }: Configured, catalogue: Catalogue): Pick<TargetRow, 'pricedBy' | 'asOf'> {
  if (target.price !== undefined) return { pricedBy: 'file', asOf: null };
  const table = pricedEntry(provider, target.model, catalogue)?.table;
  if (table === undefined) return { pricedBy: 'nothing', asOf: null };
  return { pricedBy: table === catalogue.origins[0] ? 'this table' : 'another table', asOf: table.asOf };
}

/** A target that several aliases share has one row, unless their settings make it change differently. */
export function targetRows(config: Config, before: Catalogue, after: Catalogue, nowMs: number): TargetRow[] {
  const rows = [...targetsOf(config)].flatMap(({ provider, target }): TargetRow[] => {
    if (provider === undefined) return [];
    const configured = { provider, target };
    const differences = differencesOf(factsOf(configured, before, nowMs), factsOf(configured, after, nowMs));
    return [{ target: `${target.provider}/${target.model}`, ...pricingOf(configured, after), changes: differences }];
  });
  return [...new Map(rows.map((row) => [JSON.stringify(row), row])).values()];
}

export function modelRows(
  { taken, kept, skipped }: Update,
  nowMs: number,
): Pick<PriceReport, 'models' | 'changed' | 'added' | 'kept' | 'skipped'> {
  const changed = taken.flatMap(({ vendor, model, before }) => {
    const differences = before ? differencesOf(priceFacts(before, nowMs), priceFacts(model, nowMs)) : [];
    return differences.length === 0 ? [] : { vendor, id: model.id, changes: differences };
  });
  const added = taken.flatMap(({ vendor, model, before }) => (before ? [] : { vendor, id: model.id }));
  return { models: taken.length, changed, added, kept, skipped };
}
