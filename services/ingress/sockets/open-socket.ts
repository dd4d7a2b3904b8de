import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import { describeDuration } from '../../../packages/base/clock.ts';
import { CallError, gatewayError } from '../../../packages/base/errors.ts';
import { succeedsWithin } from '../../../packages/base/waiting.ts';
import { selectSettingsVersion } from '../../../packages/cell-client/directory-store.ts';
import type { Bytes } from '../../../packages/dialects/wire.ts';
import type { CallerSocket, SocketCall, SocketRequest, SocketSession } from '../../../packages/features/socket-api.ts';
import type { Caller } from '../../../packages/pipeline/callers/caller.ts';
import { Cancellation } from '../../../packages/pipeline/cancellation.ts';
import { asCallError } from '../../../packages/pipeline/refusals.ts';
import type { IngressContext } from '../context.ts';
import type { Load } from '../load.ts';
import { signInActiveCaller } from '../sign-in.ts';
import type { Slot } from '../slot.ts';
import { Inbox } from './inbox.ts';
import { answerPings, sendFrame } from './outbox.ts';

/** From RFC 6455 and IANA's registry. OpenAI's SDK can reconnect by itself after the last three. */
const CLOSE_CODES = { normal: 1000, policy: 1008, goingAway: 1001, restart: 1012, tryAgainLater: 1013 };

function closeCodeOf(error: CallError | undefined): number {
  if (error === undefined) return CLOSE_CODES.normal;
  if (error.code === 'websocket_connection_limit_reached') return CLOSE_CODES.goingAway;
  return error.status >= 500 ? CLOSE_CODES.tryAgainLater : CLOSE_CODES.policy;
}

export interface SocketParts {
  context: IngressContext;
  load: Load;
  slot: Slot;
  request: SocketRequest;
  session: SocketSession;
}

/** A caller's WebSocket, from the 101 until it closes. */
export class OpenSocket implements CallerSocket {
  readonly #socket: WebSocket;
  readonly #parts: SocketParts;
  readonly #inbox: Inbox;
  readonly #running = new Set<Cancellation>();
  #isOwnPlaceTaken = false;
  /** Frames leave in order, so all have left when the latest has. */
  #sending: Promise<void> | undefined;

  constructor(socket: WebSocket, connection: Duplex, parts: SocketParts) {
    this.#socket = socket;
    this.#parts = parts;
    this.#inbox = new Inbox(socket, connection, parts.slot, {
      receive: (frame) => this.#receive(frame),
      overflow: (error) => this.end(error),
    });
    answerPings(socket);
    // The library has already closed the socket, with a code that tells the caller what was wrong with its frame.
    socket.on('error', () => parts.slot.cancellation.cancel());
  }

  /** Resolves when the socket has closed. */
  async serve(): Promise<void> {
    const { slot, session } = this.#parts;
    const closed = new Promise((resolve) => this.#socket.once('close', resolve));
    slot.cancellation.onCancel(() => {
      for (const call of this.#running) call.cancel();
    });
    slot.cancellation.onCutOff(() => {
      for (const call of this.#running) call.cutOff();
      this.#closeForRestart();
      this.#socket.terminate();
    });
    session.start(this);
    const stopWatching = this.#watch();
    await closed;
    stopWatching();
    slot.cancellation.cancel();
    await this.#inbox.idle();
    await this.#sending;
  }

  send(frame: Bytes): Promise<void> | undefined {
    this.#sending = sendFrame(this.#socket, frame, this.#parts.slot);
    return this.#sending;
  }

  end(error?: CallError): void {
    if (error !== undefined) void this.send(this.#parts.session.errorFrame(error));
    this.hangUp(error);
  }

  hangUp(error?: CallError): void {
    this.#close(closeCodeOf(error), error?.code);
  }

  /** Closes as soon as no response is running. */
  async drain(): Promise<void> {
    await this.#parts.session.finish();
    this.#closeForRestart();
  }

  async caller(): Promise<Caller> {
    const { context, request } = this.#parts;
    try {
      const caller = await signInActiveCaller(context, request.headers);
      if (caller.tenant === request.caller.tenant) return caller;
      throw gatewayError('invalid_api_key', 'The API key now belongs to another tenant.');
    } catch (error) {
      // An issuer of tokens that is out of reach says nothing against the caller.
      if (error instanceof CallError && error.status < 500) this.end(error);
      throw error;
    }
  }

  admit(): SocketCall {
    const { context, load, request, slot } = this.#parts;
    const further = this.#isOwnPlaceTaken
      ? load.admit(request.caller.tenant, context.services.current.config)
      : undefined;
    this.#isOwnPlaceTaken = true;
    const cancellation = further?.cancellation ?? new Cancellation();
    if (slot.cancellation.isCancelled) cancellation.cancel();
    this.#running.add(cancellation);
    const release = (): void => {
      if (!this.#running.delete(cancellation)) return;
      if (further === undefined) this.#isOwnPlaceTaken = false;
      else further.release();
    };
    return { cancellation, release };
  }

  grow(bytes: number): CallError | undefined {
    return this.#parts.slot.grow(bytes);
  }

  shrink(bytes: number): void {
    this.#parts.slot.shrink(bytes);
  }

  #closeForRestart(): void {
    this.#close(CLOSE_CODES.restart, 'The gateway is stopping.');
  }

  /** The reason must fit in 123 bytes. */
  #close(code: number, reason = ''): void {
    this.#socket.close(code, reason.replace(/[^\x20-\x7e]/g, '').slice(0, 123));
    this.#parts.slot.cancellation.cancel();
  }

  async #receive(frame: Buffer): Promise<void> {
    const { context, request, session, slot } = this.#parts;
    if (slot.cancellation.isCancelled) return;
    try {
      await session.receive(frame);
    } catch (thrown) {
      void this.send(session.errorFrame(asCallError(thrown, context.services.logger, request.requestId)));
    }
    // A caller that sends and never reads must not pile up answers.
    await this.#sending;
  }

  /** A change to the key or the tenant is noticed as it arrives, and an expiry at the next ping. The result stops the watch. */
  #watch(): () => void {
    const { context, request } = this.#parts;
    const { directory, current } = context.services;
    const { heartbeat, downloadWait, socketLife } = current.config;
    const checkCaller = (): void => void this.caller().catch(() => undefined);
    const { tenant, key } = request.caller;
    const changes = directory.select((state) => selectSettingsVersion(state, tenant, key)).subscribe(checkCaller);
    const pings = setInterval(() => {
      if (this.#inbox.silenceMs > heartbeat + downloadWait) return this.#socket.terminate();
      this.#socket.ping();
      checkCaller();
    }, heartbeat);
    const life = setTimeout(() => void this.#retire(socketLife), socketLife);
    return () => {
      changes.unsubscribe();
      clearInterval(pings);
      clearTimeout(life);
    };
  }

  async #retire(lifeMs: number): Promise<void> {
    const { context, session } = this.#parts;
    await succeedsWithin(session.finish(), context.services.current.config.drainWait);
    const message = `This WebSocket has reached its limit of ${describeDuration(lifeMs)}. Open a new one to continue.`;
    this.end(gatewayError('websocket_connection_limit_reached', message));
  }
}
