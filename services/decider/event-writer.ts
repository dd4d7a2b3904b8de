import { sleep } from '../../packages/base/waiting.ts';
import { type DirectoryEntry, entryId } from '../../packages/contracts/directory.ts';
import { type Appended, type Log, LogUnavailableError, type NewRecord, type Topic } from '../../packages/log/log.ts';

/** Nothing waits for events, so they gather this long and share an append. */
const GATHER_MS = 50;

const MAX_BATCH_CHARACTERS = 256 * 1024;
const RETRY_MS = 200;

function takeBatch(queue: NewRecord[]): NewRecord[] {
  let count = 0;
  let characters = 0;
  for (const { value } of queue) {
    characters += value.length;
    if (count > 0 && characters > MAX_BATCH_CHARACTERS) break;
    count += 1;
  }
  return queue.splice(0, count);
}

/** Appends one partition's records behind its decisions, in order. */
export class EventWriter {
  readonly #log: Log;
  readonly #partition: number;
  readonly #onFailure: (error: unknown) => void;
  readonly #records: NewRecord[] = [];
  readonly #entries: NewRecord[] = [];
  #waiters: { count: number; resolve(eventsOffset: number): void }[] = [];
  #added = 0;
  #acknowledged = 0;
  #nextOffset: number;
  #timer: NodeJS.Timeout | undefined;
  #isWriting = false;
  #isStopped = false;

  constructor(log: Log, partition: number, eventsOffset: number, onFailure: (error: unknown) => void) {
    this.#log = log;
    this.#partition = partition;
    this.#nextOffset = eventsOffset;
    this.#onFailure = onFailure;
  }

  get backlog(): number {
    return this.#added - this.#acknowledged;
  }

  add(record: NewRecord, entries: DirectoryEntry[]): void {
    this.#records.push(record);
    this.#added += 1;
    for (const entry of entries) this.#entries.push({ key: entryId(entry), value: JSON.stringify(entry) });
    if (entries.length > 0) this.#write();
    else this.#writeSoon();
  }

  /** Resolves, with the offset after them, when all records added so far are durable. Never, after `stop`. */
  flush(): Promise<number> {
    if (this.backlog === 0) return Promise.resolve(this.#nextOffset);
    this.#write();
    return new Promise((resolve) => this.#waiters.push({ count: this.#added, resolve }));
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  #writeSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#write();
    }, GATHER_MS);
  }

  #write(): void {
    if (this.#isWriting || this.#isStopped || this.#records.length === 0) return;
    this.#isWriting = true;
    this.#writeBatch().then(
      (wasCut) => {
        this.#isWriting = false;
        if (wasCut || this.#waiters.length > 0 || this.#entries.length > 0) this.#write();
        else if (this.#records.length > 0) this.#writeSoon();
      },
      (error) => this.#isStopped || this.#onFailure(error),
    );
  }

  /** Says whether records were left out for want of room. */
  async #writeBatch(): Promise<boolean> {
    // Entries go first: after a crash, only commands without a record are decided, and published, again.
    while (this.#entries.length > 0) await this.#append('directory', 0, takeBatch(this.#entries));
    const batch = takeBatch(this.#records);
    const wasCut = this.#records.length > 0;
    const { offset } = await this.#append('events', this.#partition, batch);
    const before = this.#acknowledged;
    this.#acknowledged += batch.length;
    this.#nextOffset = offset + batch.length;
    for (const { count, resolve } of this.#waiters) if (count <= this.#acknowledged) resolve(offset + count - before);
    this.#waiters = this.#waiters.filter(({ count }) => count > this.#acknowledged);
    return wasCut;
  }

  async #append(topic: Topic, partition: number, records: NewRecord[]): Promise<Appended> {
    for (;;) {
      try {
        return await this.#log.append(topic, partition, records);
      } catch (error) {
        if (this.#isStopped || !(error instanceof LogUnavailableError)) throw error;
        await sleep(RETRY_MS);
      }
    }
  }
}
