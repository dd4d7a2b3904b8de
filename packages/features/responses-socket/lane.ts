import type { CallError } from '../../base/errors.ts';
import { type RawJson, writeJson } from '../../base/json/write.ts';
import type { CreateFrame, SteerFrame } from '../../dialects/responses/socket/client-frames.ts';
import { itemsOf } from '../../dialects/responses/socket/items.ts';
import {
  interruptAccepted,
  type SteerErrorCode,
  type SteerLabel,
  steerAccepted,
  steerFailed,
  steerPending,
  withMember,
} from '../../dialects/responses/socket/server-frames.ts';
import type { CallerSocket } from '../socket-api.ts';
import type { History } from './history.ts';
import { Steering } from './steering.ts';
import { type Failure, type Success, Turn, type TurnParts } from './turn.ts';

/** The last response of a lane that did not fail. */
interface Latest {
  id: string;
  /** Undefined if there was no room for it, or if only its provider has the conversation. */
  history: History | undefined;
  free: (() => void) | undefined;
  requiredInput: object[];
}

export interface LaneParts extends Omit<TurnParts, 'requestId' | 'send'> {
  nextRequestId(): string;
  /** Gives the way to free the room, or undefined if the history does not fit. */
  makeRoom(history: History): (() => void) | undefined;
}

/** What is left to do after a turn. */
export interface Sequel {
  /** The request that carries the waiting steering to the model, unless the caller has sent one itself. */
  successor?: CreateFrame;
  error?: CallError;
}

const NO_ITEMS = itemsOf([], 'utf8');

/** The responses of one `stream_id`, which run one at a time. */
export class Lane {
  readonly #parts: LaneParts;
  readonly #socket: CallerSocket;
  readonly #streamId: string | undefined;
  readonly #steering: Steering;
  #turn: Turn | undefined;
  #latest: Latest | undefined;
  #nextNumber = 0;

  constructor(parts: LaneParts, streamId: string | undefined) {
    this.#parts = parts;
    this.#socket = parts.socket;
    this.#streamId = streamId;
    this.#steering = new Steering(parts.socket);
  }

  isRunning(responseId: string): boolean {
    return this.#turn?.relay.responseId === responseId;
  }

  knows(responseId: string): boolean {
    return this.isRunning(responseId) || this.#latest?.id === responseId;
  }

  historyOf(responseId: string): History | undefined {
    return this.#latest?.id === responseId ? this.#latest.history : undefined;
  }

  /** Never rejects. `earlier` is the history of the response that the frame continues, in whichever lane. */
  async run(frame: CreateFrame, earlier: History | undefined): Promise<Sequel> {
    const isContinuing = frame.previousId !== undefined && frame.previousId === this.#latest?.id;
    if (!isContinuing) this.#failSteering('response_not_active', 'The stream went on to another conversation.');
    const steers = this.#steering.take();
    const requestId = this.#parts.nextRequestId();
    const turn = new Turn({ ...this.#parts, requestId, send: (each) => this.#send(each) }, frame);
    this.#turn = turn;
    const steering = steers.map(({ input }) => input);
    const result = await turn.run(earlier, steering);
    let successor: CreateFrame | undefined;
    if ('history' in result) successor = this.#succeed(turn, result);
    else {
      if (isContinuing) this.forget();
      this.#fail(result, turn.relay.responseId === undefined ? steers : []);
    }
    this.#turn = undefined;
    return { successor, error: 'history' in result ? undefined : result.error };
  }

  steer(frame: SteerFrame): void {
    const running = this.isRunning(frame.responseId) ? this.#turn : undefined;
    const requiredInput = this.#turn === undefined ? (this.#latest?.requiredInput ?? []) : [];
    if (frame.input === undefined) {
      this.#refuse(
        frame,
        'invalid_input',
        "A steer takes only `previous_response_id`, and a user's messages as `input`.",
      );
    } else if (running === undefined && requiredInput.length === 0) {
      this.#refuse(frame, 'response_already_completed', 'The response has ended. Continue it with `response.create`.');
    } else if (running?.frame.isInConversation || running?.frame.isWarmUp) {
      this.#refuse(frame, 'steering_not_supported', 'A warm-up, or a response in a `conversation`, cannot be steered.');
    } else {
      const steer = this.#steering.add(frame, frame.input);
      if (steer === undefined) this.#refuse(frame, 'too_many_pending_steers', 'Too much steering is waiting already.');
      else this.#announce(steerAccepted(steer));
      if (steer !== undefined && running === undefined) this.#announce(steerPending(steer, requiredInput));
    }
  }

  interrupt(responseId: string): void {
    this.#announce(interruptAccepted(responseId));
    this.#turn?.interrupt();
  }

  forget(): void {
    this.#latest?.free?.();
    this.#latest = undefined;
  }

  #succeed({ frame, relay }: Turn, { ending, history }: Success): CreateFrame | undefined {
    const { requiredInput } = ending;
    const id = relay.responseId ?? '';
    this.forget();
    const whole = { storedId: history.storedId, runs: [...history.runs, ending.output] };
    const free = frame.isInConversation ? undefined : this.#parts.makeRoom(whole);
    this.#latest = { id, history: free && whole, free, requiredInput };
    for (const last of ending.frames) void this.#send(last);
    const { waiting } = this.#steering;
    if (requiredInput.length === 0)
      return waiting.length > 0 ? { ...frame, previousId: id, input: NO_ITEMS } : undefined;
    for (const steer of waiting) this.#announce(steerPending(steer, requiredInput));
    return undefined;
  }

  /** `unapplied` were to reach the model with a response that never began. */
  #fail({ frames, error }: Failure, unapplied: SteerLabel[]): void {
    for (const steer of unapplied) this.#refuse(steer, 'successor_creation_failed', error?.message ?? 'It failed.');
    this.#failSteering('response_not_active', 'The response failed.');
    for (const last of frames) void this.#send(last);
  }

  #failSteering(code: SteerErrorCode, message: string): void {
    for (const steer of this.#steering.take()) this.#refuse(steer, code, message);
  }

  #refuse(steer: SteerLabel, code: SteerErrorCode, message: string): void {
    this.#announce(steerFailed(steer, code, message));
  }

  /** Sends an event that the stream itself does not have. */
  #announce(event: object): void {
    const relay = this.#turn?.relay;
    void this.#send(relay?.add(event) ?? writeJson({ ...event, sequence_number: this.#nextNumber++ }));
  }

  #send(frame: RawJson): Promise<void> | undefined {
    return this.#socket.send(withMember(frame, 'stream_id', this.#streamId));
  }
}
