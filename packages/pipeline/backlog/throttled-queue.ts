import { Line, type Standing } from '../queue/line.ts';
import type { RetryableRefusal } from './retryable-refusals.ts';

const FIRST_WAIT_MS = 1_000;
const MAX_BACK_OFF_MS = 15_000;
/** Every probe leaves a ledger row, and a reset or a raised limit ends the wait sooner. */
const BUDGET_PROBE_MS = 300_000;
const MAX_WAIT_MS = 3_600_000;

function waitMsFor({ kind, retryAfterMs }: RetryableRefusal, pausesInARow: number): number {
  if (kind === 'budget') return Math.min(retryAfterMs ?? Infinity, BUDGET_PROBE_MS);
  const backOffMs = Math.min(FIRST_WAIT_MS * 2 ** pausesInARow, MAX_BACK_OFF_MS);
  return Math.min(Math.max(retryAfterMs ?? 0, backOffMs), MAX_WAIT_MS);
}

/**
 * A queue of items that would meet the same refusals. A refusal pauses it and lowers its concurrency to the calls that
 * got through, at least one; each success raises it by one. So a queue that is stuck probes with one item at a time.
 */
export class ThrottledQueue<Entry extends Standing> extends Line<Entry> {
  running = 0;
  successes = 0;
  /** Why it is paused. */
  refusal: RetryableRefusal | undefined;
  /** When the first outage since the last success began, by `performance.now()`. */
  outageSince: number | undefined;
  #concurrency: number;
  #pausesInARow = 0;

  constructor(concurrency: number, onResume: () => void) {
    super(onResume);
    this.#concurrency = concurrency;
  }

  get canStart(): boolean {
    return !this.isPaused && this.size > 0 && this.running < this.#concurrency;
  }

  recordResult(isSuccess: boolean): void {
    if (this.refusal === undefined) this.#concurrency++;
    if (!isSuccess) return;
    this.successes++;
    this.#pausesInARow = 0;
    this.outageSince = undefined;
  }

  /** Returns true for the first pause since a success. */
  pause(refusal: RetryableRefusal): boolean {
    this.#concurrency = refusal.kind === 'budget' ? 1 : Math.max(1, this.running);
    if (this.refusal !== undefined) return false;
    this.refusal = refusal;
    this.pauseFor(waitMsFor(refusal, this.#pausesInARow));
    return this.#pausesInARow++ === 0;
  }

  override resume(): void {
    this.refusal = undefined;
    super.resume();
  }
}
