/**
 * The budget machine, which admits calls and moves all money. Its context holds every budget that one command concerns,
 * because a call takes all of its limits or none. That also makes one transition enough for a command.
 */
import { type AnyActorScope, assign, createActor, type ExtractEvent, type SnapshotFrom, setup } from 'xstate';
import type { CounterRef } from '../../contracts/events.ts';
import type { Zone } from '../../contracts/settings.ts';
import type { Counter, Gate } from '../state.ts';
import { type Amounts, hasWindowEnded, isPrepaid, newCounter, paidPart, refundable, revised } from './counters.ts';

/** A limit, and what has been spent and is held against it, in the counter's unit. */
export interface Budget {
  ref: CounterRef;
  limit: number;
  counter: Counter;
}

interface EndingHold {
  held: Amounts;
  consumed: Amounts;
  admittedAt: number;
  now: number;
}

export type BudgetEvent =
  | { type: 'reserve'; amounts: Amounts; now: number }
  /** Adds to a hold. */
  | { type: 'grow'; amounts: Amounts; now: number }
  /** A stream has used this much more of its hold, which a bucket now counts as spent. */
  | { type: 'consume'; amounts: Amounts; now: number }
  | ({ type: 'settle'; charged: Amounts } & EndingHold)
  | ({ type: 'release' } & EndingHold)
  /** A hold of many lines changes by `held`, and stays open. No bucket of calls counts such a hold. */
  | { type: 'resize'; held: Amounts; charged: Amounts; now: number }
  /** Replaces the charge of a hold that expired. */
  | { type: 'correct'; before: Amounts; after: Amounts; admittedAt: number; expiredAt: number; now: number }
  /** Adds or takes back spend that had no hold. */
  | { type: 'adjust'; amounts: Amounts; now: number }
  | { type: 'endWindows'; zone: Zone | undefined; now: number }
  /** Each bucket keeps its level, and from now on drains by its `ref.refill`. */
  | { type: 'changeRates' }
  | { type: 'suspend' }
  | { type: 'resume' };

interface BudgetContext {
  budgets: Budget[];
}

export function fits({ limit, counter }: Budget, amounts: Amounts): boolean {
  const amount = amounts[counter.unit];
  return amount === 0 || counter.spent + counter.held + amount <= limit;
}

function withHold(counter: Counter, amounts: Amounts, now: number): Counter {
  const { unit, spent, held, holds, drain } = counter;
  if (isPrepaid(counter)) return revised(counter, now, { spent: spent + amounts[unit], held, holds: holds + 1, drain });
  return revised(counter, now, { spent, held: held + amounts[unit], holds: holds + 1, drain });
}

function withHeld(counter: Counter, amount: number, now: number): Counter {
  const { spent, held, holds, drain } = counter;
  return revised(counter, now, { spent, held: held + amount, holds, drain });
}

function withSpend(counter: Counter, amount: number, now: number): Counter {
  const spent = Math.min(Math.max(0, counter.spent + amount), Number.MAX_SAFE_INTEGER);
  // A full bucket carries no part of a unit over.
  const drain = spent === 0 && counter.drain?.carry ? { ...counter.drain, carry: 0 } : counter.drain;
  return revised(counter, now, { spent, held: counter.held, holds: counter.holds, drain });
}

function withChargeReplaced(counter: Counter, before: number, after: number, chargedAt: number, now: number): Counter {
  return withSpend(counter, Math.max(after - before, -refundable(counter, before, now - chargedAt)), now);
}

function withHoldEnded(counter: Counter, hold: EndingHold, charge: number): Counter {
  const { unit, spent, held, holds, drain } = counter;
  const paid = paidPart(counter, hold.held, hold.consumed);
  const freed = revised(counter, hold.now, { spent, held: held - (hold.held[unit] - paid), holds: holds - 1, drain });
  return withChargeReplaced(freed, paid, charge, hold.admittedAt, hold.now);
}

/** An action that gives each budget a new counter, on one type of event. */
function assignCounters<Type extends BudgetEvent['type']>(
  next: (budget: Budget, event: ExtractEvent<BudgetEvent, Type>) => Counter,
) {
  return assign<BudgetContext, BudgetEvent, undefined, BudgetEvent, never>(({ context, event }) => {
    return {
      budgets: context.budgets.map((budget) => ({
        ref: budget.ref,
        limit: budget.limit,
        counter: next(budget, event as ExtractEvent<BudgetEvent, Type>),
      })),
    };
  });
}

const budgetMachine = setup({
  types: { context: {} as BudgetContext, events: {} as BudgetEvent },
  guards: {
    allFit: ({ context, event }) =>
      'amounts' in event && context.budgets.every((budget) => fits(budget, event.amounts)),
  },
  actions: {
    hold: assignCounters<'reserve'>(({ counter }, { amounts, now }) => withHold(counter, amounts, now)),
    holdMore: assignCounters<'grow'>(({ counter }, { amounts, now }) => withHeld(counter, amounts[counter.unit], now)),
    chargeBuckets: assignCounters<'consume'>(({ counter }, { amounts, now }) => {
      const amount = counter.drain === undefined ? 0 : amounts[counter.unit];
      return withSpend(withHeld(counter, -amount, now), amount, now);
    }),
    chargeHold: assignCounters<'settle'>(({ counter }, hold) =>
      withHoldEnded(counter, hold, hold.charged[counter.unit]),
    ),
    freeHold: assignCounters<'release'>(({ counter }, hold) => withHoldEnded(counter, hold, 0)),
    resizeHold: assignCounters<'resize'>(({ counter }, { held, charged, now }) =>
      withSpend(withHeld(counter, held[counter.unit], now), charged[counter.unit], now),
    ),
    replaceCharge: assignCounters<'correct'>(({ counter }, { before, after, admittedAt, expiredAt, now }) => {
      const chargedAt = isPrepaid(counter) ? admittedAt : expiredAt;
      return withChargeReplaced(counter, before[counter.unit], after[counter.unit], chargedAt, now);
    }),
    addSpend: assignCounters<'adjust'>(({ counter }, { amounts, now }) =>
      withSpend(counter, amounts[counter.unit], now),
    ),
    startWindows: assignCounters<'endWindows'>(({ ref, counter }, { zone, now }) =>
      hasWindowEnded(counter, now) ? newCounter(ref, zone, now) : counter,
    ),
    setRates: assignCounters<'changeRates'>(({ ref: { refill = 0 }, counter }) => ({
      ...counter,
      drain: counter.drain && { ...counter.drain, amount: refill },
    })),
  },
}).createMachine({
  id: 'budget',
  context: { budgets: [] },
  initial: 'open',
  states: {
    open: {
      on: {
        reserve: { guard: 'allFit', actions: 'hold' },
        grow: { guard: 'allFit', actions: 'holdMore' },
        suspend: 'suspended',
      },
    },
    suspended: { on: { resume: 'open' } },
  },
  // A suspended tenant's running calls still end, and its time still passes.
  on: {
    consume: { actions: 'chargeBuckets' },
    settle: { actions: 'chargeHold' },
    release: { actions: 'freeHold' },
    resize: { actions: 'resizeHold' },
    correct: { actions: 'replaceCharge' },
    adjust: { actions: 'addSpend' },
    endWindows: { actions: 'startWindows' },
    changeRates: { actions: 'setRates' },
  },
});

/**
 * xstate's `transition` makes an actor for each call, only to pass its scope to `machine.transition`: 11.5 µs against
 * 4.9. This machine has no effects, so one scope that does nothing serves every call.
 */
function inertScope(): AnyActorScope {
  const self = createActor(budgetMachine);
  const ignore = (): void => {};
  const effects = { logger: ignore, defer: ignore, emit: ignore, stopChild: ignore, actionExecutor: ignore };
  return { self, system: self.system, id: self.id, sessionId: self.sessionId, ...effects };
}

const INERT_SCOPE = inertScope();

const SNAPSHOTS = {
  open: budgetMachine.resolveState({ value: 'open', context: { budgets: [] } }),
  suspended: budgetMachine.resolveState({ value: 'suspended', context: { budgets: [] } }),
};

/** Gives what `resolveState` would, without walking the machine's states again: 0.06 µs against 1.3. */
function restore(gate: Gate, budgets: Budget[]): SnapshotFrom<typeof budgetMachine> {
  return { ...SNAPSHOTS[gate], context: { budgets } };
}

/** Whether the machine takes the event in this state and with these budgets. */
export function accepts(gate: Gate, budgets: Budget[], event: BudgetEvent): boolean {
  return restore(gate, budgets).can(event);
}

/** A pure transition. An event that the machine does not take gives back the same list of budgets. */
export function applyToBudgets(gate: Gate, budgets: Budget[], event: BudgetEvent): { gate: Gate; budgets: Budget[] } {
  const { value, context } = budgetMachine.transition(restore(gate, budgets), event, INERT_SCOPE);
  return { gate: value, budgets: context.budgets };
}
