import { type CallError, gatewayError } from '../../base/errors.ts';
import { writeJson } from '../../base/json/write.ts';
import type { Turns } from '../../base/turns.ts';
import { TOKEN_PROOF } from '../../contracts/commands.ts';
import { type ClientFrame, type CreateFrame, openFrame } from '../../dialects/responses/socket/client-frames.ts';
import { errorFrame, interruptFailed, steerFailed, withMember } from '../../dialects/responses/socket/server-frames.ts';
import type { Services } from '../../pipeline/call.ts';
import { programOf } from '../../pipeline/callers/client.ts';
import { outgoingError } from '../../pipeline/outgoing.ts';
import type { Pipeline } from '../../pipeline/pipeline.ts';
import { asCallError } from '../../pipeline/refusals.ts';
import type { CallerSocket, SocketRequest, SocketSession } from '../socket-api.ts';
import { OPERATION } from './answer.ts';
import { Lane } from './lane.ts';
import type { HistoryRoom } from './memory.ts';

/* The first two are OpenAI's bounds for one socket. */
const MAX_NAMED_STREAMS = 32;
const MAX_RUNNING = 16;
const MAX_WAITING = 256;

/** Reading a larger frame keeps the event loop long enough that tenants must take turns at it. */
const LARGE_FRAME_BYTES = 128 * 1024;

/** What the sessions of a process share. */
export interface Shared {
  services: Services;
  pipeline(): Pipeline;
  room: HistoryRoom;
  largeFrames: Turns;
}

interface Waiting {
  lane: Lane;
  frame: CreateFrame;
  /** What it counts for in its tenant's share of memory, until it has run. */
  bytes: number;
}

function isShutOut({ code }: CallError): boolean {
  return code === 'invalid_api_key' || code === 'tenant_suspended';
}

/** A cell may shut a caller out before this process's directory has heard of it. */
function endsSession(error: CallError): boolean {
  return isShutOut(error) || (error.code === 'budget_exceeded' && error.details.limit !== undefined);
}

/** One caller's Responses WebSocket. It hands each frame to its lane, and says which lanes may run. */
export class ResponsesSession implements SocketSession {
  readonly #shared: Shared;
  readonly #request: SocketRequest;
  readonly #lanes = new Map<string | undefined, Lane>();
  readonly #running = new Map<Lane, Promise<void>>();
  readonly #waiting: Waiting[] = [];
  #socket!: CallerSocket;
  #requestCount = 0;
  #isFinishing = false;

  constructor(shared: Shared, request: SocketRequest) {
    this.#shared = shared;
    this.#request = request;
  }

  start(socket: CallerSocket): void {
    this.#socket = socket;
  }

  async receive(bytes: Buffer): Promise<void> {
    const take = (): void => this.#take(bytes);
    if (bytes.length < LARGE_FRAME_BYTES) take();
    else await this.#shared.largeFrames.run(this.#request.caller.tenant, take);
  }

  errorFrame(error: CallError): string {
    const outgoing = outgoingError(OPERATION.dialect, error);
    const { headers, caller } = this.#request;
    // Codex tries ten more times after any status but 400, which helps only a caller that can get a new token.
    const isFinal = isShutOut(error) && programOf(headers) === 'codex' && caller.proof !== TOKEN_PROOF;
    return errorFrame(isFinal ? { ...outgoing, status: 400 } : outgoing);
  }

  async finish(): Promise<void> {
    this.#isFinishing = true;
    await Promise.all(this.#running.values());
  }

  async close(): Promise<void> {
    await this.finish();
    for (const lane of this.#lanes.values()) lane.forget();
  }

  #take(bytes: Buffer): void {
    const { streamId, read } = openFrame(bytes);
    try {
      this.#handle(read(), streamId, bytes.length);
    } catch (thrown) {
      const error = asCallError(thrown, this.#shared.services.logger, this.#request.requestId);
      void this.#socket.send(withMember(this.errorFrame(error), 'stream_id', streamId));
    }
  }

  #handle(frame: ClientFrame, streamId: string | undefined, frameBytes: number): void {
    if (frame.type === 'response.create') {
      this.#enqueue({ lane: this.#laneOf(streamId), frame, bytes: frameBytes + frame.input.json.length });
      return;
    }
    const lane = [...this.#lanes.values()].find((each) => each.knows(frame.responseId));
    if (frame.type === 'response.interrupt') {
      if (lane?.isRunning(frame.responseId)) lane.interrupt(frame.responseId);
      else this.#announce(interruptFailed(frame.responseId));
    } else if (lane !== undefined) lane.steer(frame);
    else this.#announce(steerFailed(frame, 'response_not_found', 'This WebSocket has no response with this id.'));
  }

  #announce(event: object): void {
    void this.#socket.send(writeJson({ ...event, sequence_number: 0 }));
  }

  #laneOf(streamId: string | undefined): Lane {
    const known = this.#lanes.get(streamId);
    if (known !== undefined) return known;
    if (streamId !== undefined && this.#lanes.size - Number(this.#lanes.has(undefined)) >= MAX_NAMED_STREAMS) {
      const message = `This WebSocket has had ${MAX_NAMED_STREAMS} values of \`stream_id\`. Reuse one, or open another WebSocket.`;
      throw gatewayError('websocket_stream_limit_reached', message, { param: 'stream_id' });
    }
    const lane = this.#newLane(streamId);
    this.#lanes.set(streamId, lane);
    return lane;
  }

  #newLane(streamId: string | undefined): Lane {
    const { services, pipeline, room } = this.#shared;
    const { requestId, caller } = this.#request;
    // One key for every response would make different calls of a tool look like repeats.
    const { 'idempotency-key': _, ...headers } = this.#request.headers;
    const socket = this.#socket;
    return new Lane(
      {
        services,
        pipeline: pipeline(),
        socket,
        headers,
        nextRequestId: () => `${requestId}_${++this.#requestCount}`,
        makeRoom: (history) => room.take(caller.tenant, socket, history),
      },
      streamId,
    );
  }

  #enqueue(waiting: Waiting): void {
    if (this.#waiting.length >= MAX_WAITING) {
      const message = `${MAX_WAITING} responses are waiting on this WebSocket. Send more when some have ended.`;
      throw gatewayError('overloaded', message, { retryAfterSeconds: 1 });
    }
    const full = this.#socket.grow(waiting.bytes);
    if (full !== undefined) throw full;
    this.#waiting.push(waiting);
    this.#startWaiting();
  }

  #startWaiting(): void {
    while (this.#running.size < MAX_RUNNING && !this.#isFinishing) {
      const place = this.#waiting.findIndex(({ lane }) => !this.#running.has(lane));
      if (place === -1) return;
      const [next] = this.#waiting.splice(place, 1) as [Waiting];
      this.#running.set(next.lane, this.#run(next));
    }
  }

  async #run({ lane, frame: first, bytes }: Waiting): Promise<void> {
    for (let frame: CreateFrame | undefined = first; frame !== undefined; ) {
      const id: string = frame.previousId ?? '';
      const earlier = [...this.#lanes.values()].map((each) => each.historyOf(id)).find(Boolean);
      const { successor, error } = await lane.run(frame, earlier);
      if (error !== undefined && endsSession(error)) void this.finish().then(() => this.#socket.hangUp(error));
      const isAsked = this.#waiting.find((each) => each.lane === lane)?.frame.previousId === successor?.previousId;
      frame = isAsked ? undefined : successor;
    }
    this.#socket.shrink(bytes);
    this.#running.delete(lane);
    this.#startWaiting();
  }
}
