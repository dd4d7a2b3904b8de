import { describe, expect, it } from 'vitest';
import { LEASE_MS, Partition } from '../../test/simulation/partition.ts';
import { limit, START } from '../../test/simulation/samples.ts';
import { openRecord } from '../contracts/chain.ts';
import { SWEEP_EVERY_MS } from './bounds.ts';
import { InvariantError } from './invariants.ts';
import { applyRecord } from './partition.ts';
import { decodeState, encodeState } from './snapshot.ts';

/** A partition with the open hold `a`, of 30. */
function withHold(): Partition {
  const partition = Partition.with([limit({ amount: 100 })]);
  partition.switchRules();
  partition.reserve('a', 30);
  return partition;
}

function sweepNow(partition: Partition) {
  partition.time += SWEEP_EVERY_MS;
  return partition.send('Note', { kind: 'test', details: {} });
}

function expectBroken(invariant: string, act: () => unknown): void {
  expect(act).toThrow(
    expect.objectContaining({ constructor: InvariantError, message: expect.stringContaining(invariant) }),
  );
}

describe('A wrong figure stops the cells before another record is written', () => {
  const settle = (partition) => partition.settle('a', 1);

  it.each([
    ['held is a safe integer, and never negative', { held: 29 }, settle],
    ['held is a safe integer, and never negative', { held: 30.5 }, settle],
    ['held is a safe integer, and never negative', { holds: 0 }, settle],
    ['nothing is held without a hold', { held: 31 }, settle],
    ['spent is a safe integer', { spent: 0.5 }, settle],
    ['spent is a safe integer', { spent: -1 }, (partition) => partition.reserve('b', 1)],
    ['held equals the sum of the open holds', { held: 31 }, sweepNow],
    ['held equals the sum of the open holds', { holds: 2 }, sweepNow],
  ])('%s, with %j', (invariant, figures, act) => {
    const partition = withHold();
    Object.assign([...partition.cell.counters.values()][0], figures);
    const records = partition.lines.length;
    expectBroken(invariant, () => act(partition));
    expect(partition.lines).toHaveLength(records);
  });

  it('as does a hold that has vanished', () => {
    const partition = withHold();
    partition.cell.holds.clear();
    expectBroken('tenant:acme: held equals the sum', () => sweepNow(partition));
  });
});

describe('A record that cannot follow from the state stops the cells', () => {
  const call = { id: 'unknown', at: START, labels: {}, ending: { status: 'ok' } };

  it.each([
    ['records are numbered without a gap', { seq: 9 }],
    ['time never runs backwards', { now: START - 1 }],
    ['commands are decided once, in order', { offset: 0 }],
    ['commands are decided once, in order', { epoch: 0 }],
    ['rules change only at a switch', { rules: 1 }],
    ['only an open hold can end', { events: [{ type: 'Settled', call }] }],
    ['only an expired hold can be corrected', { events: [{ type: 'Corrected', before: call, call }] }],
    ['an event names the counters', { events: [{ type: 'Recorded', call }] }],
    ['its own kind of command', { events: [{ type: 'Adjusted', counters: [] }] }],
    ['only a breaker', { events: [{ type: 'OutcomesCounted', outcomes: '1' }] }],
  ])('%s', (invariant, fields) => {
    const author = withHold();
    author.reserve('b', 1);
    expectBroken(invariant, () => applyRecord(withHold().state, { ...openRecord(author.lines.at(-1)), ...fields }));
  });

  it('a hold is opened once', () => {
    const { state, lines } = withHold();
    expectBroken('a hold is opened once', () => applyRecord(state, openRecord(lines.at(-1))));
  });

  it('a suspended tenant opens no hold', () => {
    const author = withHold();
    const reader = withHold();
    author.reserve('b', 1);
    reader.cell.gate = 'suspended';
    expectBroken('takes every recorded event', () => applyRecord(reader.state, openRecord(author.lines.at(-1))));
  });
});

describe('Valid commands whose holds do not add up stop nothing', () => {
  function holdPastSafeIntegers(): Partition {
    const partition = Partition.with([limit({ amount: 1, mode: 'observe' })]);
    partition.reserve('a', 1);
    for (const id of ['b', 'c']) partition.reserve(id, 1, { demand: { feeMicros: Number.MAX_SAFE_INTEGER } });
    return partition;
  }

  function holdInEndedWindow(): Partition {
    const offsets = [
      [0, 86_400_000],
      [START, -86_400_000],
    ];
    const partition = Partition.with([limit({ amount: 9, window: 'day' })], START, { name: 'odd', offsets, until: 1 });
    partition.reserve('a', 5);
    return partition;
  }

  /** As a build that had no such flag saved it. */
  function withoutFlag(partition: Partition): Partition {
    const lines = [...encodeState(partition.state)].map((line) => line.replace(',"hasInexactHolds":true', ''));
    Object.assign(partition.state, decodeState(lines));
    return partition;
  }

  describe.each([
    ['decided by this build', (partition: Partition) => partition],
    ['found in an older snapshot', withoutFlag],
  ])('%s', (_, restore) => {
    it('when they pass 2^53', () => {
      const partition = restore(holdPastSafeIntegers());
      for (const id of ['b', 'c', 'a']) partition.release(id);
      expect(partition.limits()[0].held).not.toBe(0);
      expect(sweepNow(partition).events).toEqual(['Noted']);
    });

    it('when a time zone ends the day that admits them', () => {
      const partition = restore(holdInEndedWindow());
      partition.configure({ kind: 'zone', zone: { name: 'odd', offsets: [[0, 0]], until: 2 } });
      partition.reserve('b', 1);
      partition.release('a');
      expect(partition.limits()[0].held).toBe(-4);
      expect(partition.tickAfter(LEASE_MS).events).toEqual(['Expired']);
    });
  });
});
