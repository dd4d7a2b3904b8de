import { newEventId } from '../../dialects/realtime/dialect.ts';
import type { Commit } from './input-audio.ts';
import type { SessionParts } from './parts.ts';
import type { RunningResponse } from './response.ts';
import type { Responses } from './responses.ts';

/** Starts the responses that the vendor would have started by itself: after a turn of speech, and after a silence. */
export class Turns {
  readonly #parts: SessionParts;
  readonly #responses: Responses;
  readonly #onDue: () => void;
  #isOwed = false;
  /** Where in the caller's sound the last response will have been played. Undefined while anyone speaks. */
  #idleFromMs: number | undefined;

  /** `onDue` must have `respond` called, between the caller's events. */
  constructor(parts: SessionParts, responses: Responses, onDue: () => void) {
    this.#parts = parts;
    this.#responses = responses;
    this.#onDue = onDue;
  }

  speechStarted(): void {
    this.#idleFromMs = undefined;
    // The vendor would cancel the response now.
    if (this.#parts.settings.interrupts) this.#isOwed = false;
  }

  committed({ isDetected }: Commit): void {
    const { selfStart, interrupts } = this.#parts.settings;
    // The vendor starts none beside a response that the speech has not interrupted.
    if (!isDetected || !selfStart.createsResponse || (this.#responses.inBand && !interrupts)) return;
    this.#isOwed = true;
    this.#onDue();
  }

  responseEnded(response: RunningResponse): void {
    const { audio } = this.#parts;
    if (!response.plan.isInBand) return;
    this.#idleFromMs = audio.isSpeaking ? undefined : audio.sentMs + response.unplayedMs;
    if (this.#isOwed) this.#onDue();
  }

  /** Starts the response that a turn is owed, unless an interrupted one has yet to end. Throws `CallError`. */
  async respond(): Promise<void> {
    const { audio, settings } = this.#parts;
    if (!this.#isOwed || this.#responses.inBand) return;
    this.#isOwed = false;
    await this.#responses.start({ type: 'response.create' });
    // Speech that began while the money was being held came too early for the vendor to interrupt anything.
    const started = this.#responses.inBand;
    if (started && settings.interrupts && (audio.isSpeaking || this.#isOwed)) this.#responses.cancel(started);
  }

  /** Silence is measured in the caller's sound, so a caller that sends none is never prompted. Throws `CallError`. */
  async promptIfIdle(): Promise<void> {
    const { audio, settings, vendor, outbox } = this.#parts;
    const fromMs = this.#idleFromMs;
    const { idleTimeoutMs = Infinity } = settings.selfStart;
    if (fromMs === undefined || audio.sentMs < fromMs + idleTimeoutMs) return;
    if (this.#responses.inBand || !audio.canCommit) return;
    this.#idleFromMs = undefined;
    const span = { audio_start_ms: Math.round(fromMs), audio_end_ms: Math.round(audio.sentMs) };
    const { answer } = await vendor.ask({ type: 'input_audio_buffer.commit' }, (event) => {
      if (!audio.isAskedCommit(event)) return false;
      const ids = { event_id: newEventId(), item_id: event.get('item_id').value };
      outbox.push(JSON.stringify({ type: 'input_audio_buffer.timeout_triggered', ...ids, ...span }));
      return true;
    });
    if (answer === undefined) return;
    this.#isOwed = true;
    await this.respond();
  }
}
