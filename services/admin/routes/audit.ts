import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { each, textResponse } from '../../../packages/base/route-schemas.ts';
import type { CellClient } from '../../../packages/cell-client/client.ts';
import type { AdminRoutes } from '../../../packages/features/admin-api.ts';
import { checkpointLine, exportEvents } from '../../../packages/log/export.ts';
import type { Log } from '../../../packages/log/log.ts';

const checkpointSchema = z.object({
  checkpoint: z.literal(1),
  ...each(['logId', 'hash'], z.string()),
  heads: z.array(z.object({ partition: z.number(), seq: z.number(), hash: z.string() })),
});

export function auditRoutes(log: Log, client: CellClient): AdminRoutes {
  return async (app) => {
    app.route({
      method: 'GET',
      url: '/admin/audit/checkpoint',
      schema: { summary: "Give every partition's head, for an auditor to keep", response: { 200: checkpointSchema } },
      // The line is sent as it was sealed, because its hash covers its bytes.
      async handler(_request, reply: FastifyReply) {
        const line = checkpointLine(log, await client.heads());
        return reply.type('application/json').send(line);
      },
    });

    app.route({
      method: 'GET',
      url: '/admin/audit/events',
      schema: {
        summary: 'Export the event log, one record a line',
        response: { 200: textResponse('application/x-ndjson') },
      },
      async handler(_request, reply) {
        const lines = Readable.from(exportEvents(log, await client.closedHeads()), { objectMode: false });
        return reply.type('application/x-ndjson').send(lines);
      },
    });
  };
}
