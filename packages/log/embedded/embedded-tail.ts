import type { Outage } from '../../base/outage.ts';
import { sleep } from '../../base/waiting.ts';
import { type LogRecord, MissingOffsetError, type NewRecord, type Tail, type TailListener } from '../log.ts';

const READ_RETRY_MS = 500;

export interface TailSource {
  read(partition: number, fromOffset: number): Promise<LogRecord[]>;
  end(partition: number): number;
  onClose(): void;
  outage: Outage;
}

interface Cursor {
  next: number;
  catchingUp: boolean;
}

/** Reads from disk until it reaches the end, and is fed from memory from then on. */
export class EmbeddedTail implements Tail {
  readonly #source: TailSource;
  readonly #listener: TailListener;
  readonly #cursors = new Map<number, Cursor>();
  #closed = false;

  constructor(source: TailSource, listener: TailListener) {
    this.#source = source;
    this.#listener = listener;
  }

  follow(partition: number, fromOffset: number): void {
    if (this.#closed) return;
    // Throws here, to the caller, for a partition that does not exist.
    this.#source.end(partition);
    const cursor = { next: fromOffset, catchingUp: true };
    this.#cursors.set(partition, cursor);
    void this.#catchUp(partition, cursor);
  }

  unfollow(partition: number): void {
    this.#cursors.delete(partition);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#cursors.clear();
    this.#source.onClose();
  }

  feed(partition: number, offset: number, appendTime: number, records: NewRecord[]): void {
    const cursor = this.#cursors.get(partition);
    // Catching up ends on a commit's boundary, so any other offset has been delivered already.
    if (cursor === undefined || cursor.catchingUp || cursor.next !== offset) return;
    cursor.next += records.length;
    const stored = records.map(({ key, value }, index) => ({ key, value, offset: offset + index, appendTime }));
    this.#listener.onRecords(partition, stored);
  }

  async #catchUp(partition: number, cursor: Cursor): Promise<void> {
    const isFollowed = (): boolean => this.#cursors.get(partition) === cursor;
    do {
      const records = await this.#read(partition, cursor.next);
      if (!isFollowed()) return;
      if (records instanceof MissingOffsetError) {
        this.unfollow(partition);
        return this.#listener.onError(partition, records);
      }
      cursor.next += records.length;
      if (records.length > 0) this.#listener.onRecords(partition, records);
    } while (isFollowed() && cursor.next !== this.#source.end(partition));
    cursor.catchingUp = false;
  }

  async #read(partition: number, fromOffset: number): Promise<LogRecord[] | MissingOffsetError> {
    try {
      const records = await this.#source.read(partition, fromOffset);
      this.#source.outage.ended();
      return records;
    } catch (error) {
      if (error instanceof MissingOffsetError) return error;
      this.#source.outage.failed(error);
      await sleep(READ_RETRY_MS);
      return [];
    }
  }
}
