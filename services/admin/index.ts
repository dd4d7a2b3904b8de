import type { FastifyInstance } from 'fastify';
import { gatewayError } from '../../packages/base/errors.ts';
import { useZodSchemas } from '../../packages/base/route-schemas.ts';
import type { IngressContext } from '../ingress/context.ts';
import { signInAdmin } from '../ingress/sign-in.ts';
import { adjustmentRoutes } from './routes/adjustments.ts';
import { auditRoutes } from './routes/audit.ts';
import { budgetRoutes } from './routes/budgets.ts';
import { cacheRoutes } from './routes/cache.ts';
import { dataPolicyRoutes } from './routes/data-policy.ts';
import { ledgerRoutes } from './routes/ledger.ts';
import { modelChangeRoutes } from './routes/model-changes.ts';
import { providerRoutes } from './routes/providers.ts';
import { managementRoutes } from './routes/tenants.ts';

/** Whatever a body is labelled as: `curl -d` calls it a form, and some clients label an empty one. */
function readBodiesAsJson(app: FastifyInstance): void {
  const parse = app.getDefaultJsonParser('error', 'error');
  app.removeAllContentTypeParsers();
  app.addContentTypeParser<string>('*', { parseAs: 'string' }, (request, text, done) => {
    if (text.trim() === '') return done(null, undefined);
    parse(request, text, (error, body) =>
      done(error && gatewayError('invalid_request', 'The body must be JSON, with no field named __proto__.'), body),
    );
  });
}

/** Every route under /admin, behind one check. A reader may only GET. */
export function adminRoutes(app: FastifyInstance, context: IngressContext): void {
  const { ledger, client, directory } = context.pipeline.services;
  useZodSchemas(app);
  app.decorateRequest('admin');
  app.decorate('syncDirectory', async () => {
    await context.configuring();
    await directory.catchUp();
  });
  app.addHook('onRequest', async (request, reply) => {
    request.admin = signInAdmin(context, request.headers);
    reply.header('cache-control', 'no-store');
    if (request.admin.role !== 'admin' && request.method !== 'GET' && request.method !== 'HEAD') {
      throw gatewayError('forbidden', `The admin "${request.admin.name}" is a reader, and may not change anything.`);
    }
  });
  readBodiesAsJson(app);
  app.get('/admin/me', ({ admin }) => admin);
  ledgerRoutes(app, { ledger, heads: () => client.closedHeads() });
  providerRoutes(app, context);
  cacheRoutes(app, context);
  modelChangeRoutes(app, context);
  auditRoutes(app, context);
  app.register(async (current) => {
    current.addHook('preValidation', app.syncDirectory);
    managementRoutes(current, context);
    budgetRoutes(current, context);
    adjustmentRoutes(current, context);
    dataPolicyRoutes(current, context);
  });
}
