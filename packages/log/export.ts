import { sleep } from '../base/waiting.ts';
import { ChainError, ChainReader, sealRecord } from '../contracts/chain.ts';
import type { Head } from '../contracts/events.ts';
import { type Log, LogUnavailableError } from './log.ts';

/** Records are appended a little behind their decisions, so the newest may take a moment to appear. */
const HEAD_WAIT_MS = 15_000;
const POLL_MS = 50;

const CHUNK_CHARACTERS = 64 * 1024;

interface Exported {
  line: string;
  now: number;
}

export function checkpointLine({ installation: { logId } }: Log, heads: Head[]): string {
  return sealRecord({
    checkpoint: 1,
    logId,
    heads: heads.map(({ seq, hash }, partition) => ({ partition, seq, hash })),
  }).line;
}

/** Reads one partition up to a head, without the repeats that its writers may have left. */
class PartitionCursor {
  readonly #log: Log;
  readonly #partition: number;
  readonly #lastSeq: number;
  readonly #chain: ChainReader;
  #batch: Exported[] = [];
  #offset = 0;
  #now = 0;
  #isBroken = false;

  constructor(log: Log, partition: number, head: Head) {
    this.#log = log;
    this.#partition = partition;
    this.#lastSeq = head.seq;
    this.#chain = new ChainReader(partition);
  }

  get next(): Exported | undefined {
    return this.#batch.at(-1);
  }

  take(): string | undefined {
    return this.#batch.pop()?.line;
  }

  async refill(): Promise<void> {
    const giveUpAt = performance.now() + HEAD_WAIT_MS;
    while (this.#batch.length === 0 && this.#chain.head.seq < this.#lastSeq) {
      const records = await this.#log.read('events', this.#partition, this.#offset);
      this.#offset = (records.at(-1)?.offset ?? this.#offset - 1) + 1;
      this.#batch = records.flatMap(({ value }) => this.#accept(value) ?? []).reverse();
      if (records.length > 0) continue;
      if (this.#isBroken) return;
      if (performance.now() > giveUpAt)
        throw new LogUnavailableError(`partition ${this.#partition} is behind its head`);
      await sleep(POLL_MS);
    }
  }

  #accept(line: string): Exported | undefined {
    if (this.#chain.head.seq >= this.#lastSeq) return undefined;
    try {
      const record = this.#isBroken ? { now: this.#now } : this.#chain.accept(line);
      this.#now = record?.now ?? this.#now;
      return record && { line, now: this.#now };
    } catch (error) {
      if (!(error instanceof ChainError)) throw error;
      // A damaged log is exported as it stands, so that `verify` can name the damage.
      this.#isBroken = true;
      return { line, now: this.#now };
    }
  }
}

/** Yields the checkpoint and then every record up to it, by time and then by partition, in pieces of whole lines. */
export async function* exportEvents(log: Log, heads: Head[]): AsyncGenerator<string> {
  const cursors = heads.map((head, partition) => new PartitionCursor(log, partition, head));
  for (const cursor of cursors) await cursor.refill();
  let chunk = `${checkpointLine(log, heads)}\n`;
  for (;;) {
    const first = cursors.reduce((best, each) =>
      (each.next?.now ?? Infinity) < (best.next?.now ?? Infinity) ? each : best,
    );
    const line = first.take();
    if (line === undefined) break;
    chunk += `${line}\n`;
    if (first.next === undefined) await first.refill();
    if (chunk.length < CHUNK_CHARACTERS) continue;
    yield chunk;
    chunk = '';
  }
  yield chunk;
}
