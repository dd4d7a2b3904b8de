import fc from 'fast-check';
import { expect, it } from 'vitest';
import { OffsetTracker } from './offset-tracker.ts';

it('knows what is done, in any order and through a commit', () => {
  const stretches = fc.array(fc.tuple(fc.nat(60), fc.nat(4)), { maxLength: 60 });
  const property = fc.property(fc.nat(10), stretches, (start, finished) => {
    const tracker = new OffsetTracker(start);
    for (const [from, length] of finished) tracker.finish(from, from + length);
    const expected = Array.from({ length: 70 }, (_, offset) => {
      return offset < start || finished.some(([from, length]) => offset >= from && offset < from + length);
    });
    const restored = OffsetTracker.restore(tracker.checkpoint(123));
    expect(restored.sinceMs).toBe(123);
    expect(restored.tracker.offset).toBe(expected.indexOf(false));
    expect(expected.map((_, offset) => restored.tracker.isDone(offset))).toEqual(expected);
  });
  fc.assert(property, { seed: 7 });
});

it('fits 2,000 scattered open records into a commit, and offers none that a broker would refuse', () => {
  const tracker = new OffsetTracker(0);
  const gaps = fc.sample(fc.noBias(fc.integer({ min: 1, max: 30 })), { seed: 7, numRuns: 10_000 });
  let offset = 0;
  for (const [index, gap] of gaps.entries()) {
    tracker.finish(offset + 1, offset + 1 + gap);
    offset += 1 + gap;
    if (index === 2_000) expect(tracker.checkpoint(1)).toBeDefined();
  }
  expect(tracker.checkpoint(1)).toBeUndefined();
});

it.each(['', 'set by another tool', 'tollgate:1:5:AAAA'])(
  'takes only the offset from the metadata "%s"',
  (metadata) => {
    const { tracker } = OffsetTracker.restore({ offset: 5, metadata });
    expect([tracker.isDone(4), tracker.isDone(5), tracker.isDone(6)]).toEqual([true, false, false]);
  },
);
