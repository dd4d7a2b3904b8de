import fc from 'fast-check';
import { expect, it } from 'vitest';
import { sharePartitions } from './assignment.ts';

const claimsOf = (lists) => lists.map((partitions, index) => ({ memberId: `member-${index}`, partitions }));

it('gives every partition to one member, evenly, whatever they claim', () => {
  const lists = fc.array(fc.array(fc.nat(30)), { minLength: 1, maxLength: 15 });
  const property = fc.property(lists, fc.integer({ min: 1, max: 24 }), (claimed, count) => {
    const shares = sharePartitions(claimsOf(claimed), count).map(({ partitions }) => partitions);
    expect(shares.flat().sort((a, b) => a - b)).toEqual([...Array(count).keys()]);
    const sizes = shares.map(({ length }) => length);
    expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
  });
  fc.assert(property, { seed: 1 });
});

it('moves only what a newcomer takes, or what a leaver had', () => {
  const joined = sharePartitions(claimsOf([[0, 2, 4], [1, 3, 5], []]), 6);
  expect(joined).toEqual(
    claimsOf([
      [0, 2],
      [1, 3],
      [4, 5],
    ]),
  );
  expect(
    sharePartitions(
      claimsOf([
        [1, 3],
        [4, 5],
      ]),
      6,
    ),
  ).toEqual(
    claimsOf([
      [0, 1, 3],
      [2, 4, 5],
    ]),
  );
});
