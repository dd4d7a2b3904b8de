import { serveRequests } from '../../packages/base/threads.ts';
import { ChainError, ChainReader } from '../../packages/contracts/chain.ts';
import type { EventRecord } from '../../packages/contracts/events.ts';
import { type EncodedRows, encodeRows, type Move } from '../../packages/ledger/projection/batch.ts';
import { advance, type Position } from '../../packages/ledger/projection/positions.ts';

/** Stored records that follow a position. */
export interface Run {
  from: Position;
  lines: string[];
  offsets: number[];
}

export interface Projected {
  moves: Move[];
  rows: EncodedRows;
  /** Partitions whose chain broke. Their moves end before the break. */
  breaks: { partition: number; cause: string }[];
}

/** Kept between batches, since a reader remembers the hashes that tell a repeat from a conflict. */
const readers = new Map<number, ChainReader>();

function readerAt({ partition, seq, hash }: Position): ChainReader {
  let reader = readers.get(partition);
  if (reader?.head.hash !== hash) {
    reader = new ChainReader(partition, { seq, hash });
    readers.set(partition, reader);
  }
  return reader;
}

function project(runs: Run[]): Projected {
  const records: EventRecord[] = [];
  const breaks: Projected['breaks'] = [];
  const moves = runs.map(({ from, lines, offsets }) => {
    const reader = readerAt(from);
    const move = { ...from, fromHash: from.hash };
    try {
      for (const [index, line] of lines.entries()) {
        const record = reader.accept(line);
        move.nextOffset = (offsets[index] as number) + 1;
        if (!record) continue;
        advance(move, record);
        records.push(record);
      }
    } catch (error) {
      if (!(error instanceof ChainError)) throw error;
      breaks.push({ partition: from.partition, cause: error.message });
    }
    return move;
  });
  return { moves, rows: encodeRows(records), breaks };
}

serveRequests(project);
