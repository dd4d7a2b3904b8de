import { z } from 'zod';
import { nullableText, pageSchema, timestamp } from '../../../packages/base/route-schemas.ts';
import { nameSchema } from '../../../packages/base/text.ts';
import type { Cells } from '../../../packages/cell-client/cells.ts';
import { numeric } from '../../../packages/config/schema/values.ts';
import { ORGANISATION_CELL, tenantCell } from '../../../packages/contracts/cell-ids.ts';
import { MODES } from '../../../packages/contracts/limits.ts';
import { type AdminRoutes, isLive, requireTenant } from '../../../packages/features/admin-api.ts';
import { forecastOf } from '../../../packages/ledger/forecast.ts';
import { errorOfRefusal } from '../../../packages/pipeline/refusals.ts';
import { limitRowSchema } from '../../ingress/schemas.ts';
import { pageByName, pageQuerySchema } from '../paging.ts';

const querystring = pageQuerySchema(50, 100).extend({
  tenant: nameSchema.optional(),
  top: numeric(z.int().min(1).max(100)).default(10).describe("How many of each limit's fullest subjects to list"),
});

export const budgetRowSchema = limitRowSchema.extend({
  state: z.enum(['open', 'warning', 'exhausted', 'suspended']),
  mode: z.enum(MODES),
  startsAt: timestamp.nullable(),
});

const forecastRowSchema = budgetRowSchema.extend({
  tenant: nullableText.describe('Null for the organisation'),
  projected: z.number().nullable(),
  runsOutAt: timestamp.nullable(),
});

export function budgetRoutes({ client, clock, directory }: Cells): AdminRoutes {
  async function readBudgets(tenant: string | null, top: number): Promise<z.output<typeof forecastRowSchema>[]> {
    const cell = tenant === null ? ORGANISATION_CELL : tenantCell(tenant);
    const reply = await client.read<'budgets'>(cell, { kind: 'budgets', top });
    if (reply.outcome === 'refused') throw errorOfRefusal(reply.refusal);
    return reply.figures.map((row) => ({ tenant, ...row, ...forecastOf(row, clock()) }));
  }

  return async (app) => {
    app.route({
      method: 'GET',
      url: '/admin/budgets',
      schema: {
        summary: 'List budgets, with when each runs out',
        querystring,
        response: { 200: pageSchema(forecastRowSchema) },
      },
      preValidation: app.syncDirectory,
      async handler({ query: { tenant, top, ...paging } }) {
        const entries =
          tenant === undefined ? directory.list('tenant').filter(isLive) : [requireTenant(directory, tenant)];
        const { data, next } = pageByName(entries, (entry) => entry.tenant, paging);
        const organisation = tenant === undefined && paging.after === undefined ? [null] : [];
        const holders = [...organisation, ...data.map((entry) => entry.tenant)];
        return { data: (await Promise.all(holders.map((holder) => readBudgets(holder, top)))).flat(), next };
      },
    });
  };
}
