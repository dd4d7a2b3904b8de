import { z } from 'zod';
import { gatewayError } from '../../../packages/base/errors.ts';
import { each, timestamp } from '../../../packages/base/route-schemas.ts';
import { cleanLabel, nameSchema } from '../../../packages/base/text.ts';
import { logsDigests } from '../../../packages/cell-client/user-digests.ts';
import { type AdminRoutes, refuseReaders, requireTenant } from '../../../packages/features/admin-api.ts';
import { readContent } from '../../../packages/features/policy/retention/content.ts';
import { eraseUser } from '../../../packages/features/policy/retention/erase.ts';
import { lookUpUser } from '../../../packages/features/policy/retention/users.ts';
import type { Services } from '../../../packages/pipeline/call.ts';
import { subjectLabel } from '../../../packages/pipeline/callers/labels.ts';

const userSchema = z.strictObject({
  tenant: nameSchema,
  user: z.string().min(1).describe("A user's id as callers send it, or its digest"),
});

const outputSchema = z.object({
  type: z.enum(['text', 'reasoning', 'toolCall']),
  name: z.string().optional(),
  text: z.string(),
});

const contentSchema = z.object({
  ...each(['requestId', 'tenant', 'key', 'dialect', 'request'], z.string()),
  ...each(['user', 'model', 'errorCode'], z.string().optional()),
  ...each(['at', 'expiresAt'], timestamp),
  outputs: z.array(outputSchema),
  truncated: z.boolean(),
});

const erasureSchema = z.object({
  ...each(['tenant', 'digest'], z.string()),
  ...each(['contents', 'cacheEntries', 'mappings'], z.int()),
  userIds: z.enum(['plain', 'digest']),
});

/** Stored content, and the users behind digests. Readers may see spend, but none of these. */
export function dataPolicyRoutes(services: Services): AdminRoutes {
  const { directory } = services;

  /** A tenant that has been deleted passes too, so that its users can still be erased. */
  function userLabelOf({ tenant, user }: z.output<typeof userSchema>): string {
    if (directory.tenant(tenant) === undefined) requireTenant(directory, tenant);
    return subjectLabel(user) as string;
  }

  return async (app) => {
    app.addHook('onRequest', refuseReaders('see content or user ids'));
    app.addHook('preValidation', app.syncDirectory);

    app.route({
      method: 'GET',
      url: '/admin/content/:requestId',
      schema: {
        summary: "Read a request's stored prompt and answer; not for readers",
        params: z.object({ requestId: z.string().transform(cleanLabel) }),
        response: { 200: contentSchema },
      },
      async handler({ params: { requestId } }) {
        const content = await readContent(services, requestId);
        if (content !== undefined) return content;
        const causes = 'Its tenant may not store content, or it has expired or been erased';
        throw gatewayError('not_found', `No content is stored for the request "${requestId}". ${causes}.`);
      },
    });

    app.route({
      method: 'GET',
      url: '/admin/users',
      schema: {
        summary: "Find a user's digest, or the user behind a digest; not for readers",
        querystring: userSchema,
        response: { 200: z.object(each(['tenant', 'user', 'digest'], z.string())) },
      },
      async handler({ query }) {
        const { tenant } = query;
        const label = userLabelOf(query);
        const { user, digest } = await lookUpUser(services, tenant, label);
        if (user !== null) return { tenant, user, digest };
        throw gatewayError('not_found', `The tenant "${tenant}" has no user with the digest "${label}".`);
      },
    });

    app.route({
      method: 'POST',
      url: '/admin/erasures',
      schema: {
        summary: "Erase a user's content, cache entries and id mapping",
        body: userSchema,
        response: { 200: erasureSchema },
      },
      async handler({ admin, body }) {
        const erasure = await eraseUser(services, admin.name, body.tenant, userLabelOf(body));
        return {
          ...erasure,
          userIds: logsDigests(directory.tenant(body.tenant)?.settings) ? 'digest' : 'plain',
        } as const;
      },
    });
  };
}
