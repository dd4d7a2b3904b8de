import type { Log, LogRecord, Tail } from '../../packages/log/log.ts';

/** Past this much waiting text, a partition that delivers more is no longer followed until its records are taken. */
const MAX_WAITING_CHARACTERS = 4_000_000;

export interface FeedListener {
  onRecords(): void;
  onError(partition: number, error: Error): void;
}

/** Collects `events` records for the next batch, in bounded memory. */
export class Feed {
  readonly #tail: Tail;
  readonly #waiting = new Map<number, LogRecord[]>();
  readonly #paused = new Set<number>();
  #characters = 0;

  constructor(log: Log, listener: FeedListener) {
    this.#tail = log.tail('events', {
      onRecords: (partition, records) => {
        this.#keep(partition, records);
        listener.onRecords();
      },
      onError: listener.onError,
    });
  }

  get full(): boolean {
    return this.#paused.size > 0;
  }

  follow(partition: number, fromOffset: number): void {
    this.#tail.follow(partition, fromOffset);
  }

  drop(partition: number): void {
    this.#tail.unfollow(partition);
    this.#waiting.delete(partition);
    this.#paused.delete(partition);
  }

  /** Takes every waiting record, by partition. */
  take(): [partition: number, records: LogRecord[]][] {
    const taken = [...this.#waiting];
    this.#waiting.clear();
    this.#characters = 0;
    for (const [partition, records] of taken) {
      const last = records.at(-1);
      if (last && this.#paused.delete(partition)) this.#tail.follow(partition, last.offset + 1);
    }
    return taken;
  }

  close(): Promise<void> {
    return this.#tail.close();
  }

  #keep(partition: number, records: LogRecord[]): void {
    if (records.length === 0) return;
    const waiting = this.#waiting.get(partition) ?? [];
    this.#waiting.set(partition, waiting);
    for (const record of records) {
      waiting.push(record);
      this.#characters += record.value.length;
    }
    if (this.#characters < MAX_WAITING_CHARACTERS) return;
    this.#tail.unfollow(partition);
    this.#paused.add(partition);
  }
}
