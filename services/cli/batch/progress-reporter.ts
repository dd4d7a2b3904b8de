import { cleanLabel } from '../../../packages/base/text.ts';
import type { RetryableRefusal } from '../../../packages/pipeline/backlog/retryable-refusals.ts';

const REDRAW_MS = 250;
/** Where standard error is a file, each report is a new line. */
const LOG_INTERVAL_MS = 5_000;
const MAX_NAMED_FAILURES = 100;
const CLEAR_LINE = '\r\x1b[K';

/** Counts results, and reports on standard error. */
export class ProgressReporter {
  succeeded = 0;
  failed = 0;
  skipped = 0;
  costMicros = 0;
  readonly #total: number;
  readonly #startedAt = performance.now();
  readonly #isTerminal = process.stderr.isTTY;
  readonly #timer: NodeJS.Timeout;

  constructor(total: number, refusals: () => RetryableRefusal[]) {
    this.#total = total;
    this.#timer = setInterval(() => this.#report(refusals()), this.#isTerminal ? REDRAW_MS : LOG_INTERVAL_MS);
  }

  /** `place` is `FILE:LINE`. */
  reportFailure(place: string, cause: string): void {
    this.failed++;
    if (this.failed <= MAX_NAMED_FAILURES) this.print(`${place}: ${cleanLabel(cause)}`);
    if (this.failed === MAX_NAMED_FAILURES + 1) this.print('Further failures are only in the output file.');
  }

  print(text: string): void {
    process.stderr.write(`${this.#isTerminal ? CLEAR_LINE : ''}${text}\n`);
  }

  end(): void {
    clearInterval(this.#timer);
    this.print(this.#summary());
  }

  #summary(): string {
    const { succeeded, failed, skipped, costMicros } = this;
    const perSecond = ((succeeded + failed) * 1_000) / (performance.now() - this.#startedAt);
    const counts = `${succeeded} succeeded, ${failed} failed, ${skipped} skipped`;
    return `${succeeded + failed + skipped}/${this.#total}: ${counts}, ${perSecond.toFixed(1)}/s, $${(costMicros / 1e6).toFixed(6)}`;
  }

  #report([refusal]: RetryableRefusal[]): void {
    const text = this.#summary() + (refusal ? `, waiting (${refusal.code})` : '');
    if (this.#isTerminal) process.stderr.write(CLEAR_LINE + text.slice(0, (process.stderr.columns || Infinity) - 1));
    else this.print(text);
  }
}
