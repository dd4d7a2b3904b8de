import { describe, expect, it } from 'vitest';
import { newCounter } from './counters.ts';
import { accepts, applyToBudgets, type Budget, type BudgetEvent } from './machine.ts';

const MINUTE_MS = 60_000;

function budget(period: string, unit: string, limit: number, figures = {}): Budget {
  const ref = { key: `\ntenant\n${period}\n${unit}\n\n\n`, refill: limit };
  return Object.freeze({ ref, limit, counter: Object.freeze({ ...newCounter(ref, undefined, 0), ...figures }) });
}

const amounts = (micros: number, tokens = 0) => ({ micros, tokens, calls: 1 });
const reserve = (micros: number, tokens = 0): BudgetEvent => ({
  type: 'reserve',
  amounts: amounts(micros, tokens),
  now: 0,
});

function figuresAfter(budgets: Budget[], event: BudgetEvent, gate = 'open') {
  return applyToBudgets(gate, budgets, event).budgets.map(({ counter }) => [counter.spent, counter.held]);
}

describe('The budget machine', () => {
  it('holds a call in every budget, or in none', () => {
    const budgets = [budget('day', 'micros', 100, { spent: 50, held: 20 }), budget('day', 'tokens', 10)];
    expect(figuresAfter(budgets, reserve(30, 10)).flat()).toEqual([50, 50, 0, 10]);
    for (const event of [reserve(31, 10), reserve(30, 11)]) {
      expect(accepts('open', budgets, event)).toBe(false);
      expect(applyToBudgets('open', budgets, event).budgets).toBe(budgets);
    }
  });

  it('charges a bucket of calls at admission', () => {
    expect(figuresAfter([budget('per-minute', 'calls', 5)], reserve(0))).toEqual([[1, 0]]);
  });

  it.each([
    [{ type: 'settle', held: amounts(30), charged: amounts(7), admittedAt: 0, now: 0 }, [57, 0]],
    [{ type: 'release', held: amounts(30), admittedAt: 0, now: 0 }, [50, 0]],
    [{ type: 'correct', before: amounts(20), after: amounts(5), admittedAt: 0, expiredAt: 0, now: 0 }, [35, 30]],
    [{ type: 'adjust', amounts: amounts(-80), now: 0 }, [0, 30]],
    [{ type: 'endWindows', zone: undefined, now: MINUTE_MS - 1 }, [50, 30]],
    [{ type: 'endWindows', zone: undefined, now: MINUTE_MS }, [0, 0]],
  ])('moves its figures on %j, also while suspended', (event, figures) => {
    const budgets = [budget('minute', 'micros', 100, { spent: 50, held: 30, holds: 1 })];
    for (const gate of ['open', 'suspended']) expect(figuresAfter(budgets, event, gate)).toEqual([figures]);
  });

  it('admits nothing from a suspension until it is resumed', () => {
    const { gate } = applyToBudgets('open', [], { type: 'suspend' });
    expect(accepts(gate, [], reserve(0))).toBe(false);
    expect(accepts(applyToBudgets(gate, [], { type: 'resume' }).gate, [], reserve(0))).toBe(true);
  });
});
