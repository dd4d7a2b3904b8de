import type { Logger } from '../../base/logger.ts';

const WINDOW_MS = 10_000;
const LINES_PER_WINDOW = 100;

/** One kind of line, of which an outage or a runaway caller could cause thousands a second. */
export class RationedLog {
  readonly #write: Logger['info'];
  readonly #message: string;
  #seen = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(logger: Logger, level: 'info' | 'warn', message: string) {
    this.#write = (fields, text) => logger[level](fields, text);
    this.#message = message;
  }

  write(fields: () => Record<string, unknown>): void {
    this.#timer ??= setTimeout(() => this.endWindow(), WINDOW_MS).unref();
    if (++this.#seen <= LINES_PER_WINDOW) this.#write(fields(), this.#message);
  }

  endWindow(): void {
    const count = this.#seen - LINES_PER_WINDOW;
    if (count > 0) this.#write({ count, like: this.#message }, 'lines were left out of the log');
    clearTimeout(this.#timer);
    this.#seen = 0;
    this.#timer = undefined;
  }
}
