/** Serves the routes that features add for callers, within the bounds that a model call has. */
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { anyObject } from '../../../packages/base/route-schemas.ts';
import type { CallerRoute, RouteCall } from '../../../packages/features/caller-api.ts';
import { outgoingError } from '../../../packages/pipeline/outgoing.ts';
import { asCallError } from '../../../packages/pipeline/refusals.ts';
import type { IngressContext } from '../context.ts';
import { readForm } from '../form/read-form.ts';
import { Spool } from '../form/spool.ts';
import { Heartbeat } from '../heartbeat.ts';
import type { Load } from '../load.ts';
import { readBody } from '../request-body.ts';
import { answerIfCut, respond, turnAway } from '../respond.ts';
import { signInCaller } from '../sign-in.ts';
import type { Slot } from '../slot.ts';
import { storeBody } from '../stored-body.ts';
import { discardRest } from '../upload.ts';

function queryOf({ url }: FastifyRequest): URLSearchParams {
  const start = url.indexOf('?');
  return new URLSearchParams(start === -1 ? '' : url.slice(start));
}

async function serve(
  context: IngressContext,
  load: Load,
  route: CallerRoute,
  request: FastifyRequest,
  { raw: response }: FastifyReply,
): Promise<void> {
  const { services, pipeline } = context;
  const { config } = services.current;
  const { id: requestId, headers, raw } = request;
  const dialect = headers['anthropic-version'] === undefined ? 'chat' : 'messages';
  const heartbeat = new Heartbeat(response, requestId, config.heartbeat);
  const stopWatching = answerIfCut(response, requestId, dialect);
  let slot: Slot | undefined;
  let spool: Spool | undefined;
  let tenant: string | undefined;
  try {
    let caller = await signInCaller(context, headers);
    tenant = caller.tenant;
    if (caller.tenantSettings.suspended) caller = await pipeline.gate.confirmResumed(caller, undefined);
    const admitted = load.admit(tenant, config);
    slot = admitted;
    const { cancellation } = admitted;
    response.on('close', () => response.writableEnded || cancellation.cancel());
    const call: RouteCall = {
      requestId,
      caller,
      headers,
      dialect,
      params: request.params as RouteCall['params'],
      query: queryOf(request),
      cancellation,
      body: () => readBody(raw, admitted),
      storedBody(maxBytes) {
        spool ??= new Spool(admitted, services.logger);
        return storeBody(raw, admitted, spool, maxBytes);
      },
      form(rules) {
        spool ??= new Spool(admitted, services.logger);
        return readForm(raw, admitted, rules, spool);
      },
    };
    const outgoing = await route.handle(call);
    if (!raw.complete) void discardRest(raw, config.uploadWait);
    if ('stream' in outgoing && outgoing.contentType === undefined) heartbeat.start({ dialect, headers });
    await respond(response, requestId, outgoing, admitted, heartbeat);
  } catch (thrown) {
    const error = asCallError(thrown, services.logger, requestId);
    if (response.headersSent) return void response.destroy();
    services.events.emit('turnedAway', requestId, error, tenant);
    turnAway(response, requestId, outgoingError(dialect, error), config.uploadWait);
  } finally {
    heartbeat.stop();
    stopWatching();
    await spool?.close();
    slot?.release();
  }
}

export function featureRoutes(app: FastifyInstance, context: IngressContext, load: Load, routes: CallerRoute[]): void {
  for (const route of routes) {
    app.route({
      method: route.method,
      url: route.url,
      schema: { summary: route.summary, response: { 200: anyObject } },
      exposeHeadRoute: false,
      // The route is served before fastify would read the body, since the key is checked first.
      onRequest: (request, reply) => void serve(context, load, route, request, reply.hijack()),
      handler: () => undefined,
    });
  }
}
