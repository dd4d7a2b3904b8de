import type { Refusal } from '../../contracts/replies.ts';
import type { Coverage } from './coverage.ts';
import { Line, type Standing } from './line.ts';

/** Calls end at other replicas unseen, so the head of a line that waits for holds asks this often. */
const HOLDS_POLL_MS = 500;

/** The head of a line that waits for a bucket asks at least this often, to notice a changed limit. */
const BUCKET_POLL_MS = 1_000;

/** After this many admissions in a row, each one more lets a further call ask at the same time. */
const ADMISSIONS_BEFORE_WIDENING = 8;
const MAX_WIDTH = 64;

/** A call's place in a line. */
export interface Contender extends Standing {
  /** It is asking for room, or taking it. */
  readonly isTrying: boolean;
  tryForRoom(): void;
}

/** The least time until a bucket has room. It is undefined where calls that end may make room at any moment. */
export function refillMsOf({ limit, needed = 0, retryAfterMs }: Refusal): number | undefined {
  return limit !== undefined && limit.spent + needed > limit.limit ? retryAfterMs : undefined;
}

/**
 * The calls that wait for one counter of a limit. Only the head asks for room, so small calls cannot starve a large one.
 * While there is room for all, more ask at once, or a line would never drain faster than one call for each round trip.
 */
export class LimitLine {
  readonly coverage: Coverage;
  /** Counts the times that room may have come, so that an answer which was on its way can be seen to be old. */
  wakes = 0;
  readonly #line = new Line<Contender>(() => this.#advance());
  readonly #onEmpty: () => void;
  #admissionsInARow = 0;

  constructor(coverage: Coverage, onEmpty: () => void) {
    this.coverage = coverage;
    this.#onEmpty = onEmpty;
  }

  /** `refusal` is given if this line's limit has just refused the contender. */
  join(contender: Contender, refusal: Refusal | undefined): void {
    this.#line.add(contender);
    if (this.#line.head !== contender) this.#advance();
    else if (refusal === undefined) this.#line.resume();
    else this.pause(refusal);
  }

  leave(contender: Contender, wasAdmitted: boolean): void {
    const wasHead = this.#line.head === contender;
    this.#line.remove(contender);
    if (wasAdmitted) this.#admissionsInARow++;
    if (this.#line.size === 0) {
      this.#line.close();
      this.#onEmpty();
    } else if (wasHead) this.#line.resume();
  }

  /** `wakesSeen` is the count of wakes when the refused try began. */
  pause(refusal: Refusal, wakesSeen = this.wakes): void {
    const refillMs = refillMsOf(refusal);
    const pollMs = refillMs === undefined ? HOLDS_POLL_MS : Math.min(refillMs, BUCKET_POLL_MS);
    this.#admissionsInARow = 0;
    this.#line.pauseFor(wakesSeen === this.wakes ? pollMs : 0);
  }

  wake(): void {
    this.wakes++;
    this.#line.resume();
  }

  #advance(): void {
    if (this.#line.isPaused) return;
    const width = Math.min(Math.max(1, this.#admissionsInARow - ADMISSIONS_BEFORE_WIDENING), MAX_WIDTH);
    for (const contender of this.#line.first(width)) if (!contender.isTrying) contender.tryForRoom();
  }
}
