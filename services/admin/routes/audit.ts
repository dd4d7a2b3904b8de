import { Readable } from 'node:stream';
import type { FastifyInstance } from 'fastify';
import { checkpointLine, exportEvents } from '../../../packages/log/export.ts';
import type { IngressContext } from '../../ingress/context.ts';

export function auditRoutes(app: FastifyInstance, { pipeline, log }: IngressContext): void {
  const { client } = pipeline.services;

  app.get('/admin/audit/checkpoint', async (_request, reply) => {
    const line = checkpointLine(log, await client.heads());
    return reply.type('application/json').send(line);
  });

  app.get('/admin/audit/events', async (_request, reply) => {
    const lines = Readable.from(exportEvents(log, await client.closedHeads()), { objectMode: false });
    return reply.type('application/x-ndjson').send(lines);
  });
}
