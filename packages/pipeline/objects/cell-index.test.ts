import { expect, it } from 'vitest';
import { MAX_KEYS_IN_A_READ } from '../../contracts/objects.ts';
import { RULES_VERSION } from '../../contracts/rules.ts';
import { CellIndex } from './cell-index.ts';

it('shares one round among small look-ups, and keeps none of them waiting for a large one', async () => {
  const asked: string[][] = [];
  const client = {
    rulesAt: () => ({ keepsObjects: true }),
    readAt(_partition, _cell, { keys }) {
      asked.push(keys);
      return keys.includes('large') ? new Promise(() => {}) : { objects: [], droppedThrough: {} };
    },
  };
  const index = new CellIndex(client, { partitions: 1, rules: RULES_VERSION });
  void index.ofEveryone(['large', ...Array.from({ length: MAX_KEYS_IN_A_READ }, (_, at) => `${at}`)]);
  await Promise.all([index.ofEveryone(['a']), index.ofEveryone(['b'])]);
  expect(asked.slice(1)).toEqual([['a', 'b']]);
});
