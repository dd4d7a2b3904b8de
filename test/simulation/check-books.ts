import type { EventRecord } from '../../packages/contracts/events.ts';
import { type Entry, entriesOf } from '../../packages/ledger/projection/entries.ts';
import { Violation } from './history.ts';
import { mayPassItsHold, type WitnessedCall } from './workload.ts';

const BOOKS = 'no call is off the books';

/** A request's ledger rows, and where in `commands` its hold began and was settled. */
interface Trail {
  rows: Entry[];
  reservedAt: number;
  settledAt: number;
}

/** As the ledger's tables take an entry: a reversal supersedes its row, and an unbilled row counts once. */
function enter({ rows }: Trail, entry: Entry): void {
  const index = rows.findIndex(
    (row) => row.id === entry.id && row.kind === 'call' && row.calls === Math.abs(entry.calls),
  );
  if (entry.kind === 'reversal') {
    if (index < 0) throw new Violation(BOOKS, `${entry.id} is reversed, and has no row`);
    rows.splice(index, 1);
  } else if (entry.kind !== 'call' || entry.calls === 1 || index < 0) rows.push(entry);
}

function trailsOf(records: EventRecord[]): Map<string, Trail> {
  const trails = new Map<string, Trail>();
  const trailOf = ({ requestId }): Trail => {
    if (!trails.has(requestId)) trails.set(requestId, { rows: [], reservedAt: Infinity, settledAt: Infinity });
    return trails.get(requestId);
  };
  for (const record of records) {
    if (!record.cell.startsWith('tenant:')) continue;
    if (record.events.at(-1)?.type === 'Reserved') trailOf(record.command.labels).reservedAt = record.offset;
    for (const entry of entriesOf(record)) {
      const trail = trailOf(entry.labels);
      enter(trail, entry);
      if (entry.ending.status === 'ok') trail.settledAt = record.offset;
    }
  }
  return trails;
}

/** An estimate is never under the bill, and is over by little more than the lease of a gateway that died. */
function mistakeInStream(call: WitnessedCall, rows: Entry[]): string | undefined {
  const { provider, leaseMs } = call.stream;
  const billed = rows.filter(({ calls }) => calls === 1);
  // An earlier Reserve of the same request can be left to expire when its gateway dies.
  const row = billed.findLast(({ ending }) => ending.status !== 'unconfirmed') ?? billed.toSorted(byCost).at(-1);
  if (row === undefined) return call.isUnreserved && call.process.isDead ? undefined : 'has no row';
  if (mayPassItsHold(call)) return undefined;
  if (row.overrun) return 'ran past its hold';
  if (row.costMicros < call.costMicros) return 'was charged less than it cost';
  const leaseTokens = row.ending.status === 'unconfirmed' ? (provider.tokensPerSecond * leaseMs) / 1_000 : 0;
  const mostTokens = provider.producedTokens + leaseTokens + 2 * (provider.silences + 1);
  return row.outputTokens > mostTokens ? `was charged for ${row.outputTokens} tokens, not ${mostTokens}` : undefined;
}

function byCost(one: Entry, other: Entry): number {
  return one.costMicros - other.costMicros;
}

function mistakeIn(call: WitnessedCall, { rows, reservedAt, settledAt }: Trail): string | undefined {
  const { contactedAt, answeredAt, costMicros, isUnreserved } = call;
  const exact = rows.filter(({ ending }) => ending.status === 'ok');
  const unconfirmed = rows.filter(({ ending }) => ending.status === 'unconfirmed');
  if (new Set(rows.map(({ id }) => id)).size < rows.length) return 'has two rows for one attempt';
  if (contactedAt !== undefined && !isUnreserved && reservedAt >= contactedAt)
    return 'was sent before its hold was durable';
  if (answeredAt !== undefined && call.tenant !== 'lenient' && settledAt >= answeredAt) {
    return 'was answered before its settlement was durable';
  }
  if (exact.length > 1 || exact.some((row) => row.costMicros !== costMicros)) return 'was not charged what it cost';
  if (!call.process.isDead && unconfirmed.length > 0) return 'is unconfirmed, though its gateway lived';
  if (call.stream !== undefined) return mistakeInStream(call, rows);
  if (!call.process.isDead) return costMicros === undefined || exact.length === 1 ? undefined : 'has no row';
  const isCovered = exact.length === 1 || unconfirmed.some((row) => row.estimated && row.costMicros >= costMicros);
  return costMicros === undefined || isUnreserved || isCovered ? undefined : 'was lost with its gateway';
}

/** The provider's own record of calls is the judge of the ledger. */
export function checkBooks(records: EventRecord[], calls: WitnessedCall[]): void {
  const trails = trailsOf(records);
  for (const call of calls) {
    const trail = trails.get(call.requestId) ?? { rows: [], reservedAt: Infinity, settledAt: Infinity };
    const mistake = mistakeIn(call, trail);
    if (mistake === undefined) continue;
    const rows = trail.rows.map(({ id, ending, costMicros }) => `${id} ${ending.status} ${costMicros}`);
    throw new Violation(BOOKS, `${call.requestId} ${mistake} (it cost ${call.costMicros ?? 0}; rows: ${rows})`);
  }
}
