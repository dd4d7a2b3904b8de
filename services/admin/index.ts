import type { FastifyInstance, RouteOptions } from 'fastify';
import { z } from 'zod';
import { type CallError, gatewayError } from '../../packages/base/errors.ts';
import { JsonBoundError, REQUEST_LIMITS } from '../../packages/base/json/limits.ts';
import { scanJson } from '../../packages/base/json/scan.ts';
import { anyObject } from '../../packages/base/route-schemas.ts';
import type { AdminRoutes } from '../../packages/features/admin-api.ts';
import type { IngressContext } from '../ingress/context.ts';
import { signInAdmin } from '../ingress/sign-in.ts';
import { Keys } from './management/keys.ts';
import { Tenants } from './management/tenants.ts';
import { adjustmentRoutes } from './routes/adjustments.ts';
import { auditRoutes } from './routes/audit.ts';
import { budgetRoutes } from './routes/budgets.ts';
import { clockRoutes } from './routes/clock.ts';
import { jobRoutes } from './routes/jobs.ts';
import { keyRoutes } from './routes/keys.ts';
import { ledgerRoutes } from './routes/ledger.ts';
import { priceRoutes } from './routes/prices.ts';
import { providerRoutes } from './routes/providers.ts';
import { tenantRoutes } from './routes/tenants.ts';
import { upgradeRoutes } from './routes/upgrade.ts';

const adminSchema = z.object({ name: z.string(), role: z.enum(['reader', 'admin']) });

function limitPassedBy(text: string): CallError | undefined {
  try {
    scanJson(text, 0, REQUEST_LIMITS);
  } catch (error) {
    // The parser reports any other fault.
    if (error instanceof JsonBoundError) return gatewayError('invalid_request', `The body ${error.message}.`);
  }
  return undefined;
}

/** The content type is ignored, because `curl -d` calls JSON a form, and some clients label an empty body. */
function readBodiesAsJson(app: FastifyInstance): void {
  const parse = app.getDefaultJsonParser('error', 'error');
  app.removeAllContentTypeParsers();
  app.addContentTypeParser<string>('*', { parseAs: 'string' }, (request, text, done) => {
    if (text.trim() === '') return done(null, undefined);
    const refusal = limitPassedBy(text);
    if (refusal !== undefined) return done(refusal);
    parse(request, text, (error, body) =>
      done(error && gatewayError('invalid_request', 'The body must be JSON, with no field named __proto__.'), body),
    );
  });
}

/** Every request needs an admin's key, and a reader may only GET. */
function requireSignIn(app: FastifyInstance, context: IngressContext): void {
  app.decorateRequest('admin');
  app.addHook('onRequest', async (request, reply) => {
    request.admin = signInAdmin(context, request.headers);
    reply.header('cache-control', 'no-store');
    if (request.admin.role !== 'admin' && request.method !== 'GET' && request.method !== 'HEAD') {
      throw gatewayError('forbidden', `The admin "${request.admin.name}" is a reader, and may not change anything.`);
    }
  });
}

/** Every route under /admin. */
export function adminRoutes(context: IngressContext, featureRoutes: AdminRoutes[]): AdminRoutes {
  const { services, log } = context;
  const keys = new Keys(context);
  const plugins = [
    tenantRoutes(services, new Tenants(services, keys)),
    keyRoutes(services, keys),
    budgetRoutes(services),
    jobRoutes(services),
    adjustmentRoutes(services),
    providerRoutes(services),
    priceRoutes(services),
    ledgerRoutes(services),
    auditRoutes(log, services.client),
    clockRoutes(services),
    upgradeRoutes(services),
    ...featureRoutes,
  ];

  return async (app) => {
    requireSignIn(app, context);
    readBodiesAsJson(app);
    app.decorate('syncDirectory', async () => {
      await context.configuring();
      await services.directory.catchUp();
    });
    app.route({
      method: 'GET',
      url: '/admin/me',
      schema: { summary: 'Say who is signed in', response: { 200: adminSchema } },
      handler: ({ admin }) => admin,
    });
    for (const plugin of plugins) app.register(plugin);
  };
}

/** Serves `/openapi.json`, which describes the routes that `app` and its plugins are given from now on. */
export function serveOpenApi(app: FastifyInstance): void {
  const routes: RouteOptions[] = [];
  app.addHook('onRoute', (route) => {
    if (route.method !== 'HEAD') routes.push(route);
  });
  let text: Promise<string> | undefined;
  const schema = { summary: 'Describe every route', response: { 200: anyObject } };
  app.get('/openapi.json', { schema }, (_request, reply) => {
    text ??= import('./openapi.ts')
      .then(({ buildOpenApiDocument }) => buildOpenApiDocument(routes))
      .then(JSON.stringify);
    reply.type('application/json');
    return text;
  });
}
