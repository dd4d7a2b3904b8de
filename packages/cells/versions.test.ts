import { describe, expect, it } from 'vitest';
import { Partition } from '../../test/simulation/partition.ts';
import { limit } from '../../test/simulation/samples.ts';
import { openRecord } from '../contracts/chain.ts';
import { COMMAND_VERSION } from '../contracts/commands.ts';
import { RULES_VERSION, UnknownVersionError } from '../contracts/rules.ts';
import { applyRecord } from './partition.ts';
import { decodeState, encodeState } from './snapshot.ts';
import { initialState } from './state.ts';

const LIMITS = [
  limit({ id: 'day', window: 'day', amount: 100 }),
  limit({ id: 'rate', scope: 'user', rate: 'minute', unit: 'tokens', amount: 600 }),
];
const ANN = { user: 'ann' };

describe('A switch of rules', () => {
  it('is the last record of the old rules, and is told to the directory', () => {
    const partition = Partition.with(LIMITS);
    const { entries, sealed } = partition.switchRules(2);
    expect(sealed.events).toEqual([{ type: 'RulesSwitched', rules: 2 }]);
    expect(entries).toEqual([{ kind: 'rules', version: 3, partition: 0, rules: 2 }]);
    partition.reserve('a', 1);
    expect(partition.lines.map((line) => openRecord(line).rules)).toEqual([1, 1, 1, 2]);
  });

  it('is idempotent, and never goes back', () => {
    const partition = Partition.with(LIMITS);
    partition.switchRules(2);
    for (const rules of [2, 1]) {
      expect(partition.switchRules(rules)).toMatchObject({
        events: [],
        entries: [],
        reply: { entries: [{ rules: 2 }] },
      });
    }
  });

  it('leaves open holds to be settled, by commands of either version', () => {
    const partition = Partition.with(LIMITS);
    for (const id of ['a', 'b']) partition.reserve(id, 30);
    partition.switchRules(2);
    partition.settle('a', 5, { v: 1 });
    partition.settle('b', 7, { v: 2 });
    expect(partition.limits()[0]).toMatchObject({ spent: 12, held: 0 });
    expect(partition.lines.slice(-2).map((line) => openRecord(line).command.v)).toEqual([1, 2]);
  });

  it('must come before commands of the newer version', () => {
    const { reply } = Partition.with(LIMITS).reserve('a', 1, { v: 2 });
    expect(reply).toEqual({ outcome: 'rejected', reason: 'needs newer rules' });
  });

  it('does not exist in version 1', () => {
    const { reply } = new Partition().send('SwitchRules', { v: 1, cell: 'partition', rules: 2 });
    expect(reply).toEqual({ outcome: 'rejected', reason: 'invalid type' });
  });
});

describe('The events of rules 2', () => {
  function history(rules: number): Partition {
    const partition = Partition.with(LIMITS);
    partition.switchRules(rules);
    partition.reserve('a', 30, { labels: ANN });
    partition.record('b', 5, { labels: partition.labels('b', ANN) });
    const labels = { tenant: 'acme' };
    partition.send('Adjust', { actor: 'finance', reason: 'credit', at: partition.time, labels, costMicros: -2 });
    return partition;
  }
  const countersIn = ({ lines }: Partition) => lines.slice(-3).map((line) => openRecord(line).events[0].counters);

  it('name the counters that they move, as those of rules 1 do not', () => {
    const day = { key: '\ntenant\nday\nmicros\n\n\n' };
    const rate = { key: '\nuser\nper-minute\ntokens\n\n\nann', refill: 600 };
    expect(countersIn(history(2))).toEqual([[day, rate], [day, rate], [day]]);
    expect(countersIn(history(1))).toEqual([undefined, undefined, undefined]);
  });

  it('move the same figures as those of rules 1, in a cell that knows no limits', () => {
    const state = initialState(0);
    const records = history(2).lines.slice(2).map(openRecord);
    for (const [index, record] of records.entries()) applyRecord(state, { ...record, seq: index + 1 });
    expect(state.cells.get('tenant:acme').tenant).toBeUndefined();
    expect(state.cells.get('tenant:acme').counters).toEqual(history(1).cell.counters);
  });
});

describe('What a later build wrote halts the cells, and leaves no record', () => {
  it.each([
    ['a command', 'Tick', { v: COMMAND_VERSION + 1 }],
    ['a command of a type that this build lacks', 'Grant', { v: COMMAND_VERSION + 1 }],
    ['a switch', 'SwitchRules', { v: 2, cell: 'partition', rules: RULES_VERSION + 1 }],
  ])('if it is %s', (_, type, fields) => {
    const partition = new Partition();
    expect(() => partition.send(type, fields)).toThrow(UnknownVersionError);
    expect(partition.state).toEqual(initialState(0));
  });

  it.each([
    { rules: RULES_VERSION + 1 },
    { events: [{ type: 'Taxed' }] },
    { events: [{ type: 'RulesSwitched', rules: RULES_VERSION + 1 }] },
  ])('if it is a record with %j', (fields) => {
    const record = { ...openRecord(Partition.with([]).lines[0]), ...fields };
    expect(() => applyRecord(initialState(0), record)).toThrow(UnknownVersionError);
  });

  it('if it is a snapshot', () => {
    expect(() => decodeState(encodeState(initialState(0, RULES_VERSION + 1)))).toThrow(UnknownVersionError);
  });
});
