import { type CallError, gatewayError } from '../../base/errors.ts';
import type { RawJson } from '../../base/json/write.ts';
import type { CreateFrame } from '../../dialects/responses/socket/client-frames.ts';
import type { Items } from '../../dialects/responses/socket/items.ts';
import { type Ending, FrameRelay } from '../../dialects/responses/socket/relay.ts';
import { errorFrame, withMember } from '../../dialects/responses/socket/server-frames.ts';
import type { Incoming, Services } from '../../pipeline/call.ts';
import { programOf } from '../../pipeline/callers/client.ts';
import { type Cancellation, CancelledError } from '../../pipeline/cancellation.ts';
import { type OutgoingBody, type OutgoingStream, outgoingError } from '../../pipeline/outgoing.ts';
import type { Pipeline } from '../../pipeline/pipeline.ts';
import { asCallError } from '../../pipeline/refusals.ts';
import type { CallerSocket, SocketCall } from '../socket-api.ts';
import { generate, OPERATION, warmUp } from './answer.ts';
import { type History, historyFor, requestBodyOf } from './history.ts';

const KEEPALIVE = '{"type":"keepalive"}';

export interface TurnParts {
  services: Services;
  pipeline: Pipeline;
  socket: CallerSocket;
  headers: Incoming['headers'];
  requestId: string;
  /** Sends a frame on the turn's stream. */
  send(frame: RawJson): Promise<void> | undefined;
}

export interface Success {
  ending: Ending;
  /** The conversation before the response's output. */
  history: History;
}

export interface Failure {
  frames: RawJson[];
  /** Absent if the response failed in its stream. */
  error?: CallError;
}

/** The last frames are left for the lane to send, once it is ready for what the caller sends next. */
type TurnResult = Success | Failure;

/** One `response.create`, from its request to its last event. */
export class Turn {
  readonly frame: CreateFrame;
  readonly relay: FrameRelay;
  readonly #parts: TurnParts;
  #call: SocketCall | undefined;
  #isInterrupted = false;

  constructor(parts: TurnParts, frame: CreateFrame) {
    this.#parts = parts;
    this.frame = frame;
    this.relay = new FrameRelay(frame.previousId);
  }

  /** Never rejects. */
  async run(earlier: History | undefined, steering: Items[]): Promise<TurnResult> {
    const { services, socket, requestId } = this.#parts;
    const keepalive = this.#keepAlive();
    let tenant: string | undefined;
    try {
      const caller = await socket.caller();
      tenant = caller.tenant;
      this.#call = socket.admit();
      return await this.#serve(caller, this.#call, historyFor(this.frame, earlier, steering));
    } catch (thrown) {
      const error = asCallError(thrown, services.logger, requestId);
      if (this.relay.responseId === undefined) services.events.emit('turnedAway', requestId, error, tenant);
      return this.#refusal(outgoingError(OPERATION.dialect, error), error);
    } finally {
      clearInterval(keepalive);
      this.#call?.release();
    }
  }

  /** Stops the provider, which is then paid as if the caller had left. */
  interrupt(): void {
    this.#isInterrupted = true;
    this.#call?.cancellation.cancel();
  }

  async #serve(caller: Incoming['caller'], { cancellation }: SocketCall, history: History): Promise<TurnResult> {
    const { services, pipeline, socket, headers, requestId } = this.#parts;
    if (cancellation.isCancelled) throw new CancelledError();
    const body = requestBodyOf(this.frame, history);
    const full = socket.grow(body.length);
    if (full !== undefined) throw full;
    const incoming: Incoming = { requestId, operation: OPERATION, caller, body, headers, cancellation };
    try {
      const { outgoing, error } = this.frame.isWarmUp ? warmUp(services, incoming) : await generate(pipeline, incoming);
      if ('body' in outgoing) return this.#refusal(outgoing, error);
      const ending = await this.#relay(outgoing, cancellation);
      return ending.hasFailed ? { frames: ending.frames } : { ending, history };
    } catch (thrown) {
      // A stream that is left unread is settled only when it is cancelled.
      cancellation.cancel();
      throw thrown;
    } finally {
      pipeline.release(incoming);
      socket.shrink(body.length);
    }
  }

  async #relay({ stream, headers }: OutgoingStream, cancellation: Cancellation): Promise<Ending> {
    let unsentHeaders: object | undefined = this.#withRequestId(headers);
    for await (const chunk of stream) {
      const frames = this.relay.push(chunk);
      if (frames[0] !== undefined) {
        frames[0] = withMember(frames[0], 'headers', unsentHeaders);
        unsentHeaders = undefined;
      }
      // The frames are numbered already, so none of the gateway's own may come between them.
      const sending = frames.flatMap((frame) => this.#parts.send(frame) ?? []);
      if (sending.length > 0) await Promise.all(sending);
    }
    const ending = this.relay.ending ?? (this.#isInterrupted ? this.relay.interrupt() : undefined);
    if (ending !== undefined) return ending;
    if (cancellation.isCancelled) throw new CancelledError();
    throw gatewayError('provider_stream_failed', 'The response ended without its last event.');
  }

  #refusal(outgoing: OutgoingBody, error: CallError | undefined): Failure {
    return { frames: [errorFrame({ ...outgoing, headers: this.#withRequestId(outgoing.headers) })], error };
  }

  #withRequestId(headers: object): object {
    return { ...headers, 'x-tollgate-request-id': this.#parts.requestId };
  }

  /** Codex gives up after a time without events, whatever pings it gets. Other clients may refuse this event. */
  #keepAlive(): NodeJS.Timeout | undefined {
    const { services, headers, send } = this.#parts;
    if (programOf(headers) !== 'codex') return undefined;
    return setInterval(() => void send(KEEPALIVE), services.current.config.heartbeat);
  }
}
