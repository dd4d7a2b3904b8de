/** Above what the large hosted models reach, so that an estimate errs on the high side. */
const DEFAULT_TOKENS_PER_SECOND = 250;

/** A shorter call's time is mostly the wait for its first token, or a burst from a buffer. */
const MIN_SAMPLE_MS = 5_000;
const MIN_SAMPLES = 3;
const KEPT_SAMPLES = 50;
const PERCENTILE = 0.9;
const MAX_RAISE = 10;

/** The fastest that a target produces output, for each choice: its setting, or more if its recent calls show that. */
export class Pace {
  tokensPerSecond: number;
  readonly #setting: number;
  readonly #samples: number[] = [];

  constructor(setting = DEFAULT_TOKENS_PER_SECOND) {
    this.#setting = Math.ceil(setting);
    this.tokensPerSecond = this.#setting;
  }

  /** Takes a call whose usage the provider reported. */
  learn(tokensPerChoice: number, durationMs: number): void {
    if (durationMs <= MIN_SAMPLE_MS) return;
    if (this.#samples.push((tokensPerChoice * 1_000) / durationMs) > KEPT_SAMPLES) this.#samples.shift();
    if (this.#samples.length < MIN_SAMPLES) return;
    const sorted = this.#samples.toSorted((one, other) => one - other);
    // The fastest sample never counts, so that one odd answer cannot raise everybody's charges.
    const shown = sorted[Math.min(sorted.length - 2, Math.floor(sorted.length * PERCENTILE))] ?? 0;
    this.tokensPerSecond = Math.min(Math.max(this.#setting, Math.ceil(shown)), this.#setting * MAX_RAISE);
  }
}
