import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { nameSchema } from '../../../packages/base/text.ts';
import { numeric } from '../../../packages/config/schema/values.ts';
import { ORGANISATION_CELL, tenantCell } from '../../../packages/contracts/cell-ids.ts';
import type { BudgetRow } from '../../../packages/contracts/limits.ts';
import { forecastOf } from '../../../packages/ledger/forecast.ts';
import { errorOfRefusal } from '../../../packages/pipeline/refusals.ts';
import type { IngressContext } from '../../ingress/context.ts';
import { pageQuerySchema, read } from '../management/bodies.ts';
import { isLive, pageOf, tenantNamed } from '../management/views.ts';

export const budgetsQuerySchema = pageQuerySchema(50, 100).extend({
  tenant: nameSchema.optional(),
  top: numeric(z.int().min(1).max(100)).default(10).describe("How many of each limit's fullest subjects to list"),
});

/** `tenant` is null for the organisation. */
type Row = BudgetRow & ReturnType<typeof forecastOf> & { tenant: string | null };

export function budgetRoutes(app: FastifyInstance, { pipeline }: IngressContext): void {
  const { client, clock, directory } = pipeline.services;

  async function rowsOf(tenant: string | null, top: number): Promise<Row[]> {
    const cell = tenant === null ? ORGANISATION_CELL : tenantCell(tenant);
    const reply = await client.read<'budgets'>(cell, { kind: 'budgets', top });
    if (reply.outcome === 'refused') throw errorOfRefusal(reply.refusal);
    return reply.figures.map((row) => ({ tenant, ...row, ...forecastOf(row, clock()) }));
  }

  app.get('/admin/budgets', async ({ query }) => {
    const { tenant, top, ...paging } = read(budgetsQuerySchema, query);
    const entries = tenant === undefined ? directory.list('tenant').filter(isLive) : [tenantNamed(directory, tenant)];
    const { data, next } = pageOf(entries, (entry) => entry.tenant, paging);
    const organisation = tenant === undefined && paging.after === undefined ? [null] : [];
    const holders = [...organisation, ...data.map((entry) => entry.tenant)];
    return { data: (await Promise.all(holders.map((holder) => rowsOf(holder, top)))).flat(), next };
  });
}
