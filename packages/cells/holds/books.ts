/** Applies the events of a hold's life to the cell's table of holds, and sends their amounts to the budget machine. */
import type { Charge, EndedCall } from '../../contracts/calls.ts';
import type { CommandOf } from '../../contracts/commands.ts';
import type { CounterRef, EventOf } from '../../contracts/events.ts';
import { IDLE_REQUEST_MS, MAX_EXPIRED_HOLDS } from '../bounds.ts';
import { budgetsNamed, budgetsOfHold, moveBudgets } from '../budgets/budgets.ts';
import { type Amounts, difference, hasWindowEnded } from '../budgets/counters.ts';
import type { BudgetEvent } from '../budgets/machine.ts';
import type { UnreservedSpend } from '../budgets/matching.ts';
import { forgetTime } from '../decision.ts';
import { assertThat } from '../invariants.ts';
import { withLines } from '../jobs/rest.ts';
import { type Cell, consumedAmounts, type Hold, heldAmounts, NEVER, usedOutputOf } from '../state.ts';

export const NOTHING: Amounts = { micros: 0, tokens: 0, calls: 0 };

export function chargedAmounts(charge: Charge | undefined): Amounts {
  if (charge === undefined) return NOTHING;
  return { micros: charge.costMicros, tokens: charge.usage.inputTokens + charge.usage.outputTokens, calls: 1 };
}

export function spendOfCall({ labels, at, charge }: EndedCall): UnreservedSpend {
  return { labels, at, amounts: chargedAmounts(charge) };
}

export function spendOfAdjustment({ labels, at, costMicros }: CommandOf<'Adjust'>): UnreservedSpend {
  return { labels, at, amounts: { ...NOTHING, micros: costMicros } };
}

export function openHold(
  cell: Cell,
  command: CommandOf<'Reserve'>,
  event: EventOf<'Reserved'>,
  counters: CounterRef[],
  now: number,
): void {
  assertThat(!cell.holds.has(command.id), cell, 'a hold is opened once');
  const hold: Hold = {
    at: now,
    expiresAt: now + command.leaseMs,
    forgetAt: forgetTime(command, now),
    labels: command.labels,
    demand: command.demand,
    outputLimit: event.outputLimit,
    outputTokens: event.heldOutputTokens,
    micros: event.heldMicros,
    counters: counters.map(({ key }) => key),
    last: command.caps === undefined,
    wouldRefuse: event.wouldRefuse,
  };
  const { tokensPerSecond, choices, slice } = command.demand;
  if (tokensPerSecond !== undefined)
    hold.leaseTokens = Math.ceil((tokensPerSecond * command.leaseMs) / 1_000) * choices;
  if (slice !== undefined) hold.caps = command.caps;
  if (event.drawn !== undefined) hold.drawn = event.drawn;
  moveBudgets(cell, budgetsNamed(cell, counters, now), { type: 'reserve', amounts: heldAmounts(hold), now });
  cell.holds.set(command.id, hold);
  if (command.job !== undefined) giveToJob(cell, command.id, command.job);
  cell.nextExpiry = Math.min(cell.nextExpiry, hold.expiresAt);
}

export function giveToJob(cell: Cell, holdId: string, { id, number, organisationId }: NonNullable<Hold['job']>): void {
  const hold = cell.holds.get(holdId);
  assertThat(hold !== undefined && hold.job === undefined, cell, 'a job takes only an open hold that has no job');
  hold.job = { id, number, organisationId };
  hold.expiresAt = NEVER;
  cell.jobHolds.set(id, [...(cell.jobHolds.get(id) ?? []), holdId]);
  const job = cell.jobs.get(id);
  if (job !== undefined && organisationId !== undefined) cell.jobs.set(id, { ...job, isShared: true });
}

function takeFromJob(cell: Cell, holdId: string, job: string): void {
  const others = (cell.jobHolds.get(job) ?? []).filter((id) => id !== holdId);
  if (others.length === 0) cell.jobHolds.delete(job);
  else cell.jobHolds.set(job, others);
}

export function resizeHold(cell: Cell, event: EventOf<'Resized'>, now: number): void {
  const { rest, lines, charged = NOTHING } = event;
  const hold = cell.holds.get(event.hold);
  assertThat(hold?.demand.calls !== undefined, cell, 'only an open hold of many lines is resized');
  const before = heldAmounts(hold);
  hold.demand = { ...hold.demand, inputTokens: rest.inputTokens, calls: rest.calls };
  hold.outputTokens = rest.outputTokens;
  hold.micros = rest.micros;
  if (lines !== undefined) hold.settled = withLines(hold.settled ?? {}, lines);
  const held = difference(heldAmounts(hold), before);
  moveBudgets(cell, budgetsOfHold(cell, hold, now), { type: 'resize', held, charged, now });
}

export function extendHold(cell: Cell, command: CommandOf<'Extend'>, event: EventOf<'Extended'>, now: number): void {
  const hold = cell.holds.get(command.id);
  assertThat(hold !== undefined, cell, 'only an open hold can be extended');
  const { meter, slice } = command;
  hold.expiresAt = Math.max(hold.expiresAt, now + command.leaseMs);
  if (meter === undefined) return;
  if (meter.usage.outputTokens >= usedOutputOf(hold)) hold.used = meter;
  if (slice === undefined) return;
  const held = heldAmounts(hold);
  const consumed = consumedAmounts(hold);
  const move = (type: 'grow' | 'consume', amounts: Amounts): void =>
    void moveBudgets(cell, budgetsOfHold(cell, hold, now), { type, amounts, now });
  hold.outputTokens = event.heldOutputTokens ?? hold.outputTokens;
  hold.micros = event.heldMicros ?? hold.micros;
  hold.consumedTokens = Math.min(usedOutputOf(hold), hold.outputTokens);
  if (event.heldMicros !== undefined) move('grow', difference(heldAmounts(hold), held));
  move('consume', difference(consumedAmounts(hold), consumed));
}

export function closeHold(
  cell: Cell,
  { id, charge, ending }: Pick<EndedCall, 'id' | 'charge' | 'ending'>,
  now: number,
): Hold {
  const hold = cell.holds.get(id);
  assertThat(hold !== undefined, cell, 'only an open hold can end');
  const held = heldAmounts(hold);
  const consumed = consumedAmounts(hold);
  const event: BudgetEvent =
    charge === undefined
      ? { type: 'release', held, consumed, admittedAt: hold.at, now }
      : { type: 'settle', held, consumed, charged: chargedAmounts(charge), admittedAt: hold.at, now };
  const isRequestOver = hold.last && ending.status === 'ok';
  for (const { ref, counter } of moveBudgets(cell, budgetsOfHold(cell, hold, now), event)) {
    const isOwnCounter = counter.holds === 0 && counter.idleMs === IDLE_REQUEST_MS && !hasWindowEnded(counter, now);
    if (isRequestOver && isOwnCounter) cell.counters.delete(ref.key);
  }
  cell.holds.delete(id);
  if (hold.job !== undefined) takeFromJob(cell, id, hold.job.id);
  cell.finished.set(id, hold.forgetAt);
  return hold;
}

export function expireHold(cell: Cell, call: EndedCall, now: number): void {
  cell.expired.set(call.id, { hold: closeHold(cell, call, now), call, expiredAt: now });
  // The call is not finished, since a Record may still correct it.
  cell.finished.delete(call.id);
  if (cell.expired.size > MAX_EXPIRED_HOLDS) cell.expired.delete(cell.expired.keys().next().value ?? '');
}

export function correctHold(cell: Cell, { before, call }: EventOf<'Corrected'>, now: number): void {
  const expired = cell.expired.get(call.id);
  assertThat(expired !== undefined, cell, 'only an expired hold can be corrected');
  const { hold, expiredAt } = expired;
  const amounts = { before: chargedAmounts(before.charge), after: chargedAmounts(call.charge) };
  moveBudgets(cell, budgetsOfHold(cell, hold, now), {
    type: 'correct',
    ...amounts,
    admittedAt: hold.at,
    expiredAt,
    now,
  });
  cell.expired.delete(call.id);
  cell.finished.set(call.id, hold.forgetAt);
}
