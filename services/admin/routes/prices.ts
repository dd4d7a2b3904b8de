import { z } from 'zod';
import { gatewayError } from '../../../packages/base/errors.ts';
import { labelSchema } from '../../../packages/base/text.ts';
import { configure } from '../../../packages/cell-client/cells.ts';
import { catalogueOf, recordOf } from '../../../packages/cell-client/recorded-prices.ts';
import { ORGANISATION_CELL } from '../../../packages/contracts/cell-ids.ts';
import type { RecordedPrices } from '../../../packages/contracts/prices.ts';
import type { AdminRoutes } from '../../../packages/features/admin-api.ts';
import type { Services } from '../../../packages/pipeline/call.ts';
import { logUnavailable } from '../../../packages/pipeline/refusals.ts';
import { BUNDLED_AS_OF } from '../../../packages/pricing/catalogue.ts';
import { dayOf, latestDay, MAX_TABLE_BYTES } from '../../../packages/pricing/tables/table.ts';
import { planUpdate } from '../../../packages/pricing/tables/update.ts';
import {
  modelRows,
  originSchema,
  type PriceReport,
  priceReportSchema,
  targetRows,
} from '../management/price-report.ts';

/** Where a caller lives, it may be tomorrow already. */
const LARGEST_ZONE_OFFSET_MS = 14 * 3_600_000;
const ROOM_FOR_OPTIONS_BYTES = 4_096;

const bodySchema = z.strictObject({
  table: z.unknown().describe("A whole price table, in genai-prices' or LiteLLM's format"),
  source: labelSchema.min(1).describe('Its name in the history of changes'),
  asOf: z.iso
    .date('must be a date, such as 2026-12-30')
    .optional()
    .describe('When its prices were current. Default: today'),
  dryRun: z.boolean().default(false),
  force: z.boolean().default(false).describe('Take an older table, and prices that change by orders of magnitude'),
  replace: z.boolean().default(false).describe('Drop the tables that were loaded before'),
});

const tablesSchema = z.object({
  data: z.array(originSchema).describe('The tables in use, in the order in which they are asked'),
  packed: z.string().nullable().describe('The loaded ones as the log holds them, for `tollgate check`'),
});

export type TablesInUse = z.infer<typeof tablesSchema>;

/** A day in the future would keep every later table out. */
function dayOfTable(given: string | undefined, nowMs: number): string {
  if (given === undefined) return latestDay(dayOf(nowMs), BUNDLED_AS_OF);
  if (given <= latestDay(dayOf(nowMs + LARGEST_ZONE_OFFSET_MS), BUNDLED_AS_OF)) return given;
  throw gatewayError('invalid_request', `The table's date, ${given}, is in the future.`, { param: 'asOf' });
}

function refuseUnpriced(targets: PriceReport['targets']): void {
  const unpriced = targets.find(({ pricedBy }) => pricedBy === 'nothing');
  if (unpriced === undefined) return;
  const message = `${unpriced.target} would be left without a price. Write one for it first. Nothing was changed.`;
  throw gatewayError('conflict', message);
}

async function record(services: Services, actor: string, prices: RecordedPrices, ifVersion: number): Promise<void> {
  const change = { kind: 'prices', prices } as const;
  const refusal = await configure(services, ORGANISATION_CELL, { actor, source: 'api', ifVersion, change });
  if (refusal?.code === 'conflict') throw gatewayError('conflict', 'Another update came first. Try again.');
  if (refusal !== undefined) throw logUnavailable();
}

async function updatePrices(
  services: Services,
  actor: string,
  body: z.output<typeof bodySchema>,
): Promise<PriceReport> {
  const nowMs = services.clock();
  const asOf = dayOfTable(body.asOf, nowMs);
  const entry = services.directory.prices();
  const before = catalogueOf(entry?.packed);
  const update = await planUpdate(body.table, before, { ...body, asOf, nowMs });
  const prices = recordOf(update.catalogue);
  const targets = targetRows(services.current.config, before, update.catalogue, nowMs);
  refuseUnpriced(targets);
  const recorded = !body.dryRun && prices.packed !== entry?.packed;
  if (recorded) await record(services, actor, prices, entry?.version ?? 0);
  return {
    source: body.source,
    asOf: update.asOf,
    format: update.format,
    recorded,
    targets,
    ...modelRows(update, nowMs),
  };
}

export function priceRoutes(services: Services): AdminRoutes {
  return async (app) => {
    app.route({
      method: 'GET',
      url: '/admin/prices',
      schema: { summary: 'List the price tables in use', response: { 200: tablesSchema } },
      preValidation: app.syncDirectory,
      handler() {
        const packed = services.directory.prices()?.packed;
        return {
          data: catalogueOf(packed).origins.map(({ source, asOf }) => ({ source, asOf })),
          packed: packed ?? null,
        };
      },
    });
    app.route({
      method: 'POST',
      url: '/admin/prices',
      bodyLimit: MAX_TABLE_BYTES + ROOM_FOR_OPTIONS_BYTES,
      schema: {
        summary: 'Load a price table for every replica',
        body: bodySchema,
        response: { 200: priceReportSchema },
      },
      preValidation: app.syncDirectory,
      handler: ({ admin, body }) => updatePrices(services, admin.name, body),
    });
  };
}
