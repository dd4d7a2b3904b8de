import type { MeteredUsage } from '../../contracts/calls.ts';
import type { Demand, Slice } from '../../contracts/commands.ts';
import { MAX_TOKENS } from '../../contracts/usage.ts';
import { type Lease, RENEWALS_PER_LEASE } from './lease.ts';
import type { OutputEstimate } from './output-estimate.ts';

/** The next slice is asked for when half of one is left, which outlasts a partition's move to another replica. */
const SLICE_MS = 20_000;
const MIN_SLICE_MS = 500;

/** A stream is stopped this long before its hold is used up, since a timer can be late and closing takes time. */
const STOP_MARGIN_MS = 200;

/** How long a stream that is ahead of its hold, after a burst or a freeze, may wait for the cells' reply. */
const REPLY_WAIT_MS = 1_000;

const MIN_ASK_GAP_MS = 50;

/** `spent`: the budget gives no more. `unleased`: the hold cannot be renewed, and its expiry would charge too little. */
export type StopCause = 'spent' | 'unleased';

export interface GuardedStream {
  estimate: OutputEstimate;
  /** The stream's usage so far, given its output. */
  meterWith(outputTokens: number): MeteredUsage;
  /** Closes the provider's connection, and ends the estimate. */
  stop(cause: StopCause): void;
}

/** What each choice of a stream asks for at this rate. */
export function sliceAt(tokensPerSecond: number): Slice {
  const tokensIn = (ms: number): number => Math.min(Math.ceil((tokensPerSecond * ms) / 1_000), MAX_TOKENS);
  return { tokens: tokensIn(SLICE_MS), minTokens: tokensIn(MIN_SLICE_MS) };
}

/**
 * Keeps a stream within what its cells would charge for it. It reports the usage at each renewal, grows a rolling hold
 * before it runs out, and stops the stream just before it passes its hold, or what the hold's expiry would cost.
 */
export class StreamGuard {
  readonly #lease: Lease;
  readonly #demand: Demand;
  readonly #stream: GuardedStream;
  readonly #mostTokens: number;
  readonly #marginMs: number;
  readonly #allowsLogDown: boolean;
  /** The usage that the cells are known to have, and when it was that. */
  #reported: { tokens: number; at: number };
  #askAtTokens: number;
  #isAsking = false;
  /** When the first ask since the last reply was sent. */
  #unansweredSince: number | undefined;
  /** The last reply gave nothing to a stream that had come to the end of its hold. */
  #isDenied = false;
  #hasLostHold = false;
  #isClosed = false;
  #timer: NodeJS.Timeout | undefined;
  #timerAt = Infinity;

  constructor(
    hold: { lease: Lease; demand: Demand; outputLimit: number },
    stream: GuardedStream,
    allowsLogDown: boolean,
  ) {
    this.#lease = hold.lease;
    this.#demand = hold.demand;
    this.#stream = stream;
    this.#mostTokens = hold.outputLimit * hold.demand.choices;
    // A very short lease must leave its first renewal time to be answered.
    this.#marginMs = Math.min(STOP_MARGIN_MS, hold.lease.leaseMs / (2 * RENEWALS_PER_LEASE));
    this.#allowsLogDown = allowsLogDown;
    const now = performance.now();
    this.#reported = { tokens: 0, at: now };
    this.#askAtTokens = this.#nextAsk(now);
    this.#lease.renew = () => this.#ask();
    this.check(now);
  }

  /** Call it whenever the stream has shown more. */
  check(now: number): void {
    const { estimate } = this.#stream;
    if (this.#isClosed || estimate.hasEnded(now) || this.#askAtTokens === Infinity) return;
    const used = estimate.tokensAt(now);
    const margin = estimate.rateAt(now) * this.#marginMs;
    const holdLeft = this.#holdEnd - margin - used;
    const leaseLeft = this.#leaseEnd - margin - used;
    if (used >= this.#askAtTokens || (holdLeft <= 0 && !this.#isDenied && this.#unansweredSince === undefined))
      this.#ask();
    if (holdLeft <= 0 && this.#isOutOfHold(now)) this.#stream.stop('spent');
    else if (leaseLeft <= 0 && this.#isOutOfLease(now)) this.#stream.stop('unleased');
    else {
      const left = Math.min(holdLeft, leaseLeft, this.#isAsking ? Infinity : this.#askAtTokens - used);
      this.#wakeBy(now + (left > 0 ? left / estimate.pace : MIN_ASK_GAP_MS), now);
    }
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  get #isGrowing(): boolean {
    return this.#demand.slice !== undefined && this.#lease.heldOutputTokens < this.#mostTokens;
  }

  /** A hold that covers the output limit needs no guarding, and one for typical output accepts overshoot. */
  get #holdEnd(): number {
    return this.#isGrowing ? this.#lease.heldOutputTokens : Infinity;
  }

  /** The output that an expiry would charge for, where that is less than the hold. */
  get #leaseEnd(): number {
    const tokens = this.#reported.tokens + this.#stream.estimate.pace * this.#lease.leaseMs;
    return tokens < this.#lease.heldOutputTokens ? tokens : Infinity;
  }

  #mayWaitForReply(now: number): boolean {
    const waitMs = Math.min(REPLY_WAIT_MS, this.#lease.leaseMs / RENEWALS_PER_LEASE);
    return this.#unansweredSince !== undefined && (this.#allowsLogDown || now - this.#unansweredSince < waitMs);
  }

  /** Only a stream that has outrun its pace has time left to wait for a reply. */
  #isOutOfHold(now: number): boolean {
    const { tokens, at } = this.#reported;
    const isEarly = now < at + (this.#holdEnd - tokens) / this.#stream.estimate.pace - this.#marginMs - 1;
    return !((isEarly || this.#allowsLogDown) && this.#mayWaitForReply(now));
  }

  #isOutOfLease(now: number): boolean {
    return now >= this.#reported.at + this.#lease.leaseMs - this.#marginMs && !this.#mayWaitForReply(now);
  }

  /** Halfway to the nearer end, so that a slice which is refused is asked for again while there is time. */
  #nextAsk(now: number): number {
    const { estimate } = this.#stream;
    const used = estimate.tokensAt(now);
    const rate = estimate.rateAt(now);
    const left = Math.min(this.#holdEnd, this.#leaseEnd) - rate * this.#marginMs - used;
    return used + Math.max(left / 2, rate * MIN_ASK_GAP_MS);
  }

  #ask(): void {
    if (this.#isAsking || this.#hasLostHold || this.#isClosed) return;
    const { estimate } = this.#stream;
    const at = performance.now();
    const tokens = Math.min(estimate.tokensAt(at), this.#mostTokens);
    const rate = estimate.rateAt(at);
    const heldBefore = this.#lease.heldOutputTokens;
    const slice = this.#demand.slice && sliceAt((rate * 1_000) / this.#demand.choices);
    this.#isAsking = true;
    this.#unansweredSince ??= at;
    const hear = (known: number | 'ended' | undefined): void => {
      this.#isAsking = false;
      this.#hasLostHold = known === 'ended';
      if (typeof known === 'number' && known >= tokens) {
        this.#reported = { tokens, at };
        this.#unansweredSince = undefined;
        this.#isDenied = this.#lease.heldOutputTokens === heldBefore && tokens >= heldBefore - rate * this.#marginMs;
      }
      const now = performance.now();
      this.#askAtTokens = this.#nextAsk(now);
      this.check(now);
    };
    this.#lease.extend(this.#stream.meterWith(tokens), slice).then(hear, () => hear(undefined));
  }

  #wakeBy(time: number, now: number): void {
    if (time >= this.#timerAt) return;
    clearTimeout(this.#timer);
    this.#timerAt = time;
    this.#timer = setTimeout(
      () => {
        this.#timerAt = Infinity;
        this.check(performance.now());
      },
      Math.min(time - now, this.#lease.leaseMs),
    );
  }
}
