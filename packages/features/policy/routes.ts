import { z } from 'zod';
import { gatewayError } from '../../base/errors.ts';
import { each, timestamp } from '../../base/route-schemas.ts';
import { cleanLabel, nameSchema } from '../../base/text.ts';
import { logsDigests } from '../../cell-client/user-digests.ts';
import type { Services } from '../../pipeline/call.ts';
import { subjectLabel } from '../../pipeline/callers/labels.ts';
import { type AdminRoutes, refuseReaders, requireTenant } from '../admin-api.ts';
import type { ContentStore } from './retention/content.ts';
import type { Eraser } from './retention/erase.ts';
import type { UserMapping } from './retention/users.ts';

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
  ...each(['contents', 'cacheEntries', 'files', 'batchLines', 'mappings'], z.int()),
  userIds: z.enum(['plain', 'digest']),
});

interface Stores {
  contents: ContentStore;
  users: UserMapping;
  eraser: Eraser;
}

/** Stored content, and the users behind digests. Readers may see spend, but none of these. */
export function dataPolicyRoutes({ directory }: Services, { contents, users, eraser }: Stores): AdminRoutes {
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
        const content = await contents.read(requestId);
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
        const { user, digest } = await users.lookUp(tenant, label);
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
        const erasure = await eraser.erase(admin.name, body.tenant, userLabelOf(body));
        return {
          ...erasure,
          userIds: logsDigests(directory.tenant(body.tenant)?.settings) ? 'digest' : 'plain',
        } as const;
      },
    });
  };
}
