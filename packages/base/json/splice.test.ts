import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { JsonNode } from './node.ts';
import { Splice } from './splice.ts';

const RUNS = { seed: 7, numRuns: 300 };
const awkward = fc.string({ unit: fc.constantFrom('"', '\\', '{', '}', '[', ']', ',', ':', ' ', 'ñ', '🦉', '\0') });
const value = fc.oneof(awkward, fc.jsonValue({ maxDepth: 3 }), fc.array(awkward));
const name = fc.constantFrom('a', 'b', 'c', 'd', 'e"', '10');
const indent = fc.constantFrom(0, 2, '\r\n\t');
const plain = (data) => JSON.parse(JSON.stringify(data));

function edited(text, edit) {
  const bytes = Buffer.from(text);
  const splice = new Splice(bytes);
  edit(splice, JsonNode.parse(bytes.toString('latin1')));
  return splice.apply().toString();
}

describe('a splice', () => {
  it('sets and removes members as editing the parsed object would', () => {
    fc.assert(
      fc.property(
        fc.dictionary(name, value),
        fc.dictionary(name, value),
        fc.array(name),
        indent,
        (fields, changes, names, space) => {
          const object = { ...fields, model: 'kept' };
          const removed = names.filter((key) => !(key in changes));
          const result = edited(JSON.stringify(object, null, space), (splice, root) => {
            for (const [key, change] of Object.entries(changes)) splice.set(root, key, JSON.stringify(change));
            splice.removeMembers(root, (key) => removed.includes(key));
          });
          const expected = Object.entries({ ...object, ...changes }).filter(([key]) => !removed.includes(key));
          expect(JSON.parse(result)).toEqual(plain(Object.fromEntries(expected)));
        },
      ),
      RUNS,
    );
  });

  it('removes any choice of items', () => {
    fc.assert(
      fc.property(fc.array(fc.tuple(fc.boolean(), value)), indent, (items, space) => {
        const result = edited(JSON.stringify(items, null, space), (splice, root) =>
          splice.removeItems(root, (item) => item.get(0).value),
        );
        expect(JSON.parse(result)).toEqual(plain(items.filter(([doomed]) => !doomed)));
      }),
      RUNS,
    );
  });

  it('adds after removing the last member, and to an empty object', () => {
    const result = edited('{"a":{ },"b":2 }', (splice, root) => {
      splice.set(root, 'c', '3');
      splice.removeMembers(root, (key) => key === 'b');
      splice.set(root.get('a'), 'x', '1');
      splice.set(root.get('a'), 'y', '2');
    });
    expect(result).toBe('{"a":{ "x":1,"y":2} ,"c":3}');
  });
});

it('a node gives the text of the value that the parser kept', () => {
  const root = JsonNode.parse(' {"a":[1], "\\u0061" : [ 12345678901234567891 , {"z":1.0,"10":2} ] }');
  expect(
    root
      .get('a')
      .asArray()
      .map((item) => item.raw()),
  ).toEqual(['12345678901234567891', '{"z":1.0,"10":2}']);
  expect(root.get('constructor').present).toBe(false);
});
