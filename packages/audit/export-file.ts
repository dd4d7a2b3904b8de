import { isUtf8 } from 'node:buffer';
import { OperatorError } from '../base/errors.ts';
import { linesOf } from '../base/lines.ts';
import { ChainError, ChainReader, matchesItsHash } from '../contracts/chain.ts';
import type { Checkpoint, EventRecord } from '../contracts/events.ts';
import { MAX_VALUE_BYTES } from '../log/log.ts';
import { countCheckpointRecords, parseCheckpoint } from './checkpoint.ts';

/** A visitor gets each record after its place in the chain is checked. A `ChainError` from it gets the line's number. */
type RecordVisitor = (record: EventRecord, line: string) => void;

/** A listener is told how many records are done so far, and how many there are if that is known. */
export type ProgressListener = (records: number, total?: number) => void;

export interface WalkOptions {
  /** An earlier checkpoint, all of whose records the export must hold. */
  checkpoint?: Checkpoint;
  onProgress?: ProgressListener;
}

/** Checks that an export's records are whole, in order, and end where its own first line and a checkpoint say. */
class ExportCheck {
  readonly header: Checkpoint;
  readonly #checkpoint: Checkpoint | undefined;
  readonly #chains: ChainReader[];
  #previous: Pick<EventRecord, 'now' | 'partition'> = { now: 0, partition: 0 };

  constructor(firstLine: string, checkpoint: Checkpoint | undefined) {
    const header = parseCheckpoint(firstLine);
    if (header === undefined)
      throw new ChainError('the list of heads that an export starts with is missing or damaged');
    if (!matchesItsHash(firstLine)) throw new ChainError('the list of heads does not match its hash');
    if (
      checkpoint !== undefined &&
      (checkpoint.logId !== header.logId || checkpoint.heads.length !== header.heads.length)
    ) {
      const describe = ({ logId, heads }: Checkpoint): string => `log ${logId} with ${heads.length} partitions`;
      throw new ChainError(`the export is of ${describe(header)}, and the checkpoint of ${describe(checkpoint)}`);
    }
    this.header = header;
    this.#checkpoint = checkpoint;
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
    const order = record.now - this.#previous.now || partition - this.#previous.partition;
    if (order < 0) throw new ChainError(`${place} is out of order: it belongs before the line above`);
    this.#previous = record;
    if (record.seq > (this.header.heads[partition]?.seq ?? 0))
      throw new ChainError(`${place} was added after the export's head`);
    for (const [name, head] of this.#expectedHeads(partition)) {
      if (head.seq === record.seq && head.hash !== record.hash) {
        throw new ChainError(`${place} is not the one in ${name}: it, or a record before it, was rewritten`);
      }
    }
    return record;
  }

  finish(): void {
    for (const [partition, { head }] of this.#chains.entries()) {
      for (const [name, { seq }] of this.#expectedHeads(partition)) {
        if (head.seq < seq)
          throw new ChainError(`partition ${partition}, record ${head.seq + 1} is missing: ${name} reaches ${seq}`);
      }
    }
  }

  *#expectedHeads(partition: number): Generator<[name: string, head: Checkpoint['heads'][number]]> {
    const checkpointHead = this.#checkpoint?.heads[partition];
    const ownHead = this.header.heads[partition];
    if (checkpointHead !== undefined) yield ['the checkpoint', checkpointHead];
    if (ownHead !== undefined) yield ["the export's first line", ownHead];
  }
}

function textOf(bytes: Buffer | undefined, isFirst: boolean): string {
  if (bytes === undefined) throw new ChainError('the line is longer than any record');
  if (!isUtf8(bytes)) throw new ChainError('the line is not UTF-8');
  return isFirst ? bytes.toString().replace(/^\ufeff/, '') : bytes.toString();
}

/** Streams an export through the visitor, and returns its header. The first fault is an error that names its place. */
export async function walkExport(
  path: string,
  { checkpoint, onProgress }: WalkOptions,
  visit: RecordVisitor,
): Promise<Checkpoint> {
  let check: ExportCheck | undefined;
  let place = path;
  let records = 0;
  let total = 0;
  try {
    for await (const { number, bytes } of linesOf(path, MAX_VALUE_BYTES)) {
      place = `${path}, line ${number}`;
      const line = textOf(bytes, check === undefined);
      if (check === undefined) {
        check = new ExportCheck(line, checkpoint);
        total = countCheckpointRecords(check.header);
        continue;
      }
      visit(check.accept(line), line);
      records += 1;
      onProgress?.(records, total);
    }
    place = path;
    if (check === undefined) throw new ChainError('the file is empty');
    check.finish();
    return check.header;
  } catch (error) {
    throw error instanceof ChainError ? new OperatorError(`${place}: ${error.message}`) : error;
  }
}
