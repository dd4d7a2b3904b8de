import { isUtf8 } from 'node:buffer';
import { OperatorError } from '../base/errors.ts';
import { linesOf } from '../base/lines.ts';
import { ChainError, ChainReader, matchesItsHash } from '../contracts/chain.ts';
import type { Checkpoint, EventRecord } from '../contracts/events.ts';
import { MAX_VALUE_BYTES } from '../log/log.ts';
import { parseCheckpoint, recordsIn } from './checkpoint.ts';
import { Progress } from './progress.ts';

/** Gets each record once it has its place in the chain. It may throw `ChainError` too. */
export type Visitor = (record: EventRecord, line: string) => void;

/** Checks that an export's records are whole, in order, and end where its own first line and a checkpoint say. */
class ExportCheck {
  readonly header: Checkpoint;
  readonly #kept: Checkpoint | undefined;
  readonly #chains: ChainReader[];
  #last: Pick<EventRecord, 'now' | 'partition'> = { now: 0, partition: 0 };

  constructor(firstLine: string, kept: Checkpoint | undefined) {
    const header = parseCheckpoint(firstLine);
    if (header === undefined)
      throw new ChainError('the list of heads that an export starts with is missing or damaged');
    if (!matchesItsHash(firstLine)) throw new ChainError('the list of heads does not match its hash');
    if (kept !== undefined && (kept.logId !== header.logId || kept.heads.length !== header.heads.length)) {
      const describe = ({ logId, heads }: Checkpoint): string => `log ${logId} with ${heads.length} partitions`;
      throw new ChainError(`the export is of ${describe(header)}, and the checkpoint of ${describe(kept)}`);
    }
    this.header = header;
    this.#kept = kept;
    this.#chains = header.heads.map(({ partition }) => new ChainReader(partition));
  }

  accept(line: string): EventRecord {
    const partition = Number(/^\{"v":\d+,"partition":(\d+),/.exec(line)?.[1]);
    const chain = this.#chains[partition];
    if (chain === undefined) throw new ChainError('this is not a record of any partition of the log');
    const record = chain.accept(line);
    if (record === undefined)
      throw new ChainError(`partition ${partition} repeats a record after record ${chain.head.seq}`);
    const place = `partition ${partition}, record ${record.seq}`;
    const order = record.now - this.#last.now || partition - this.#last.partition;
    if (order < 0) throw new ChainError(`${place} is out of order: it belongs before the line above`);
    this.#last = record;
    if (record.seq > (this.header.heads[partition]?.seq ?? 0))
      throw new ChainError(`${place} was added after the export's head`);
    for (const [name, head] of this.#headsOf(partition)) {
      if (head.seq === record.seq && head.hash !== record.hash) {
        throw new ChainError(`${place} is not the one in ${name}: it, or a record before it, was rewritten`);
      }
    }
    return record;
  }

  finish(): void {
    for (const [partition, { head }] of this.#chains.entries()) {
      for (const [name, { seq }] of this.#headsOf(partition)) {
        if (head.seq < seq)
          throw new ChainError(`partition ${partition}, record ${head.seq + 1} is missing: ${name} reaches ${seq}`);
      }
    }
  }

  *#headsOf(partition: number): Generator<[name: string, head: Checkpoint['heads'][number]]> {
    const [kept, own] = [this.#kept?.heads[partition], this.header.heads[partition]];
    if (kept !== undefined) yield ['the checkpoint', kept];
    if (own !== undefined) yield ["the export's first line", own];
  }
}

function textOf(bytes: Buffer | undefined, isFirst: boolean): string {
  if (bytes === undefined) throw new ChainError('the line is longer than any record');
  if (!isUtf8(bytes)) throw new ChainError('the line is not UTF-8');
  return isFirst ? bytes.toString().replace(/^\ufeff/, '') : bytes.toString();
}

/** Streams an export through the visitor, and gives its header. The first fault is an error that names its place. */
export async function walkExport(path: string, verb: string, visit: Visitor, kept?: Checkpoint): Promise<Checkpoint> {
  const progress = new Progress(verb);
  let [check, total, place]: [ExportCheck | undefined, number, string] = [undefined, 0, path];
  try {
    for await (const { number, bytes } of linesOf(path, MAX_VALUE_BYTES)) {
      place = `${path}, line ${number}`;
      const line = textOf(bytes, check === undefined);
      if (check === undefined) {
        check = new ExportCheck(line, kept);
        total = recordsIn(check.header);
        continue;
      }
      visit(check.accept(line), line);
      progress.add(1, total);
    }
    place = path;
    if (check === undefined) throw new ChainError('the file is empty');
    check.finish();
    return check.header;
  } catch (error) {
    throw error instanceof ChainError ? new OperatorError(`${place}: ${error.message}`) : error;
  }
}
