import { messageOf } from '../../../base/errors.ts';
import type { Logger } from '../../../base/logger.ts';

const MAX_WAITING_BYTES = 64 * 1024 * 1024;
/** What an item costs besides its own size, so that a bound on bytes also bounds their number. */
const ITEM_OVERHEAD_BYTES = 2_048;
const MAX_BATCH_BYTES = 1024 * 1024;
const WARN_EVERY_MS = 10_000;

/** Writes in batches behind the calls. What does not fit, or cannot be written, is dropped with a warning. */
export class Backlog<Item> {
  readonly #what: string;
  readonly #logger: Logger;
  readonly #write: (items: Item[]) => Promise<void>;
  readonly #waiting: { item: Item; bytes: number }[] = [];
  #waitingBytes = 0;
  #draining: Promise<void> | undefined;
  #dropped = 0;
  #warnedAt = -Infinity;

  constructor(what: string, logger: Logger, write: (items: Item[]) => Promise<void>) {
    this.#what = what;
    this.#logger = logger;
    this.#write = write;
  }

  /** Whether there was room. */
  add(item: Item, ownBytes = 0): boolean {
    const bytes = ownBytes + ITEM_OVERHEAD_BYTES;
    if (this.#waitingBytes + bytes > MAX_WAITING_BYTES) {
      this.noteDropped(1, 'too much is waiting to be written');
      return false;
    }
    this.#waiting.push({ item, bytes });
    this.#waitingBytes += bytes;
    this.#draining ??= this.#drain();
    return true;
  }

  async written(): Promise<void> {
    await this.#draining;
  }

  noteDropped(count: number, cause: string): void {
    this.#dropped += count;
    if (performance.now() - this.#warnedAt < WARN_EVERY_MS) return;
    this.#warnedAt = performance.now();
    this.#logger.warn({ droppedSoFar: this.#dropped, cause }, `${this.#what} could not be stored; calls go on`);
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) {
      let count = 0;
      let bytes = 0;
      while (count < this.#waiting.length && bytes < MAX_BATCH_BYTES) bytes += this.#waiting[count++]?.bytes ?? 0;
      const items = this.#waiting.splice(0, count).map(({ item }) => item);
      await this.#write(items).catch((error) => this.noteDropped(count, messageOf(error)));
      this.#waitingBytes -= bytes;
    }
    this.#draining = undefined;
  }
}
