import { type CallError, gatewayError } from '../../base/errors.ts';
import type { JsonNode } from '../../base/json/node.ts';
import { within } from '../../base/waiting.ts';
import { checkClientEvent, eventIdOf, type Fields, parseClientEvent } from '../../dialects/realtime/client-events.ts';
import { writeServerEvent } from '../../dialects/realtime/server-events.ts';
import { secondsOf } from '../../dialects/realtime/settings.ts';
import { asCallError } from '../../pipeline/refusals.ts';
import type { Checked } from './calls.ts';
import { errorFrame } from './error-frame.ts';
import type { SessionParts } from './parts.ts';
import { Responses } from './responses.ts';
import { Transcripts } from './transcripts.ts';
import { Turns } from './turns.ts';
import { Updates } from './updates.ts';
import { type Listener, ofType, type Received } from './vendor-socket.ts';

/** Once the caller has gone, the vendor gets this long to report what it has used. */
const LAST_REPORTS_WAIT_MS = 5_000;

/** After any of these, no later event could do better. */
const FINAL_CODES = new Set(['invalid_api_key', 'tenant_suspended', 'budget_exceeded', 'exceeds_limit']);

/** One open session. It takes one step at a time, for the caller or in the vendor's place, and reads the vendor meanwhile. */
export class Session implements Listener {
  readonly #parts: SessionParts;
  readonly #responses: Responses;
  readonly #transcripts: Transcripts;
  readonly #updates: Updates;
  readonly #turns: Turns;
  #steps: Promise<void> = Promise.resolve();
  #state: 'open' | 'finishing' | 'ended' = 'open';
  #closed: Promise<void> | undefined;

  constructor(given: Omit<SessionParts, 'end'>) {
    const parts = { ...given, end: (error: CallError) => this.#end(error) };
    this.#parts = parts;
    this.#responses = new Responses(parts);
    this.#transcripts = new Transcripts(parts);
    this.#updates = new Updates(parts, this.#transcripts);
    this.#turns = new Turns(parts, this.#responses, () => void this.#unasked(() => this.#turns.respond()));
  }

  /** Throws `CallError` for a frame that is not a JSON object. */
  async receive(frame: Buffer): Promise<void> {
    const event = parseClientEvent(frame);
    await this.#step(() => this.#take(event), eventIdOf(event));
  }

  onEvent({ event, frame }: Received): void {
    const { outbox, errors, audio } = this.#parts;
    const type = event.get('type').string();
    switch (type) {
      case 'session.created':
        return void this.#updates.created(event);
      case 'session.updated':
        return void this.#updates.updated(event);
      case 'response.done':
        return void this.#turns.responseEnded(this.#responses.done(event));
      case 'error':
        return void outbox.push(errorFrame(errors.errorIn(event), eventIdOf(event.get('error'))));
      case 'conversation.item.input_audio_transcription.failed':
        this.#transcripts.ended(event, errors.scrub(event) ?? 'provider_stream_failed');
        return void outbox.push(writeServerEvent(event));
      // These are the limits of the operator's account, which all tenants share.
      case 'rate_limits.updated':
        return;
      case 'conversation.item.input_audio_transcription.completed':
        this.#transcripts.ended(event);
        break;
      case 'conversation.item.input_audio_transcription.delta':
        this.#transcripts.sawWords(event);
        break;
      case 'response.created':
        this.#responses.created(event);
        break;
      case 'input_audio_buffer.speech_started':
        audio.speechStarted(event);
        this.#turns.speechStarted();
        break;
      case 'input_audio_buffer.speech_stopped':
        audio.speechStopped(event);
        break;
      case 'input_audio_buffer.committed':
        this.#committed(event);
        break;
      case 'input_audio_buffer.cleared':
        this.#transcripts.dropTurn();
        audio.cleared();
        break;
      default:
        this.#responses.saw(type, event);
    }
    outbox.push(writeServerEvent(event, frame));
  }

  onLoss(error: CallError): void {
    this.#responses.lose();
    this.#transcripts.lose();
    this.#end(error);
  }

  /** Starts no more responses, and resolves when the caller has been sent the end of those that are running. */
  async finish(): Promise<void> {
    if (this.#state === 'open') this.#state = 'finishing';
    await this.#steps;
    await this.#responses.finished();
    await this.#parts.outbox.sent;
  }

  /** The caller has gone. Resolves when everything has been settled. */
  close(): Promise<void> {
    this.#state = 'ended';
    this.#closed ??= this.#settleAll();
    return this.#closed;
  }

  async #settleAll(): Promise<void> {
    const settled = (): Promise<unknown> => Promise.all([this.#responses.finished(), this.#transcripts.close()]);
    this.#responses.cancelAll();
    await this.#steps;
    await within(this.#stopVendor().then(settled), LAST_REPORTS_WAIT_MS);
    this.#parts.vendor.close();
    await settled();
  }

  /** Once the vendor has answered the clearing, it has said all that it made of the last sound. */
  async #stopVendor(): Promise<void> {
    const { vendor, audio } = this.#parts;
    this.#responses.cancelAll();
    if (!this.#transcripts.isOn || audio.uncommittedSeconds === 0) return;
    await vendor.ask({ type: 'input_audio_buffer.clear' }, ofType('input_audio_buffer.cleared'));
  }

  #end(error: CallError): void {
    if (this.#state === 'ended') return;
    this.#state = 'ended';
    const { outbox, socket } = this.#parts;
    // A response that is running has its money already, so a limit lets it finish.
    const finished = error.details.limit === undefined ? Promise.resolve() : this.#responses.finished();
    void finished.then(() => outbox.sent).then(() => socket.end(error));
  }

  #step(work: () => Promise<void>, eventId?: string): Promise<void> {
    this.#steps = this.#steps.then(async () => {
      try {
        if (this.#state !== 'ended' && (await this.#updates.keepQuiet())) await work();
      } catch (thrown) {
        await this.#refuse(this.#errorOf(thrown), eventId);
      }
    });
    return this.#steps;
  }

  #unasked(work: () => Promise<void>): Promise<void> {
    return this.#step(async () => (this.#state === 'open' ? work() : undefined));
  }

  #errorOf(thrown: unknown): CallError {
    return asCallError(thrown, this.#parts.services.logger, this.#parts.opening.labels.requestId);
  }

  /** It waits for the error to be sent, so a caller that reads nothing cannot pile errors up. */
  async #refuse(error: CallError, eventId: string | undefined): Promise<void> {
    if (FINAL_CODES.has(error.code)) this.#end(error);
    if (this.#state === 'ended') return;
    this.#parts.outbox.push(errorFrame(error, eventId));
    await this.#parts.outbox.sent;
  }

  async #take(event: JsonNode): Promise<void> {
    const { vendor, errors, audio } = this.#parts;
    const fields = event.value as Fields;
    switch (checkClientEvent(event)) {
      case 'input_audio_buffer.append':
        return this.#append(event);
      case 'input_audio_buffer.commit':
        return errors.throwUnlessAnswered(await vendor.ask(fields, (answer) => audio.isAskedCommit(answer)));
      case 'input_audio_buffer.clear':
        return errors.throwUnlessAnswered(await vendor.ask(fields, ofType('input_audio_buffer.cleared')));
      case 'session.update':
        return this.#check(fields, (checked) => this.#updates.update(checked));
      case 'conversation.item.create':
        return this.#check(fields, (checked) => this.#addItem(checked));
      case 'response.create':
        if (this.#state === 'open') return this.#responses.start(fields);
        throw gatewayError('overloaded', 'This session is about to be closed. Open a new one.');
      default:
        return vendor.forward(fields);
    }
  }

  async #check(fields: Fields, serve: (checked: Checked) => Promise<void>): Promise<void> {
    await this.#parts.calls.check(await this.#parts.socket.caller(), fields, serve);
  }

  async #addItem({ event }: Checked): Promise<void> {
    const { conversation, settings, vendor, audio } = this.#parts;
    const item = event.get('item');
    const bytesPerSecond = settings.bytesPerSecond('input');
    const parts = this.#transcripts.isOn ? item.get('content').asArray() : [];
    const sounds = parts.flatMap((part) => part.get('audio').asString() ?? []);
    for (const sound of sounds) audio.itemSeconds += Math.ceil(secondsOf(sound, bytesPerSecond));
    if (sounds.length > 0 && !(await this.#cover(0))) return;
    conversation.add(conversation.item(item, bytesPerSecond));
    await vendor.forward(event.value as Fields);
  }

  /** Sound that cannot be paid for ends the session, since dropping a part of it would garble the rest. */
  async #cover(moreSeconds: number): Promise<boolean> {
    await this.#transcripts.cover(moreSeconds).catch((thrown) => this.#end(this.#errorOf(thrown)));
    return this.#state !== 'ended';
  }

  async #append(event: JsonNode): Promise<void> {
    const { settings, audio, vendor } = this.#parts;
    const seconds = secondsOf(event.get('audio').string(), settings.bytesPerSecond('input'));
    if (!(await this.#cover(seconds))) return;
    audio.sentMs += seconds * 1_000;
    await vendor.forward(event.value as Fields);
    if (this.#state === 'open') await this.#turns.promptIfIdle();
  }

  #committed(event: JsonNode): void {
    const { audio, conversation } = this.#parts;
    const commit = audio.committed(event);
    conversation.add(conversation.heard(commit.seconds));
    this.#transcripts.committed(commit);
    this.#turns.committed(commit);
  }
}
