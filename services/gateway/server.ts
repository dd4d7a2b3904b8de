import type { AddressInfo } from 'node:net';
import Fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify';
import { z } from 'zod';
import { CallError, gatewayError, OperatorError } from '../../packages/base/errors.ts';
import type { Logger } from '../../packages/base/logger.ts';
import { useZodSchemas } from '../../packages/base/route-schemas.ts';
import { cleanLabel } from '../../packages/base/text.ts';
import { sleep, succeedsWithin } from '../../packages/base/waiting.ts';
import type { DialectName } from '../../packages/dialects/wire.ts';
import type { StartedFeature } from '../../packages/features/feature.ts';
import { outgoingError } from '../../packages/pipeline/outgoing.ts';
import { asCallError } from '../../packages/pipeline/refusals.ts';
import { newRequestId } from '../../packages/pipeline/request-id.ts';
import { adminRoutes, serveOpenApi } from '../admin/index.ts';
import type { IngressContext } from '../ingress/context.ts';
import { requestIdHeaders } from '../ingress/head.ts';
import { Load } from '../ingress/load.ts';
import { callerViewRoutes } from '../ingress/routes/caller-views.ts';
import { featureRoutes } from '../ingress/routes/feature-routes.ts';
import { geminiCallRoutes } from '../ingress/routes/gemini-calls.ts';
import { isGeminiRequest, withoutQuery } from '../ingress/routes/gemini-request.ts';
import { modelCallRoutes } from '../ingress/routes/model-calls.ts';
import { SocketServer } from '../ingress/sockets/server.ts';
import { requestsUpgradingAt } from '../ingress/sockets/upgrades.ts';
import { discardRest } from '../ingress/upload.ts';
import { acceptWaitingConnections } from './waiting-connections.ts';

const MAX_ADMIN_BODY_BYTES = 1024 * 1024;

/** For an id in a path. Another gateway's ids are longer than Fastify's default of 100. */
const MAX_PARAMETER_LENGTH = 2_048;

/** A request has this long to arrive whole. */
const REQUEST_TIMEOUT_MS = 300_000;

/** This stands in for `uploadWait` in a process that answers only probes. */
const PROBE_UPLOAD_WAIT_MS = 20_000;

/** Node looks this often for connections whose headers or request are overdue. */
const CHECK_CONNECTIONS_EVERY_MS = 1_000;

/** The backlog has room for a burst of new connections. */
const LISTEN_BACKLOG = 4_096;

/** While draining, a caller that is just reusing a connection gets this long to send its request. */
const REUSE_GRACE_MS = 100;

/** Cancelled calls get this long to settle. */
const CANCEL_WAIT_MS = 5_000;

const statusSchema = z.object({ status: z.string() });

const HEALTH_SCHEMA = { summary: 'Say that the process is alive', response: { 200: statusSchema } };

const READINESS_SCHEMA = {
  summary: "Say whether this process's roles can work; 503 if not",
  response: { 200: statusSchema, 503: statusSchema.extend({ waitingFor: z.array(z.string()) }).describe('Not ready') },
};

export interface ServerOptions {
  logger: Logger;
  /** What is not ready yet; empty when this process's roles can work. */
  waitingFor(): string[] | Promise<string[]>;
  /** Without it, the process has no ingress role, and answers only probes. */
  ingress?: IngressContext;
  features: StartedFeature[];
}

function fromFastify(error: unknown, url: string): unknown {
  const { statusCode, message, code: name } = error as FastifyError;
  if (error instanceof CallError || statusCode === undefined || statusCode >= 500) return error;
  // Fastify's own message quotes the whole URL, which may hold a key.
  if (name === 'FST_ERR_BAD_URL')
    return gatewayError('invalid_request', `'${cleanLabel(withoutQuery(url))}' is not a valid url component`);
  const code =
    statusCode === 413 ? 'request_too_large' : statusCode === 415 ? 'unsupported_encoding' : 'invalid_request';
  return gatewayError(code, cleanLabel(message));
}

/** The dialect of an error outside a model call. */
function dialectOf(request: FastifyRequest): DialectName {
  if (isGeminiRequest(request)) return 'gemini';
  return request.headers['anthropic-version'] === undefined ? 'chat' : 'messages';
}

function noRoute({ method, url }: FastifyRequest, socketPaths: ReadonlySet<string>): CallError {
  const path = withoutQuery(url);
  if (method !== 'GET' || !socketPaths.has(path))
    return gatewayError('not_found', `This gateway has no route ${method} ${cleanLabel(path)}.`);
  // Codex turns to HTTP at once at this status, and at any other only after it has used up its retries.
  const message = `GET ${path} takes only a WebSocket. A proxy in front of the gateway must pass the Upgrade header on.`;
  return gatewayError('upgrade_required', message);
}

/** A process's HTTP server. */
export class Server {
  readonly app: FastifyInstance;
  readonly load: Load;
  #sockets: SocketServer | undefined;
  #isDraining = false;

  constructor({ logger, waitingFor, ingress, features }: ServerOptions) {
    this.load = new Load(ingress?.pipeline.hasOneTenant ?? (() => true));
    const sendError = (thrown: unknown, request: FastifyRequest, reply: FastifyReply): void => {
      this.#discardBody(request);
      const error = asCallError(fromFastify(thrown, request.url), logger, request.id);
      const { status, headers, body } = outgoingError(dialectOf(request), error);
      reply.code(status).headers(headers).type('application/json').send(body);
    };
    const socketRoutes = features.flatMap((feature) => feature.socketRoutes ?? []);
    const socketPaths = new Set(socketRoutes.map(({ path }) => path));
    this.app = Fastify({
      genReqId: newRequestId,
      bodyLimit: MAX_ADMIN_BODY_BYTES,
      requestTimeout: REQUEST_TIMEOUT_MS,
      http: {
        connectionsCheckingInterval: CHECK_CONNECTIONS_EVERY_MS,
        IncomingMessage: requestsUpgradingAt(socketPaths),
      },
      routerOptions: { maxParamLength: MAX_PARAMETER_LENGTH },
      return503OnClosing: false,
      frameworkErrors: sendError,
    });
    this.#setUploadWait(ingress?.services.current.config.uploadWait ?? PROBE_UPLOAD_WAIT_MS);
    this.app.setErrorHandler(sendError);
    this.app.setNotFoundHandler((request, reply) => sendError(noRoute(request, socketPaths), request, reply));
    useZodSchemas(this.app);
    if (ingress !== undefined) serveOpenApi(this.app);
    this.app.get('/healthz', { schema: HEALTH_SCHEMA }, () => ({ status: 'ok' }));
    this.app.get('/readyz', { schema: READINESS_SCHEMA }, async (_request, reply) => {
      const waiting = this.#isDraining ? ['draining'] : await waitingFor();
      return waiting.length === 0
        ? { status: 'ready' }
        : reply.code(503).send({ status: 'not ready', waitingFor: waiting });
    });
    if (ingress !== undefined) {
      this.#addIngress(ingress, features);
      this.#addSockets(new SocketServer(ingress, this.load, socketRoutes));
    }
    for (const { routes } of features) if (routes !== undefined) this.app.register(routes);
  }

  /** Gives the address as a URL. */
  async listen(host: string, port: number): Promise<string> {
    try {
      await this.app.listen({ host, port, backlog: LISTEN_BACKLOG });
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      const cause = code === 'EADDRINUSE' ? 'another program uses it. Choose another with --port' : message;
      throw new OperatorError(`Cannot listen on ${host} port ${port}: ${cause}.`);
    }
    return `http://${host.includes(':') ? `[${host}]` : host}:${(this.app.server.address() as AddressInfo).port}`;
  }

  /** Takes no new connections, lets running calls finish for up to `waitMs`, then cancels the rest. */
  async drain(waitMs: number): Promise<void> {
    const { server } = this.app;
    this.#isDraining = true;
    this.#sockets?.drain();
    server.prependListener('request', (_request, response) => response.setHeader('connection', 'close'));
    await sleep(REUSE_GRACE_MS);
    await acceptWaitingConnections(server);
    const closed = this.app.close();
    const deadline = performance.now() + waitMs;
    // A connection whose call ends now would otherwise stay open, idle, until its keep-alive runs out.
    while (!(await succeedsWithin(closed, REUSE_GRACE_MS)) && performance.now() < deadline)
      server.closeIdleConnections();
    // A call whose caller has left has no connection, and may still be read on for its usage.
    await succeedsWithin(this.load.idle(), Math.max(0, deadline - performance.now()));
    this.load.cancelAll();
    server.closeAllConnections();
    await succeedsWithin(this.load.idle(), CANCEL_WAIT_MS);
  }

  #setUploadWait(waitMs: number): void {
    this.app.server.headersTimeout = waitMs;
  }

  /** Node would otherwise go on dropping the body for as long as a request may take. */
  #discardBody({ raw }: FastifyRequest): void {
    void discardRest(raw, this.app.server.headersTimeout);
  }

  #addSockets(sockets: SocketServer): void {
    this.#sockets = sockets;
    this.app.server.on('upgrade', (request, _connection, head) => void sockets.serve(request, head, newRequestId()));
  }

  #addIngress(context: IngressContext, features: StartedFeature[]): void {
    context.services.current.watch(
      ({ uploadWait }) => uploadWait,
      (waitMs) => this.#setUploadWait(waitMs),
    );
    modelCallRoutes(this.app, context, this.load);
    geminiCallRoutes(this.app, context, this.load);
    const callerRoutes = features.flatMap((feature) => feature.callerRoutes ?? []);
    featureRoutes(this.app, context, this.load, callerRoutes);
    this.app.register(async (app) => {
      app.addHook('onRequest', async (request, reply) => {
        reply.headers(requestIdHeaders(request.id));
        if (request.method === 'GET') this.#discardBody(request);
      });
      callerViewRoutes(app, context);
      app.register(
        adminRoutes(
          context,
          features.flatMap((feature) => feature.adminRoutes ?? []),
        ),
      );
    });
  }
}
