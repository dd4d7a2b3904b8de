import { z } from 'zod';
import { nullableText, pageSchema, timestamp } from '../../../packages/base/route-schemas.ts';
import { nameSchema } from '../../../packages/base/text.ts';
import type { Cells } from '../../../packages/cell-client/cells.ts';
import { type JobView, WORKING_STATES } from '../../../packages/contracts/jobs.ts';
import type { AdminRoutes } from '../../../packages/features/admin-api.ts';
import { readJob } from '../../../packages/pipeline/jobs/commands.ts';
import { pageByName, pageQuerySchema } from '../paging.ts';

const querystring = pageQuerySchema(50, 100).extend({ tenant: nameSchema.optional() });

const jobRowSchema = z.object({
  id: z.string(),
  tenant: z.string(),
  kind: z.string(),
  state: z.enum([...WORKING_STATES, 'closing']),
  openedAt: timestamp,
  holder: nullableText.describe('The claim of the process that works on it, if any'),
  dueAt: timestamp.describe('When any process may take it. A time long past means that none does'),
  heldMicros: z.int(),
  openCalls: z.int().describe('The lines that are still held'),
});

function rowOf({ id, tenant, kind, state, openedAt, holder, dueAt, holds }: JobView): z.output<typeof jobRowSchema> {
  return {
    id,
    tenant,
    kind,
    state,
    openedAt: new Date(openedAt).toISOString(),
    holder: holder ?? null,
    dueAt: new Date(dueAt).toISOString(),
    heldMicros: holds.reduce((sum, { heldMicros }) => sum + heldMicros, 0),
    openCalls: holds.reduce((sum, { openCalls }) => sum + openCalls, 0),
  };
}

export function jobRoutes({ client, directory }: Cells): AdminRoutes {
  return async (app) => {
    app.route({
      method: 'GET',
      url: '/admin/jobs',
      schema: {
        summary: 'List open jobs, with what each holds',
        querystring,
        response: { 200: pageSchema(jobRowSchema) },
      },
      preValidation: app.syncDirectory,
      async handler({ query: { tenant, after, limit } }) {
        const lists = directory
          .list('jobs')
          .map(({ partition }) => client.listJobs(partition, { max: limit + 1, all: { tenant, after } }));
        const { data, next } = pageByName((await Promise.all(lists)).flat(), ({ id }) => id, { limit, after });
        const jobs = await Promise.all(data.map((job) => readJob(client, job.tenant, job.id)));
        return { data: jobs.flatMap((job) => (job === undefined ? [] : [rowOf(job)])), next };
      },
    });
  };
}
