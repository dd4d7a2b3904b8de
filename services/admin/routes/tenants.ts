import { z } from 'zod';
import { pageSchema } from '../../../packages/base/route-schemas.ts';
import { nameSchema } from '../../../packages/base/text.ts';
import { type JsonFields, jsonFieldsSchema } from '../../../packages/base/validation.ts';
import type { Cells } from '../../../packages/cell-client/cells.ts';
import { type Admin, type AdminRoutes, isLive, requireTenant } from '../../../packages/features/admin-api.ts';
import { DOCUMENTED_BODIES, namedBodySchema, patchSchema } from '../management/bodies.ts';
import type { WriteMode } from '../management/commit.ts';
import { type KeyPlan, shownSecret } from '../management/keys.ts';
import type { Tenants } from '../management/tenants.ts';
import { keyView, liveKeys, tenantView, tenantViewSchema, writtenKeyViewSchema } from '../management/views.ts';
import { directoryPageSchema, pageByName } from '../paging.ts';

const TENANT_URL = '/admin/tenants/:tenant';

const params = z.object({ tenant: nameSchema });
const tenantSchema = tenantViewSchema.extend({ keys: z.record(z.string(), writtenKeyViewSchema) });

type Tenant = z.output<typeof tenantSchema>;

const SUSPENSIONS = [
  { action: 'suspend', suspended: true, summary: "Refuse a tenant's calls" },
  { action: 'resume', suspended: false, summary: 'End a suspension' },
];

export function tenantRoutes({ directory, clock }: Cells, tenants: Tenants): AdminRoutes {
  function view(tenant: string, writtenKeys?: Map<string, KeyPlan>): Tenant {
    const keys = liveKeys(directory, tenant).map((key) => {
      const plan = writtenKeys?.get(key.name);
      return [key.name, { ...keyView(key, clock()), ...(plan?.isNew && { secret: shownSecret(plan) }) }] as const;
    });
    return { ...tenantView(requireTenant(directory, tenant), keys.length), keys: Object.fromEntries(keys) };
  }

  async function write(admin: Admin, tenant: string, mode: WriteMode, body: JsonFields): Promise<Tenant> {
    return view(tenant, (await tenants.write(admin.name, tenant, mode, body)).keys);
  }

  return async (app) => {
    app.addHook('preValidation', app.syncDirectory);

    app.route({
      method: 'GET',
      url: '/admin/tenants',
      schema: {
        summary: 'List tenants',
        querystring: directoryPageSchema,
        response: { 200: pageSchema(tenantViewSchema) },
      },
      handler({ query }) {
        const page = pageByName(directory.list('tenant').filter(isLive), ({ tenant }) => tenant, query);
        const keyCounts = new Map<string, number>();
        for (const { tenant } of liveKeys(directory)) keyCounts.set(tenant, (keyCounts.get(tenant) ?? 0) + 1);
        return { ...page, data: page.data.map((entry) => tenantView(entry, keyCounts.get(entry.tenant) ?? 0)) };
      },
    });

    app.route({
      method: 'POST',
      url: '/admin/tenants',
      schema: {
        summary: 'Create a tenant, and any keys that it names',
        body: namedBodySchema,
        documentOnly: { body: DOCUMENTED_BODIES.newTenant },
        response: { 201: tenantSchema },
      },
      async handler({ admin, body }, reply) {
        const tenant = await write(admin, body.name, 'create', body.fields);
        return reply.code(201).send(tenant);
      },
    });

    app.route({
      method: 'GET',
      url: TENANT_URL,
      schema: { summary: 'Read a tenant', params, response: { 200: tenantSchema } },
      handler: ({ params }) => view(params.tenant),
    });

    app.route({
      method: 'PUT',
      url: TENANT_URL,
      schema: {
        summary: 'Create or replace a tenant',
        params,
        body: jsonFieldsSchema,
        documentOnly: { body: DOCUMENTED_BODIES.tenant },
        response: { 200: tenantSchema, 201: tenantSchema },
      },
      async handler({ admin, params, body }, reply) {
        const { isNew, keys } = await tenants.write(admin.name, params.tenant, 'replace', body);
        return reply.code(isNew ? 201 : 200).send(view(params.tenant, keys));
      },
    });

    app.route({
      method: 'PATCH',
      url: TENANT_URL,
      schema: { summary: 'Change some fields of a tenant', params, body: patchSchema, response: { 200: tenantSchema } },
      handler: ({ admin, params, body }) => write(admin, params.tenant, 'patch', body),
    });

    app.route({
      method: 'DELETE',
      url: TENANT_URL,
      schema: {
        summary: 'Delete a tenant and its keys',
        params,
        response: { 200: z.object({ name: z.string(), deleted: z.literal(true) }) },
      },
      async handler({ admin, params }) {
        await tenants.remove(admin.name, params.tenant);
        return { name: params.tenant, deleted: true as const };
      },
    });

    for (const { action, suspended, summary } of SUSPENSIONS) {
      app.route({
        method: 'POST',
        url: `${TENANT_URL}/${action}`,
        schema: { summary, params, body: z.strictObject({}), response: { 200: tenantSchema } },
        handler: ({ admin, params }) => write(admin, params.tenant, 'patch', { suspended }),
      });
    }
  };
}
