import { z } from 'zod';
import { pageSchema } from '../../../packages/base/route-schemas.ts';
import { nameSchema } from '../../../packages/base/text.ts';
import { type JsonFields, jsonFieldsSchema } from '../../../packages/base/validation.ts';
import type { Cells } from '../../../packages/cell-client/cells.ts';
import { duration, instant, secret } from '../../../packages/config/schema/values.ts';
import { type Admin, type AdminRoutes, requireTenant } from '../../../packages/features/admin-api.ts';
import { DOCUMENTED_BODIES, namedBodySchema, patchSchema } from '../management/bodies.ts';
import { type KeyAddress, type Keys, shownSecret } from '../management/keys.ts';
import {
  type KeyView,
  keyView,
  keyViewSchema,
  liveKeys,
  requireKey,
  writtenKeyViewSchema,
} from '../management/views.ts';
import { directoryPageSchema, pageByName } from '../paging.ts';

const KEYS_URL = '/admin/tenants/:tenant/keys';
const KEY_URL = `${KEYS_URL}/:key`;

const tenantParams = z.object({ tenant: nameSchema });
const params = tenantParams.extend({ key: nameSchema });

const rotationSchema = z.strictObject({
  secret: secret.optional(),
  grace: duration('0ms', '90d').prefault('0s').describe('How long the old secret still works, such as 24h'),
});

const newKeySchema = writtenKeyViewSchema.required({ secret: true });

function addressOf({ admin, params }: { admin: Admin; params: { tenant: string; key: string } }): KeyAddress {
  return { actor: admin.name, tenant: params.tenant, name: params.key };
}

export function keyRoutes({ directory, clock }: Cells, keys: Keys): AdminRoutes {
  function view({ tenant, name }: KeyAddress): KeyView {
    return keyView(requireKey(directory, tenant, name), clock());
  }

  async function patch(key: KeyAddress, body: JsonFields): Promise<KeyView> {
    await keys.write(key, 'patch', body);
    return view(key);
  }

  return async (app) => {
    app.addHook('preValidation', app.syncDirectory);

    app.route({
      method: 'GET',
      url: KEYS_URL,
      schema: {
        summary: "List a tenant's keys",
        params: tenantParams,
        querystring: directoryPageSchema,
        response: { 200: pageSchema(keyViewSchema) },
      },
      handler({ params, query }) {
        requireTenant(directory, params.tenant);
        const page = pageByName(liveKeys(directory, params.tenant), ({ name }) => name, query);
        return { ...page, data: page.data.map((key) => keyView(key, clock())) };
      },
    });

    app.route({
      method: 'POST',
      url: KEYS_URL,
      schema: {
        summary: 'Create a key, and show its secret once',
        params: tenantParams,
        body: namedBodySchema,
        documentOnly: { body: DOCUMENTED_BODIES.newKey },
        response: { 201: newKeySchema },
      },
      async handler({ admin, params, body }, reply) {
        const key = { actor: admin.name, tenant: params.tenant, name: body.name };
        const plan = await keys.write(key, 'create', body.fields);
        return reply.code(201).send({ ...view(key), secret: shownSecret(plan) });
      },
    });

    app.route({
      method: 'GET',
      url: KEY_URL,
      schema: { summary: 'Read a key', params, response: { 200: keyViewSchema } },
      handler: (request) => view(addressOf(request)),
    });

    app.route({
      method: 'PUT',
      url: KEY_URL,
      schema: {
        summary: 'Create or replace a key',
        params,
        body: jsonFieldsSchema,
        documentOnly: { body: DOCUMENTED_BODIES.key },
        response: { 200: keyViewSchema, 201: newKeySchema },
      },
      async handler(request, reply) {
        const key = addressOf(request);
        const plan = await keys.write(key, 'replace', request.body);
        return plan.isNew ? reply.code(201).send({ ...view(key), secret: shownSecret(plan) }) : view(key);
      },
    });

    app.route({
      method: 'PATCH',
      url: KEY_URL,
      schema: { summary: 'Change some fields of a key', params, body: patchSchema, response: { 200: keyViewSchema } },
      handler: (request) => patch(addressOf(request), request.body),
    });

    for (const route of [
      { method: 'DELETE', url: KEY_URL },
      { method: 'POST', url: `${KEY_URL}/revoke` },
    ]) {
      app.route({
        ...route,
        schema: { summary: 'Revoke a key', params, response: { 200: keyViewSchema } },
        async handler(request) {
          const key = addressOf(request);
          await keys.revoke(key);
          return view(key);
        },
      });
    }

    app.route({
      method: 'POST',
      url: `${KEY_URL}/rotate`,
      schema: {
        summary: 'Give a key a new secret, and show it once',
        params,
        body: rotationSchema,
        response: { 200: keyViewSchema.extend({ secret: z.string() }) },
      },
      async handler(request) {
        const key = addressOf(request);
        const newSecret = await keys.rotate(key, request.body.grace, request.body.secret);
        return { ...view(key), secret: newSecret };
      },
    });

    app.route({
      method: 'POST',
      url: `${KEY_URL}/expire`,
      schema: {
        summary: 'End a key, now or at a time',
        params,
        body: z.strictObject({ at: instant.optional() }),
        response: { 200: keyViewSchema },
      },
      handler: (request) =>
        patch(addressOf(request), { expiresAt: new Date(request.body.at ?? clock()).toISOString() }),
    });
  };
}
