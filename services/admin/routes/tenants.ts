import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { nameSchema } from '../../../packages/base/text.ts';
import type { IngressContext } from '../../ingress/context.ts';
import {
  emptySchema,
  expirySchema,
  listQuerySchema,
  nameIn,
  read,
  rotationSchema,
  type Written,
  writtenBody,
} from '../management/bodies.ts';
import type { Way } from '../management/commit.ts';
import { type KeyAddress, type KeyPlan, Keys } from '../management/keys.ts';
import { Tenants } from '../management/tenants.ts';
import { isLive, keyNamed, keyView, liveKeys, pageOf, tenantNamed, tenantView } from '../management/views.ts';

type Request = FastifyRequest<{ Params: { tenant?: string; key?: string } }>;

const TENANT = '/admin/tenants/:tenant';
const KEY = `${TENANT}/keys/:key`;

function tenantOf({ params, body }: Request): string {
  return params.tenant === undefined ? nameIn(writtenBody(body)) : read(nameSchema, params.tenant, 'tenant');
}

function keyOf(request: Request): KeyAddress {
  const { admin, params, body } = request;
  const name = params.key === undefined ? nameIn(writtenBody(body)) : read(nameSchema, params.key, 'key');
  return { actor: admin.name, tenant: tenantOf(request), name };
}

/** The one time that a secret is shown. */
function shown({ secrets }: KeyPlan): Written {
  return { secret: secrets.length === 1 ? secrets[0] : secrets };
}

function tenantRoutes(app: FastifyInstance, { pipeline }: IngressContext, tenants: Tenants): void {
  const { clock, directory } = pipeline.services;

  function view(tenant: string, written?: Map<string, KeyPlan>): Written {
    const keys = liveKeys(directory, tenant).map((key) => {
      const plan = written?.get(key.name);
      return [key.name, { ...keyView(key, clock()), ...(plan?.isNew && shown(plan)) }];
    });
    return { ...tenantView(tenantNamed(directory, tenant), keys.length), keys: Object.fromEntries(keys) };
  }

  async function write(request: Request, reply: FastifyReply, way: Way, body = request.body): Promise<Written> {
    const tenant = tenantOf(request);
    const { isNew, keys } = await tenants.write(request.admin.name, tenant, way, writtenBody(body));
    reply.code(isNew ? 201 : 200);
    return view(tenant, keys);
  }

  app.get('/admin/tenants', ({ query }) => {
    const page = pageOf(directory.list('tenant').filter(isLive), ({ tenant }) => tenant, read(listQuerySchema, query));
    const keyCounts = new Map<string, number>();
    for (const { tenant } of liveKeys(directory)) keyCounts.set(tenant, (keyCounts.get(tenant) ?? 0) + 1);
    return { ...page, data: page.data.map((entry) => tenantView(entry, keyCounts.get(entry.tenant) ?? 0)) };
  });
  app.post('/admin/tenants', (request: Request, reply) => write(request, reply, 'create'));
  app.get(TENANT, (request: Request) => view(tenantOf(request)));
  app.put(TENANT, (request: Request, reply) => write(request, reply, 'replace'));
  app.patch(TENANT, (request: Request, reply) => write(request, reply, 'patch'));
  app.delete(TENANT, async (request: Request) => {
    await tenants.remove(request.admin.name, tenantOf(request));
    return { name: tenantOf(request), deleted: true };
  });
  for (const action of ['suspend', 'resume']) {
    app.post(`${TENANT}/${action}`, (request: Request, reply) => {
      read(emptySchema, writtenBody(request.body));
      return write(request, reply, 'patch', { suspended: action === 'suspend' });
    });
  }
}

function keyRoutes(app: FastifyInstance, { pipeline }: IngressContext, keys: Keys): void {
  const { clock, directory } = pipeline.services;
  const view = ({ tenant, name }: KeyAddress): Written => keyView(keyNamed(directory, tenant, name), clock());

  async function write(request: Request, reply: FastifyReply, way: Way, body = request.body): Promise<Written> {
    const key = keyOf(request);
    const plan = await keys.write(key, way, writtenBody(body));
    reply.code(plan.isNew ? 201 : 200);
    return { ...view(key), ...(plan.isNew && shown(plan)) };
  }

  async function revoke(request: Request): Promise<Written> {
    await keys.revoke(keyOf(request));
    return view(keyOf(request));
  }

  app.get(`${TENANT}/keys`, (request: Request) => {
    const { tenant } = tenantNamed(directory, tenantOf(request));
    const page = pageOf(liveKeys(directory, tenant), ({ name }) => name, read(listQuerySchema, request.query));
    return { ...page, data: page.data.map((key) => keyView(key, clock())) };
  });
  app.post(`${TENANT}/keys`, (request: Request, reply) => write(request, reply, 'create'));
  app.get(KEY, (request: Request) => view(keyOf(request)));
  app.put(KEY, (request: Request, reply) => write(request, reply, 'replace'));
  app.patch(KEY, (request: Request, reply) => write(request, reply, 'patch'));
  app.delete(KEY, revoke);
  app.post(`${KEY}/revoke`, revoke);
  app.post(`${KEY}/rotate`, async (request: Request) => {
    const { grace, secret } = read(rotationSchema, writtenBody(request.body));
    const plan = await keys.rotate(keyOf(request), grace, secret);
    return { ...view(keyOf(request)), ...shown(plan) };
  });
  app.post(`${KEY}/expire`, (request: Request, reply) => {
    const { at = clock() } = read(expirySchema, writtenBody(request.body));
    return write(request, reply, 'patch', { expiresAt: new Date(at).toISOString() });
  });
}

/** Tenants and their keys. They read the directory, so whoever mounts them brings it up to date first. */
export function managementRoutes(app: FastifyInstance, context: IngressContext): void {
  const keys = new Keys(context);
  tenantRoutes(app, context, new Tenants(context.pipeline, keys));
  keyRoutes(app, context, keys);
}
