import { describe, expect, it } from 'vitest';
import { Partition } from '../../test/simulation/partition.ts';
import { applyRecord } from './partition.ts';
import { decodeState, encodeState } from './snapshot.ts';
import { initialState } from './state.ts';

function pricesOf(packed: string) {
  return { summary: { source: 'prices.json', asOf: '2026-12-30', models: 1, sha256: packed }, packed };
}

function record(partition: Partition, packed: string, fields: object = {}) {
  return partition.configure({ kind: 'prices', prices: pricesOf(packed) }, { cell: 'organisation', ...fields });
}

function upgraded(): Partition {
  const partition = new Partition();
  partition.switchRules();
  return partition;
}

describe('V19: recorded price tables', () => {
  it('are published once, and come back from the events and from a snapshot', () => {
    const partition = upgraded();
    const prices = { version: 2, ...pricesOf('AAAA') };
    expect(record(partition, 'AAAA').entries).toEqual([{ kind: 'prices', ...prices }]);
    expect(record(partition, 'AAAA').events).toEqual([]);
    const replayed = initialState(0);
    for (const line of partition.lines) applyRecord(replayed, JSON.parse(line));
    for (const { cells } of [replayed, decodeState(encodeState(partition.state))]) {
      expect(cells.get('organisation').prices).toEqual(prices);
    }
  });

  it('are not replaced by an update that was worked out from earlier ones', () => {
    const partition = upgraded();
    record(partition, 'AAAA', { ifVersion: 0 });
    expect(record(partition, 'BBBB', { ifVersion: 0 }).reply).toMatchObject({ refusal: { code: 'conflict' } });
    expect(record(partition, 'BBBB', { ifVersion: 2 }).events).toEqual(['PricesChanged']);
  });

  it("are rejected under the first rules, and in a tenant's cell", () => {
    expect(record(new Partition(), 'AAAA').events).toEqual(['Rejected']);
    expect(record(upgraded(), 'AAAA', { cell: 'tenant:acme' }).events).toEqual(['Rejected']);
  });
});
