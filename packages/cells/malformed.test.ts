import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Partition } from '../../test/simulation/partition.ts';
import { playScript } from '../../test/simulation/script.ts';
import { ChainReader } from '../contracts/chain.ts';
import { MAX_COMMAND_BYTES } from '../contracts/commands.ts';
import { readCommand } from '../contracts/read-command.ts';
import { applyRecord, handleCommand } from './partition.ts';
import { decodeState, encodeState } from './snapshot.ts';
import { initialState } from './state.ts';

const NUMBERS = [0, 1, -1, 0.5, 1e-320, 128, 1e6, 86_400_000, 1e9, 253_402_300_799_999, Number.MAX_SAFE_INTEGER];
const STRINGS = [
  '',
  '__proto__',
  'constructor',
  '\0',
  '\ud800',
  'first1',
  'slow',
  'organisation',
  'partition',
  'total',
];

/** Replaces one value of the command: mostly with another of its type, so that the result is often still valid. */
function mutated(text, place, choice) {
  const leaves = [...text.matchAll(/(?<=:)(?:-?[\d.]+|"[^"]*"|true|false)/g)];
  const { 0: leaf, index } = leaves[1 + (place % (leaves.length - 1))] ?? leaves[0];
  const values = choice % 8 === 0 ? [null, [], {}, true] : leaf[0] === '"' ? STRINGS : NUMBERS;
  return text.slice(0, index) + JSON.stringify(values[(choice >> 3) % values.length]) + text.slice(index + leaf.length);
}

describe('A malformed command', () => {
  const note = (details) =>
    `{"v":1,"cell":"tenant:acme","id":"a","sentAt":1,"type":"Note","kind":"k","details":${details}}`;

  it.each([
    ['not JSON', '{"v":1'],
    ['invalid command', 'null'],
    ['invalid type', '{"v":1,"type":"Steal"}'],
    ['invalid details.a', note('{"a":"\\u0000"}')],
    ['too large', note(`{"a":"${'€'.repeat(MAX_COMMAND_BYTES / 3)}"}`)],
    ['nested too deeply', note(`{"__proto__":${'['.repeat(50_000)}${']'.repeat(50_000)}}`)],
    ['sent to the wrong cell', '{"v":1,"cell":"tenant:acme","id":"a","sentAt":1,"type":"Probe","leaseMs":1}'],
  ])('is rejected as %s, and changes no cell', (reason, text) => {
    const partition = Partition.with([]);
    const before = [...encodeState(partition.state)].slice(1);
    expect(partition.sendText(text).sealed.events).toEqual([{ type: 'Rejected', reason }]);
    expect([...encodeState(partition.state)].slice(1)).toEqual(before);
  });

  it('is judged by its text, also when its sender passes the value', () => {
    const tick = { v: 1, cell: 'partition', id: 'a', sentAt: 1, type: 'Tick' };
    for (const command of [tick, { ...tick, extra: undefined }, { ...tick, sentAt: Number.NaN }]) {
      const text = JSON.stringify(command);
      expect(readCommand(text, command)).toMatchObject(readCommand(text));
    }
  });

  it('gives the same records whether or not its sender passes the value', () => {
    const { commands, lines } = playScript();
    const state = initialState(0);
    const sealed = commands.flatMap(({ text, appendTime }, offset) => {
      const read = readCommand(text, text.endsWith('}') ? JSON.parse(text) : undefined);
      return handleCommand(state, read, { epoch: 1, offset, appendTime }).sealed?.line ?? [];
    });
    expect(sealed).toEqual(lines);
  });

  it('never stops the cells, whatever its values, nor does a valid one with extreme values', () => {
    const { commands } = playScript();
    const mutations = fc.array(fc.noBias(fc.tuple(fc.nat(commands.length - 1), fc.nat(999), fc.nat(999))), {
      minLength: 25,
    });
    const property = fc.property(mutations, (chosen) => {
      const partition = new Partition();
      for (const [offset, { appendTime, text }] of commands.entries()) {
        const mutation = chosen.find(([target]) => target === offset);
        partition.time = appendTime;
        // A switch to unknown rules is meant to stop them.
        const isMutable = text.endsWith('}') && !text.includes('SwitchRules');
        partition.sendText(mutation && isMutable ? mutated(text, mutation[1], mutation[2]) : text);
      }
      const state = initialState(0);
      const chain = new ChainReader(0);
      for (const line of partition.lines) applyRecord(state, chain.accept(line));
      expect([...encodeState(state)]).toEqual([...encodeState(partition.state)]);
      expect(decodeState(encodeState(state))).toEqual(state);
    });
    fc.assert(property, { seed: 5, numRuns: 40 });
  });
});
