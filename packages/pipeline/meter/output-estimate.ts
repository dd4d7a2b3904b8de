/** A pause that is longer than this may hide reasoning. */
const SILENCE_MS = 1_000;

/** The rate of shown output is taken over at least this long, since one burst says little. */
const MIN_RATE_MS = 1_000;

/**
 * The most that a stream has produced, if it keeps to its pace: what it has shown, and what it had time to produce
 * unseen. That is the time until its first output, each silence, each stretch of summarised reasoning, and the time since
 * its last output. Times are by `performance.now()`, and tokens are for all choices together.
 */
export class OutputEstimate {
  /** The fastest that the stream produces unseen, in tokens a millisecond. */
  readonly pace: number;
  /** One choice's output says nothing of what the others may be hiding meanwhile. */
  readonly #hasSeveralChoices: boolean;
  #shown = 0;
  #firstShownAt: number | undefined;
  /** What the earlier stretches may have hidden. */
  #unseen = 0;
  /** The present stretch began at the last shown output, or when the request was sent. */
  #stretchAt: number;
  #summary = 0;
  #summaryBeforeStretch = 0;
  #endedAt = Infinity;

  constructor(tokensPerSecond: number, choices: number, sentAt: number) {
    this.pace = (tokensPerSecond * choices) / 1_000;
    this.#hasSeveralChoices = choices > 1;
    this.#stretchAt = sentAt;
  }

  /** Takes the totals so far of the output that was shown in full, and of the summaries of reasoning. */
  see(shownTokens: number, summaryTokens: number, now: number): void {
    this.#summary = summaryTokens;
    if (shownTokens <= this.#shown) return;
    const isSilence = this.#firstShownAt === undefined || now - this.#stretchAt > SILENCE_MS;
    if (isSilence || summaryTokens > this.#summaryBeforeStretch) this.#unseen += this.#inStretch(now);
    else if (this.#hasSeveralChoices)
      this.#unseen = Math.max(0, this.#unseen + this.#inStretch(now) - (shownTokens - this.#shown));
    this.#shown = shownTokens;
    this.#firstShownAt ??= now;
    this.#stretchAt = now;
    this.#summaryBeforeStretch = summaryTokens;
  }

  /** The provider produces nothing after this time. */
  endAt(time: number): void {
    this.#endedAt = Math.min(this.#endedAt, time);
  }

  hasEnded(now: number): boolean {
    return now >= this.#endedAt;
  }

  tokensAt(now: number): number {
    return Math.ceil(this.#shown + this.#unseen + this.#inStretch(now));
  }

  /** The pace, or the rate of the shown output where that is higher. */
  rateAt(now: number): number {
    return Math.max(this.pace, this.#shown / Math.max(MIN_RATE_MS, now - (this.#firstShownAt ?? now)));
  }

  #inStretch(now: number): number {
    const byClock = (Math.min(now, this.#endedAt) - this.#stretchAt) * this.pace;
    return Math.max(byClock, this.#summary - this.#summaryBeforeStretch);
  }
}
