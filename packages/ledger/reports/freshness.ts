// Reads the ledger, and works out how far behind the log the reading is.
import { sleep, within } from '../../base/waiting.ts';
import type { PartitionHead } from '../../contracts/replies.ts';
import type { Queryable, Sql } from '../../database/sql.ts';
import { completeThroughOf, type Position, readPositions } from '../projection/positions.ts';

const HEADS_WAIT_MS = 3_000;
const CATCH_UP_WAIT_MS = 5_000;
const FIRST_POLL_MS = 5;
const LONGEST_POLL_MS = 100;

export interface Freshness {
  /** Every call admitted before this time is in the report. */
  completeThroughMs: number;
  /** How many records the ledger has yet to read; undefined if the log did not answer. */
  lag: number | undefined;
}

/** Waits briefly for the ledger to reach the log's heads, then reads one unchanging snapshot of it. */
export async function readFresh<Result>(
  sql: Sql,
  askHeads: () => Promise<PartitionHead[]>,
  read: (snapshot: Queryable, freshness: Freshness) => Promise<Result>,
): Promise<Result> {
  // The first query also waits for a ledger that is starting, and fails at once for one that is down.
  const [heads, positions] = await Promise.all([
    within(askHeads(), HEADS_WAIT_MS).catch(() => undefined),
    readPositions(sql),
  ]);
  if (heads) await catchUp(sql, heads, positions);
  return sql.transaction(async (snapshot) => {
    await snapshot.query('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY');
    // The lock comes before the snapshot is taken, because a rebuild's TRUNCATE would empty even an older one.
    await snapshot.query('LOCK ledger_positions IN ACCESS SHARE MODE');
    return read(snapshot, freshnessOf(await readPositions(snapshot), heads));
  });
}

async function catchUp(sql: Sql, heads: PartitionHead[], first: Position[]): Promise<void> {
  const deadline = performance.now() + CATCH_UP_WAIT_MS;
  let positions = first;
  const isBehind = (head: PartitionHead, partition: number): boolean =>
    !positions[partition]?.halted && lagOf(head, positions[partition]) > 0;
  for (let pollMs = FIRST_POLL_MS; heads.some(isBehind) && performance.now() < deadline; pollMs *= 2) {
    await sleep(Math.min(pollMs, LONGEST_POLL_MS));
    positions = await readPositions(sql);
  }
}

/** A halted partition is never up to date, even if the ledger holds more records than the log. */
function lagOf(head: PartitionHead, position: Position | undefined): number {
  return Math.max(head.seq - (position?.seq ?? 0), position?.halted ? 1 : 0);
}

/** Positions exist for every partition or for none, so both lists are by partition number. */
function freshnessOf(positions: Position[], heads: PartitionHead[] | undefined): Freshness {
  if (!heads) {
    return { completeThroughMs: positions.length ? Math.min(...positions.map(completeThroughOf)) : 0, lag: undefined };
  }
  let lag = 0;
  const times = heads.map((head, partition) => {
    const position = positions[partition];
    const behind = lagOf(head, position);
    if (behind === 0) return head.openSince ?? head.now;
    lag += behind;
    return position ? completeThroughOf(position) : 0;
  });
  return { completeThroughMs: Math.min(...times), lag };
}
