import type { EventRecord } from '../../packages/contracts/events.ts';
import type { Limit } from '../../packages/contracts/limits.ts';
import { Violation } from './history.ts';
import { mayPassItsHold } from './workload.ts';

const CAP = 'a cap holds';
const MONEY = 'nobody with money is refused for long';

const minuteOf = (time: number): number => Math.floor(time / 60_000);

/** The checker's own sums for one cell: each attempt counts its hold until it ends, and then its charge. */
class Books {
  limits: Limit[] = [];
  readonly revoked = new Set<string>();
  readonly open = new Set<string>();
  /** What each call took out of a job's hold. */
  readonly drawn = new Map<string, { at: number; micros: number }>();
  /** The minutes that are lived again after the clock is set back, whose earlier spend the cell may have dropped. */
  readonly relived = new Set<number>();
  readonly #sums = new Map<string, number>();
  readonly #attempts = new Map<string, { user?: string; at: number; micros: number }>();

  used({ window }: Limit, user: string | undefined, at: number): number {
    return this.#sums.get(window === 'total' ? '' : `${user}${minuteOf(at)}`) ?? 0;
  }

  relive(firstMinute: number, endMinute: number): void {
    for (const key of this.#sums.keys()) {
      const minute = Number(/\d+$/.exec(key)?.[0]);
      if (!(minute >= firstMinute && minute < endMinute)) continue;
      this.#sums.delete(key);
      this.relived.add(minute);
    }
  }

  free(id: string): void {
    const { user, at } = this.attempt(id);
    this.count(id, user, at, 0);
    this.open.delete(id);
  }

  attempt(id: string) {
    return this.#attempts.get(id);
  }

  count(id: string, user: string | undefined, at: number, micros: number): void {
    const change = micros - (this.#attempts.get(id)?.micros ?? 0);
    this.#attempts.set(id, { user, at, micros });
    for (const key of ['', `${user}${minuteOf(at)}`]) {
      this.#sums.set(key, (this.#sums.get(key) ?? 0) + change);
    }
  }
}

/** What a call's own job holds of a limit is room for that call. */
function creditOf(books: Books, { window }: Limit, { draw, labels }, now: number): number {
  const source = books.open.has(draw) ? books.attempt(draw) : undefined;
  const isShared =
    window === 'total' ||
    (source !== undefined && source.user === labels.user && minuteOf(source.at) === minuteOf(now));
  return isShared ? (source?.micros ?? 0) : 0;
}

function checkGrant(books: Books, { command, now, cell }: EventRecord, heldMicros: number): void {
  const { id, labels } = command;
  if (books.revoked.has(labels.key)) throw new Violation(CAP, `${id} was let in with a revoked key`);
  books.count(id, labels.user, now, heldMicros);
  books.open.add(id);
  const passed = books.limits.find(
    (limit) => !limit.rate && books.used(limit, labels.user, now) - creditOf(books, limit, command, now) > limit.amount,
  );
  if (passed !== undefined) throw new Violation(CAP, `${id} took ${cell} past its limit "${passed.id}"`);
}

/** A hold grows in the window that admitted it. */
function checkGrowth(books: Books, { command: { id }, cell }: EventRecord, heldMicros: number): void {
  const { user, at } = books.attempt(id);
  books.count(id, user, at, heldMicros);
  const passed = books.limits.find((limit) => books.used(limit, user, at) > limit.amount);
  if (passed !== undefined) throw new Violation(CAP, `${id} grew ${cell} past its limit "${passed.id}"`);
}

/** A job's hold only passes money on: to its lines, to a call that draws on it, or back from one. It never makes any. */
function checkResize(books: Books, { command, events, cell, now }: EventRecord, { hold, rest }): void {
  const { user, at, micros } = books.attempt(hold);
  const charged = events.reduce((sum, { call }) => sum + (call?.charge?.costMicros ?? 0), 0);
  const back = command.type === 'Release' ? books.drawn.get(command.id) : undefined;
  const isSameWindow = back !== undefined && (cell === 'organisation' || minuteOf(back.at) === minuteOf(at));
  const most = command.type === 'Reserve' ? micros : micros - charged + (isSameWindow ? back.micros : 0);
  if (rest.micros > most) throw new Violation(CAP, `${hold} grew in ${cell} to ${rest.micros}, and not ${most}`);
  const draws = events.find(({ type }) => type === 'Reserved');
  if (draws) books.drawn.set(command.id, { at: now, micros: Math.min(micros, draws.heldMicros) });
  books.count(hold, user, at, rest.micros);
}

function checkRefusal(books: Books, { command, now }: EventRecord, { limit: row, needed }): void {
  const limit = books.limits.find(({ id }) => id === row.id);
  if (limit.rate !== undefined || (limit.window === 'minute' && books.relived.has(minuteOf(now)))) return;
  const used = books.used(limit, command.labels.user, now) - creditOf(books, limit, command, now);
  if (used + needed <= limit.amount || used !== row.spent + row.held) {
    throw new Violation(MONEY, `${command.id} was refused by ${JSON.stringify(row)}, of which ${used} was used`);
  }
}

/** An undone leap keeps the minute that it returns to and the one that it leaves. An operator's reset keeps only the second. */
function setBack(books: Books, { now, command }: EventRecord, from: number): void {
  if (command.actor !== undefined) books.relived.add(minuteOf(now));
  books.relive(minuteOf(now) + (command.actor === undefined ? 1 : 0), minuteOf(from));
}

/** No grant passes a limit, no refusal comes while there is room, and every hold ends. */
export function checkCaps(records: EventRecord[]): void {
  const cells = new Map<string, Books>();
  const partitions = new Map(records.map(({ cell, partition }) => [cell, partition]));
  for (const record of records) {
    const books = cells.get(record.cell) ?? new Books();
    cells.set(record.cell, books);
    for (const event of record.events) {
      if (event.type === 'TenantChanged' || event.type === 'OrganisationChanged') books.limits = event.after.limits;
      else if (event.type === 'KeyChanged' && event.after.revoked) books.revoked.add(event.name);
      else if (event.type === 'ClockSetBack') {
        for (const [cell, each] of cells)
          if (partitions.get(cell) === record.partition) setBack(each, record, event.from);
      } else if (event.type === 'Reserved') checkGrant(books, record, event.heldMicros);
      else if (event.type === 'Extended' && event.heldMicros) checkGrowth(books, record, event.heldMicros);
      else if (event.type === 'Resized') checkResize(books, record, event);
      else if (event.type === 'Freed') books.free(event.hold);
      else if (event.type === 'Refused' && event.refusal.limit) checkRefusal(books, record, event.refusal);
      else if (event.type !== 'Refused' && event.call !== undefined) {
        const { id, labels, at, charge } = event.call;
        // What `onLogDown: allow` let through counts in no window that has ended by the time that it is recorded.
        const isTooLate = event.type === 'Recorded' && minuteOf(at) < minuteOf(record.now);
        if (event.type !== 'Recorded' || charge)
          books.count(id, isTooLate ? 'nobody' : labels.user, at, charge?.costMicros ?? 0);
        books.open.delete(id);
      }
    }
  }
  for (const [cell, { open }] of cells) if (open.size > 0) throw new Violation(MONEY, `${cell} holds ${[...open]}`);
}

/** What the provider really billed, whatever the events say, is within the organisation's limit. */
export function checkPool(limits: Limit[], calls): void {
  const held = calls.filter((call) => call.isPooled && !call.isUnreserved && !mayPassItsHold(call));
  const billed = held.reduce((sum, { costMicros = 0 }) => sum + costMicros, 0);
  if (limits.some(({ amount }) => billed > amount)) throw new Violation(CAP, `the provider billed ${billed} in all`);
}
