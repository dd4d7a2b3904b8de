import type { CallError } from '../../base/errors.ts';
import type { CallLabels } from '../../contracts/calls.ts';
import type { ModelCall, Services } from '../../pipeline/call.ts';
import type { Caller } from '../../pipeline/callers/caller.ts';
import { Meter } from '../../pipeline/meter/meter.ts';
import { newRequestId } from '../../pipeline/request-id.ts';
import type { CallerSocket } from '../socket-api.ts';
import type { SessionCalls } from './calls.ts';
import type { Conversation } from './conversation.ts';
import type { InputAudio } from './input-audio.ts';
import type { Outbox } from './outbox.ts';
import type { Settings } from './settings.ts';
import type { VendorErrors } from './vendor-errors.ts';
import type { VendorSocket } from './vendor-socket.ts';

/** What the parts of one session share. */
export interface SessionParts {
  services: Services;
  /** The call that opened the session. */
  opening: ModelCall;
  socket: CallerSocket;
  vendor: VendorSocket;
  outbox: Outbox;
  errors: VendorErrors;
  calls: SessionCalls;
  settings: Settings;
  conversation: Conversation;
  audio: InputAudio;
  /** Ends the session, after the events that are already on their way to the caller. */
  end(error: CallError): void;
}

/** A call that has no event of its own to take through the pipeline, such as a transcript. */
export function sideCall({ services, opening }: SessionParts, caller: Caller, labels: Partial<CallLabels>): ModelCall {
  const requestId = newRequestId();
  return {
    ...opening,
    incoming: { ...opening.incoming, requestId, caller },
    meter: new Meter(services, caller),
    labels: { ...opening.labels, ...labels, requestId },
  };
}

/** Work that must have ended before its session has. */
export class Unfinished {
  readonly #work = new Set<Promise<unknown>>();

  get size(): number {
    return this.#work.size;
  }

  /** The work must not reject. */
  add(work: Promise<unknown>): void {
    this.#work.add(work);
    void work.then(() => this.#work.delete(work));
  }

  async finished(): Promise<void> {
    while (this.#work.size > 0) await Promise.all(this.#work);
  }
}

export interface Deferred<Value> {
  promise: Promise<Value>;
  resolve(value: Value): void;
}

export function deferred<Value>(): Deferred<Value> {
  let resolve: Deferred<Value>['resolve'] = () => {};
  const promise = new Promise<Value>((given) => {
    resolve = given;
  });
  return { promise, resolve };
}
