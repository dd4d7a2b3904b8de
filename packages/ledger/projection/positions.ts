import { isTenantCell } from '../../contracts/cell-ids.ts';
import { type EventRecord, type Head, timeOf } from '../../contracts/events.ts';
import type { Queryable, Sql } from '../../database/sql.ts';

/** How far one partition of `events` has been read. */
export interface PartitionReadState extends Head {
  nowMs: number;
  /** How many calls have not ended, by the second of their admission. */
  openCalls: Record<string, number>;
}

/** The ledger's progress, as it is stored. */
export interface Position extends PartitionReadState {
  partition: number;
  /** The log's epoch, in which `nextOffset` counts. */
  epoch: number;
  nextOffset: number;
  /** The log does not continue from here. */
  halted: boolean;
}

/** Moves the position's head past a record. */
export function advance(position: PartitionReadState, record: EventRecord): void {
  position.seq = record.seq;
  position.hash = record.hash;
  position.nowMs = timeOf(record);
  if (!isTenantCell(record.cell)) return;
  for (const event of record.events) {
    if (event.type === 'Reserved') countOpen(position, timeOf(record), 1);
    else if (event.type === 'Freed') countOpen(position, event.at, -1);
    else if (event.type === 'Settled' || event.type === 'Released' || event.type === 'Expired') {
      countOpen(position, event.call.at, -1);
    }
  }
}

function countOpen({ openCalls }: PartitionReadState, at: number, change: number): void {
  const second = Math.floor(at / 1000);
  const count = (openCalls[second] ?? 0) + change;
  if (count > 0) openCalls[second] = count;
  else delete openCalls[second];
}

/** Every call that the partition admitted before this time is in the ledger. */
export function completeThroughOf({ openCalls, nowMs }: PartitionReadState): number {
  return Object.keys(openCalls).reduce((least, second) => Math.min(least, Number(second) * 1000), nowMs);
}

export function readPositions(sql: Queryable): Promise<Position[]> {
  return sql.query<Position>(`SELECT partition, seq, hash, epoch, next_offset AS "nextOffset", now_ms AS "nowMs",
    open_calls AS "openCalls", halted FROM ledger_positions ORDER BY partition`);
}

/** Gives every partition that has no position the one before its first record. */
export async function createPositions(sql: Queryable, partitions: number): Promise<void> {
  await sql.query(
    'INSERT INTO ledger_positions (partition) SELECT generate_series(0, $1::integer - 1) ON CONFLICT DO NOTHING',
    [partitions],
  );
}

/** Tells reports in every process, which could not otherwise know that the ledger is ahead of a restored log. */
export async function markHalted(sql: Queryable, { partition, hash }: Position, halted: boolean): Promise<void> {
  await sql.query('UPDATE ledger_positions SET halted = $3 WHERE partition = $1 AND hash = $2', [
    partition,
    hash,
    halted,
  ]);
}

/** Empties the projection. Projectors find their positions gone back, and read the log again. */
export function emptyProjection(sql: Sql): Promise<void> {
  return sql.transaction(async (transaction) => {
    // Writers and reports take this table first too, so none sees half of the change.
    await transaction.query(
      'TRUNCATE ledger_positions, ledger_entries, ledger_rollups, ledger_journal, ledger_objects',
    );
  });
}
