/** Takes the upgrades to the WebSockets that features serve. */
import { type IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { type WebSocket, WebSocketServer } from 'ws';
import { gatewayError } from '../../../packages/base/errors.ts';
import type { SocketRequest, SocketRoute, SocketSession } from '../../../packages/features/socket-api.ts';
import { CancelledError } from '../../../packages/pipeline/cancellation.ts';
import { type OutgoingBody, outgoingError } from '../../../packages/pipeline/outgoing.ts';
import { asCallError } from '../../../packages/pipeline/refusals.ts';
import type { IngressContext } from '../context.ts';
import { requestIdHeaders, writeBodyHead } from '../head.ts';
import type { Load } from '../load.ts';
import { withoutQuery } from '../routes/gemini-request.ts';
import { signInActiveCaller } from '../sign-in.ts';
import type { Slot } from '../slot.ts';
import { offerIn } from './credentials.ts';
import { OpenSocket } from './open-socket.ts';

/** A caller has this long to answer the frame that closes its socket. */
const CLOSE_WAIT_MS = 2_000;

/** Node hands over an upgrade even while an earlier request of its connection is being answered. */
function isAnswering(raw: IncomingMessage): boolean {
  const probe = new ServerResponse(raw);
  try {
    probe.assignSocket(raw.socket);
  } catch {
    return true;
  }
  probe.detachSocket(raw.socket);
  return false;
}

function refuse(raw: IncomingMessage, requestId: string, outgoing: OutgoingBody): void {
  const response = new ServerResponse(raw);
  response.shouldKeepAlive = false;
  response.assignSocket(raw.socket);
  writeBodyHead(response, requestId, outgoing);
  response.end(outgoing.body, () => raw.socket.destroySoon());
}

/** The library answers before it returns, or not at all if the caller has gone. */
function shakeHands(raw: IncomingMessage, head: Buffer, route: SocketRoute, request: SocketRequest): WebSocket {
  const options = {
    noServer: true,
    clientTracking: false,
    autoPong: false,
    maxPayload: route.maxFrameBytes,
    closeTimeout: CLOSE_WAIT_MS,
    handleProtocols: () => request.protocols[0] ?? false,
  };
  const server = new WebSocketServer(options);
  let result: WebSocket | Error = new CancelledError();
  server.on('headers', (lines) => {
    for (const [name, value] of Object.entries(requestIdHeaders(request.requestId))) lines.push(`${name}: ${value}`);
  });
  server.on('wsClientError', ({ message }) => {
    result = gatewayError('invalid_request', `This is not a valid request for a WebSocket: ${message}.`);
  });
  server.handleUpgrade(raw, raw.socket, head, (socket) => {
    result = socket;
  });
  if (result instanceof Error) throw result;
  return result;
}

export class SocketServer {
  readonly #context: IngressContext;
  readonly #load: Load;
  readonly #routes: Map<string, SocketRoute>;
  readonly #open = new Set<OpenSocket>();
  #isDraining = false;

  constructor(context: IngressContext, load: Load, routes: SocketRoute[]) {
    this.#context = context;
    this.#load = load;
    this.#routes = new Map(routes.map((route) => [route.path, route]));
  }

  /** Serves a socket to its end, and never rejects. */
  async serve(raw: IncomingMessage, head: Buffer, requestId: string): Promise<void> {
    const { services } = this.#context;
    const connection: Socket = raw.socket;
    connection.on('error', () => connection.destroy());
    if (isAnswering(raw)) return void connection.destroy();
    let slot: Slot | undefined;
    let session: SocketSession | undefined;
    let socket: WebSocket | undefined;
    let tenant: string | undefined;
    try {
      const path = withoutQuery(raw.url as string);
      const route = this.#routes.get(path) as SocketRoute;
      const { headers, protocols } = offerIn(raw.headers);
      const caller = await signInActiveCaller(this.#context, headers);
      tenant = caller.tenant;
      slot = this.#load.admit(tenant, services.current.config);
      const { cancellation } = slot;
      connection.on('close', () => cancellation.cancel());
      const query = new URLSearchParams(raw.url?.slice(path.length));
      const request: SocketRequest = { requestId, caller, headers, query, protocols, cancellation };
      session = await route.open(request);
      socket = shakeHands(raw, head, route, request);
      const parts = { context: this.#context, load: this.#load, slot, request, session };
      await this.#keep(new OpenSocket(socket, connection, parts));
    } catch (thrown) {
      const error = asCallError(thrown, services.logger, requestId);
      if (socket !== undefined || connection.destroyed) return void connection.destroy();
      services.events.emit('turnedAway', requestId, error, tenant);
      refuse(raw, requestId, outgoingError('responses', error));
    } finally {
      slot?.cancellation.cancel();
      await session?.close().catch((thrown) => asCallError(thrown, services.logger, requestId));
      slot?.release();
    }
  }

  /** Closes each socket once its running responses have ended. */
  drain(): void {
    this.#isDraining = true;
    for (const socket of this.#open) void socket.drain();
  }

  async #keep(socket: OpenSocket): Promise<void> {
    this.#open.add(socket);
    try {
      const served = socket.serve();
      if (this.#isDraining) void socket.drain();
      await served;
    } finally {
      this.#open.delete(socket);
    }
  }
}
