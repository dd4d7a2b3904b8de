import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { gatewayError } from '../../../packages/base/errors.ts';
import { cleanLabel, nameSchema } from '../../../packages/base/text.ts';
import { logsDigests } from '../../../packages/cell-client/user-digests.ts';
import { readContent } from '../../../packages/features/policy/retention/content.ts';
import { eraseUser } from '../../../packages/features/policy/retention/erase.ts';
import { lookUpUser } from '../../../packages/features/policy/retention/users.ts';
import { subjectLabel } from '../../../packages/pipeline/callers/labels.ts';
import type { IngressContext } from '../../ingress/context.ts';
import { read, writtenBody } from '../management/bodies.ts';
import { tenantNamed } from '../management/views.ts';

export const userSchema = z.strictObject({
  tenant: nameSchema,
  user: z.string().min(1).describe("A user's id as callers send it, or its digest"),
});

/** Stored content and the people behind digests. Readers see spend, not these. */
export function dataPolicyRoutes(app: FastifyInstance, { pipeline: { services } }: IngressContext): void {
  const { directory } = services;

  /** A deleted tenant's users can still be erased. */
  function userIn(written: unknown): { tenant: string; label: string } {
    const { tenant, user } = read(userSchema, written);
    if (directory.tenant(tenant) === undefined) tenantNamed(directory, tenant);
    return { tenant, label: subjectLabel(user) as string };
  }

  app.register(async (guarded) => {
    guarded.addHook('onRequest', async ({ admin }) => {
      if (admin.role === 'admin') return;
      throw gatewayError('forbidden', `The admin "${admin.name}" is a reader, and may not see content or user ids.`);
    });

    guarded.get<{ Params: { requestId: string } }>('/admin/content/:requestId', async ({ params }) => {
      const requestId = cleanLabel(params.requestId);
      const content = await readContent(services, requestId);
      if (content !== undefined) return content;
      const causes = 'Its tenant may not store content, or it has expired or been erased';
      throw gatewayError('not_found', `No content is stored for the request "${requestId}". ${causes}.`);
    });

    guarded.get('/admin/users', async ({ query }) => {
      const { tenant, label } = userIn(query);
      const found = await lookUpUser(services, tenant, label);
      if (found.user !== null) return { tenant, ...found };
      throw gatewayError('not_found', `The tenant "${tenant}" has no user with the digest "${label}".`);
    });

    guarded.post('/admin/erasures', async ({ admin, body }) => {
      const { tenant, label } = userIn(writtenBody(body));
      const erasure = await eraseUser(services, admin.name, tenant, label);
      return { ...erasure, userIds: logsDigests(directory.tenant(tenant)?.settings) ? 'digest' : 'plain' };
    });
  });
}
