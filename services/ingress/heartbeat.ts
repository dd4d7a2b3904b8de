import type { ServerResponse } from 'node:http';
import { heartbeat } from '../../packages/dialects/heartbeat.ts';
import type { CallerRequest } from '../../packages/dialects/wire.ts';
import type { StreamWatcher } from '../../packages/pipeline/call.ts';
import { programOf } from '../../packages/pipeline/callers/client.ts';
import type { PendingAttempt } from '../../packages/pipeline/outcome.ts';
import { earlyHeaders, type Outgoing } from '../../packages/pipeline/outgoing.ts';
import { writeStreamHead } from './head.ts';

/** What decides the form of a heartbeat, and when the first may come. */
type Listener = Pick<CallerRequest, 'dialect' | 'headers' | 'mayIgnoreStream'>;

/** How a stream begins if it is not one of events. Its dialect's heartbeat must be white space in it. */
export interface Framing {
  contentType: string;
  opening: string;
}

/**
 * Keeps a quiet stream from being cut by an idle timer. It writes straight to the response, so no stage, cache or
 * record ever sees a heartbeat, and the pipeline can still fail over after one.
 */
export class Heartbeat implements StreamWatcher {
  /** Set if the request asks for a stream of events. */
  request: CallerRequest | undefined;
  attempt: PendingAttempt | undefined;
  readonly #response: ServerResponse;
  readonly #requestId: string;
  readonly #silenceMs: number;
  readonly #framing: Framing | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(response: ServerResponse, requestId: string, silenceMs: number, framing?: Framing) {
    this.#response = response;
    this.#requestId = requestId;
    this.#silenceMs = silenceMs;
    this.#framing = framing;
  }

  expect(request: CallerRequest): void {
    if (request.rawStream) return;
    this.request = request;
    this.start(request);
  }

  start(listener: Listener): void {
    this.#timer = setInterval(() => this.#beat(listener), this.#silenceMs);
  }

  /** Writes the head of the stream, and its opening if it has one. */
  begin(headers: Outgoing['headers'], contentType = this.#framing?.contentType): void {
    writeStreamHead(this.#response, this.#requestId, headers, contentType);
    if (this.#framing) this.#response.write(this.#framing.opening);
  }

  /** The caller has just been sent something. */
  postpone(): void {
    this.#timer?.refresh();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #beat({ dialect, headers, mayIgnoreStream }: Listener): void {
    const response = this.#response;
    // While the caller is behind, the last write may have ended inside an event.
    if (response.destroyed || response.writableEnded || response.writableNeedDrain) return;
    if (!response.headersSent && mayIgnoreStream) return;
    if (!response.headersSent) this.begin(earlyHeaders(this.attempt));
    response.write(heartbeat(dialect, programOf(headers) === 'codex'));
  }
}
