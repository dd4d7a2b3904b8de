import { messageOf } from './errors.ts';
import type { Logger } from './logger.ts';

const REPORT_INTERVAL_MS = 30_000;

/** Logs something that keeps failing once in a while, and its recovery once. */
export class Outage {
  readonly #logger: Logger;
  readonly #activity: string;
  #reportedAt: number | undefined;

  constructor(logger: Logger, activity: string) {
    this.#logger = logger;
    this.#activity = activity;
  }

  failed(error: unknown): void {
    const now = performance.now();
    if (this.#reportedAt !== undefined && now - this.#reportedAt < REPORT_INTERVAL_MS) return;
    this.#reportedAt = now;
    this.#logger.warn({}, `${this.#activity} failed and will be retried: ${messageOf(error)}`);
  }

  ended(): void {
    if (this.#reportedAt === undefined) return;
    this.#reportedAt = undefined;
    this.#logger.info({}, `${this.#activity} works again`);
  }
}
