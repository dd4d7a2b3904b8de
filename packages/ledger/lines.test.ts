import fc from 'fast-check';
import { expect, it } from 'vitest';
import { totalMicros } from '../pricing/cost.ts';
import { linesOfCharge } from './lines.ts';

const TOKENS = { usage: { inputTokens: 1_000, outputTokens: 100 }, rates: { input: 2, output: 10 } };
const anyLine = fc.record({
  meter: fc.constant('meter'),
  quantity: fc.nat(1_000_000),
  rate: fc.nat(50_000).map((thousandths) => thousandths / 1_000),
});

it('gives lines that add up to the cost, each within a micro-dollar of its price unless the cost was cut', () => {
  const property = fc.property(fc.array(anyLine), fc.option(fc.nat(10_000_000)), (lines, heldMicros) => {
    const costMicros = Math.min(totalMicros(lines), heldMicros ?? Infinity);
    const costed = linesOfCharge({ ...TOKENS, lines, costMicros, estimated: true });
    expect(costed.reduce((sum, line) => sum + line.costMicros, 0)).toBe(costMicros);
    expect(costed).toMatchObject(lines);
    for (const line of costed) {
      expect(line.costMicros).toBeGreaterThanOrEqual(heldMicros === null ? totalMicros([line]) - 1 : 0);
      expect(line.costMicros).toBeLessThanOrEqual(totalMicros([line]));
    }
  });
  fc.assert(property, { seed: 16 });
});

it('names the fees of a whole hold that rules 1 charged', () => {
  expect(linesOfCharge({ ...TOKENS, costMicros: 53_000, estimated: true })).toEqual([
    { meter: 'input', quantity: 1_000, rate: 2, costMicros: 2_000 },
    { meter: 'output', quantity: 100, rate: 10, costMicros: 1_000 },
    { meter: 'heldFees', quantity: 1, rate: 50_000, costMicros: 50_000 },
  ]);
});
