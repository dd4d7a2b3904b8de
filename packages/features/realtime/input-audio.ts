import type { JsonNode } from '../../base/json/node.ts';

/** OpenAI refuses to commit less. */
const MIN_COMMIT_MS = 100;

/** A stretch of the caller's sound that has become an item. */
export interface Commit {
  itemId: string;
  seconds: number;
  /** Turn detection made it, and not an event of the caller's or the gateway's. */
  isDetected: boolean;
}

interface Speech {
  itemId: unknown;
  startMs: number;
  endMs?: number;
}

/** Follows the vendor's buffer of the caller's sound. Times count from the first sound of the session. */
export class InputAudio {
  /** How much has been sent to the vendor. */
  sentMs = 0;
  /** The sound that has come in items, and so past the buffer. */
  itemSeconds = 0;
  #startMs = 0;
  #speech: Speech | undefined;

  /** What the vendor may yet commit, by itself or when it is told to. */
  get uncommittedSeconds(): number {
    return Math.max(this.sentMs - this.#startMs, 0) / 1_000;
  }

  /** The uncommitted sound, without the silence before its speech. */
  get turnSeconds(): number {
    return Math.max(this.sentMs - (this.#speech?.startMs ?? this.#startMs), 0) / 1_000;
  }

  get canCommit(): boolean {
    return this.sentMs - this.#startMs >= MIN_COMMIT_MS;
  }

  get isSpeaking(): boolean {
    return this.#speech !== undefined && this.#speech.endMs === undefined;
  }

  speechStarted(event: JsonNode): void {
    const startMs = event.get('audio_start_ms').asNumber() ?? this.#startMs;
    this.#speech = { itemId: event.get('item_id').value, startMs };
  }

  speechStopped(event: JsonNode): void {
    const endMs = event.get('audio_end_ms').asNumber() ?? this.sentMs;
    this.#speech = { itemId: event.get('item_id').value, startMs: this.#speech?.startMs ?? this.#startMs, endMs };
  }

  /** Whether the event answers an `input_audio_buffer.commit`. */
  isAskedCommit(event: JsonNode): boolean {
    return event.get('type').value === 'input_audio_buffer.committed' && !this.#isDetected(event);
  }

  /** No sound is sent while a commit is unanswered, so one that was not detected ends where the sound does. */
  committed(event: JsonNode): Commit {
    const isDetected = this.#isDetected(event);
    const { startMs = this.#startMs, endMs = this.sentMs } = (isDetected && this.#speech) || {};
    // The vendor's own count stands, if it has heard more than the gateway took the bytes for.
    this.sentMs = Math.max(this.sentMs, endMs);
    this.#startMs = endMs;
    this.#speech = undefined;
    const itemId = event.get('item_id').asString() ?? '';
    return { itemId, seconds: Math.max(endMs - startMs, 0) / 1_000, isDetected };
  }

  cleared(): void {
    this.#startMs = this.sentMs;
    this.#speech = undefined;
  }

  #isDetected(committed: JsonNode): boolean {
    return this.#speech?.endMs !== undefined && this.#speech.itemId === committed.get('item_id').value;
  }
}
