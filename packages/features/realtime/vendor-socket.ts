import type { WebSocket } from 'ws';
import { type CallError, gatewayError } from '../../base/errors.ts';
import { JsonNode } from '../../base/json/node.ts';
import type { Fields } from '../../dialects/realtime/client-events.ts';
import { newEventId } from '../../dialects/realtime/dialect.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';

/** A vendor answers an event within a round trip, so a longer silence means that the session is lost. */
const MAX_ANSWER_WAIT_MS = 15_000;
/** An error that names no event is taken as the answer, unless the true answer follows this soon. */
const UNNAMED_ERROR_WAIT_MS = 1_000;
const MAX_EARLY_EVENTS = 32;
/** With more than this unsent, the caller's next frame waits. */
const MAX_UNSENT_BYTES = 256 * 1024;
/** Starts the id of an event whose error is of no use to the caller. */
const UNHEEDED = 'unheeded_';
/** Starts the id that is lent to a caller's event which has none. */
const LENT = 'lent_';

export interface Received {
  event: JsonNode;
  frame: string;
}

export interface Listener {
  onEvent(received: Received): void;
  onLoss(error: CallError): void;
}

/** Exactly one of these is set. */
export interface Reply {
  answer?: JsonNode;
  /** An `error` event, which the listener does not get. */
  refusal?: JsonNode;
  loss?: CallError;
}

interface Question {
  eventId: string | undefined;
  isAnswer(event: JsonNode): boolean;
  resolve(reply: Reply): void;
  timer: NodeJS.Timeout;
  unnamedError?: Received;
}

export function answerWaitMs({ provider }: Target): number {
  return Math.min(provider.timeouts.firstToken, MAX_ANSWER_WAIT_MS);
}

export function ofType(type: string): (event: JsonNode) => boolean {
  return (event) => event.get('type').value === type;
}

/** A session's connection to its vendor. It takes one question at a time, so an answer needs no id. */
export class VendorSocket {
  readonly target: Target;
  /** Resolves with the first `session.created`. */
  readonly greeting: Promise<Reply>;
  readonly #socket: WebSocket;
  readonly #early: Received[] = [];
  #listener: Listener | undefined;
  #question: Question | undefined;
  #loss: CallError | undefined;

  constructor(socket: WebSocket, target: Target) {
    this.#socket = socket;
    this.target = target;
    this.greeting = this.#await(undefined, ofType('session.created'));
    socket.on('message', (data) => this.#receive(data.toString()));
    socket.on('error', () => this.drop('broke the rules of the protocol'));
    socket.on('close', () => this.drop('closed the connection'));
  }

  get isLost(): boolean {
    return this.#loss !== undefined;
  }

  /** The listener first gets all that has happened so far. */
  listen(listener: Listener): void {
    this.#listener = listener;
    for (const received of this.#early.splice(0)) listener.onEvent(received);
    if (this.#loss !== undefined) listener.onLoss(this.#loss);
  }

  /** Sends a caller's event, with an id so that its error is not taken for the answer to a later question. */
  forward(event: Fields): Promise<void> {
    return this.#send({ ...event, event_id: event.event_id || LENT + newEventId() });
  }

  /** Sends an event of the gateway's own, whose failure would change nothing. */
  tell(event: Fields): void {
    void this.#send({ ...event, event_id: UNHEEDED + newEventId() });
  }

  /** The listener gets the answer too, before this resolves. */
  ask(event: Fields, isAnswer: Question['isAnswer']): Promise<Reply> {
    if (this.#loss !== undefined) return Promise.resolve({ loss: this.#loss });
    const eventId = newEventId();
    const reply = this.#await(eventId, isAnswer);
    void this.#send({ ...event, event_id: eventId });
    return reply;
  }

  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    this.#socket.resume();
  }

  close(): void {
    this.#socket.close();
    this.#lose('was hung up on');
  }

  /** `why` follows the provider's name in a sentence. */
  drop(why: string): void {
    this.#socket.terminate();
    this.#lose(why);
  }

  dropAfter(ms: number, why: string): NodeJS.Timeout {
    return this.#after(ms, () => this.drop(why));
  }

  /** It waits longer while the caller is behind, since what is awaited may have come and not been read. */
  #after(ms: number, giveUp: () => void): NodeJS.Timeout {
    const timer: NodeJS.Timeout = setTimeout(
      () => (this.#socket.isPaused && !this.isLost ? timer.refresh() : giveUp()),
      ms,
    );
    return timer;
  }

  /** Waits while the vendor is behind with its reading. */
  async #send(event: Fields): Promise<void> {
    if (this.isLost) return;
    const frame = JSON.stringify(event);
    if (this.#socket.bufferedAmount + frame.length <= MAX_UNSENT_BYTES) return this.#socket.send(frame);
    const timer = this.dropAfter(this.target.provider.timeouts.betweenTokens, 'stopped reading');
    await new Promise((sent) => this.#socket.send(frame, sent));
    clearTimeout(timer);
  }

  #lose(why: string): void {
    if (this.isLost) return;
    const loss = gatewayError('provider_stream_failed', `The provider "${this.target.providerName}" ${why}.`);
    const unnamedError = this.#question?.unnamedError;
    this.#loss = loss;
    // A vendor that ends a session says why in an error first.
    this.#reply(unnamedError && this.#listener === undefined ? { refusal: unnamedError.event } : { loss });
    this.#listener?.onLoss(loss);
  }

  #await(eventId: string | undefined, isAnswer: Question['isAnswer']): Promise<Reply> {
    return new Promise((resolve) => {
      const timer = this.dropAfter(answerWaitMs(this.target), 'did not answer in time');
      this.#question = { eventId, isAnswer, resolve, timer };
    });
  }

  #reply(reply: Reply): void {
    const question = this.#question;
    if (question === undefined) return;
    this.#question = undefined;
    clearTimeout(question.timer);
    const { unnamedError } = question;
    if (unnamedError !== undefined && unnamedError.event !== reply.refusal) this.#pass(unnamedError);
    question.resolve(reply);
  }

  #receive(frame: string): void {
    if (this.isLost) return;
    const event = JsonNode.tryParse(frame);
    const type = event?.get('type').asString();
    if (event === undefined || type === undefined) this.drop('sent a frame that is not an event');
    else if (type === 'error') this.#receiveError({ event, frame });
    else {
      if (this.#question?.isAnswer(event)) this.#reply({ answer: event });
      this.#pass({ event, frame });
    }
  }

  #receiveError(received: Received): void {
    const { event } = received;
    const named = event.get('error').get('event_id').asString();
    const question = this.#question;
    if (named?.startsWith(UNHEEDED)) return;
    if (named?.startsWith(LENT)) (event.get('error').value as Fields).event_id = null;
    if (question !== undefined && named === question.eventId) this.#reply({ refusal: event });
    else if (question === undefined || named !== undefined || question.unnamedError) this.#pass(received);
    else {
      question.unnamedError = received;
      clearTimeout(question.timer);
      question.timer = this.#after(UNNAMED_ERROR_WAIT_MS, () => this.#reply({ refusal: event }));
    }
  }

  #pass(received: Received): void {
    if (this.#listener !== undefined) this.#listener.onEvent(received);
    else if (this.#early.push(received) > MAX_EARLY_EVENTS) this.drop('sent too much before the session began');
  }
}
