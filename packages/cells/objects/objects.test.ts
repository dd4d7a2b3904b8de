import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Partition } from '../../../test/simulation/partition.ts';
import { keySettings } from '../../../test/simulation/samples.ts';
import { openRecord } from '../../contracts/chain.ts';
import { detailsOfObjects, keyOfName, type NotedSizes, OBJECTS_NOTE } from '../../contracts/objects.ts';
import { applyRecord } from '../partition.ts';
import { decodeState, encodeState } from '../snapshot.ts';
import { emptyCell, initialState } from '../state.ts';
import { sweep } from '../sweep.ts';
import { MAX_OBJECTS, MAX_OBJECTS_IN_A_PARTITION } from './state.ts';
import { putObject } from './table.ts';

const TALK = { conversation: keyOfName('talk') };

/** Objects are written as `KIND:ID`. */
class Books extends Partition {
  constructor() {
    super();
    this.switchRules();
    this.setLimits([]);
    this.configure({ kind: 'key', name: 'app', settings: keySettings() });
  }

  note(
    objects: string[],
    { tenant = 'acme', isMade = true, ...sizes }: NotedSizes & { tenant?: string; isMade?: boolean } = {},
  ) {
    const noted = objects.map((each) => ({ kind: each.split(':')[0], id: each.split(':')[1], isMade }));
    return this.send('Note', {
      cell: `tenant:${tenant}`,
      kind: OBJECTS_NOTE,
      details: detailsOfObjects('openai', noted, sizes),
    });
  }

  answer(responseId: string, tokens: number): void {
    const id = `call-${this.commands.length}`;
    this.reserve(id, tokens, { labels: { provider: 'openai' } });
    this.settle(id, tokens, { ending: { status: 'ok', responseId } });
  }

  read(names: string[], cell = 'tenant:acme') {
    return this.send('Read', { cell, query: { kind: 'objects', keys: names.map(keyOfName) } }).reply.figures;
  }

  sizes(...names: string[]): (number | undefined)[] {
    return names.map((name) => this.read([name]).objects[0]?.tokens);
  }
}

describe("A cell's objects", () => {
  it("I9: are its own tenant's, and its partition names an owner who did more than use them", () => {
    const books = new Books();
    books.note(['container:shared'], { isMade: false });
    books.note(['container:shared', 'file:mine']);
    books.note(['file:theirs'], { tenant: 'other' });
    const names = ['shared', 'mine', 'theirs', 'unknown'];
    expect(books.read(names).objects).toMatchObject([{ isForeign: true }, { kind: 'file', providers: ['openai'] }]);
    expect(books.read(names, 'partition').objects).toMatchObject([
      { key: keyOfName('mine'), tenant: 'acme' },
      { key: keyOfName('theirs'), tenant: 'other' },
    ]);
  });

  it('drop the oldest of a kind that is over its bound, and no other kind, and say how far the ledger must have read', () => {
    const books = new Books();
    books.note(['file:old']);
    const seqs: number[] = [];
    for (let start = 0; start <= MAX_OBJECTS.container; start += 100) {
      books.note(Array.from({ length: 100 }, (_, index) => `container:c${start + index}`));
      seqs.push(books.state.head.seq);
    }
    const { objects, droppedThrough } = books.read(['old', 'c2000', 'c2001']);
    expect(objects.map(({ key }) => key)).toEqual(['old', 'c2001'].map(keyOfName));
    expect(droppedThrough).toEqual({ container: seqs[20] });
    expect(books.read([], 'partition').droppedThrough).toEqual(droppedThrough);
    expect(books.cell.objects.size).toBeLessThanOrEqual(MAX_OBJECTS.container);
  });

  it("stay within their partition's bound, at the cost of the tenants that have most", () => {
    const state = initialState(0);
    const cells = [10, 30_000, 50_000, 50_000, 50_000, 50_000].map((count, tenant) => {
      const cell = emptyCell(`tenant:t${tenant}`);
      for (let seq = 1; seq <= count; seq++) putObject(cell, `${seq}`, { kind: 'file', providers: [], seq });
      state.cells.set(cell.id, cell);
      return cell;
    });
    sweep(state);
    const kept = cells.map(({ objects, objectGroups }) => [objects.size, objectGroups.file.droppedThrough]);
    expect(kept).toEqual([[10, undefined], [30_000, undefined], ...Array(4).fill([37_497, 12_503])]);
    expect(kept.reduce((sum, [size]) => sum + size, 0)).toBeLessThan(MAX_OBJECTS_IN_A_PARTITION);
  });

  it('say that they lack what was made under rules 1, unless the tenant is newer', () => {
    const old = Partition.with([]);
    old.send('Note', { kind: OBJECTS_NOTE, details: { provider: 'openai', 'file:old': true } });
    old.switchRules();
    const read = (cell: string) =>
      old.send('Read', { cell, query: { kind: 'objects', keys: [keyOfName('old')] } }).reply.figures;
    expect(read('tenant:acme')).toMatchObject({ objects: [], unindexedThrough: old.state.head.seq });
    expect(read('partition').unindexedThrough).toBe(old.state.head.seq);
    expect(read('tenant:newer').unindexedThrough).toBeUndefined();
  });

  it('Q12: give a running response the size of its hold, and a settled one its own, whichever record comes first', () => {
    const books = new Books();
    books.note(['conversation:talk', 'response:streamed'], { ...TALK, heldTokens: 900 });
    expect(books.sizes('streamed', 'talk')).toEqual([900, 900]);
    books.answer('streamed', 40);
    expect(books.sizes('streamed', 'talk')).toEqual([40, 40]);
    books.answer('whole', 70);
    books.note(['conversation:talk', 'response:whole'], { ...TALK, heldTokens: 900 });
    expect(books.sizes('whole', 'talk')).toEqual([70, 70]);
  });

  it('Q12: count added items until a response that began after them is settled', () => {
    const books = new Books();
    books.note(['conversation:talk', 'response:first'], { ...TALK, heldTokens: 900 });
    books.note([], { ...TALK, addedTokens: 5_000 });
    books.repeat();
    books.answer('first', 40);
    expect(books.sizes('talk')).toEqual([5_900]);
    books.note(['response:second'], { ...TALK, heldTokens: 7_000 });
    books.answer('second', 1_300);
    expect(books.sizes('talk')).toEqual([1_300]);
  });

  it('are the same from records and from any snapshot, with counts that add up', () => {
    const id = fc.constantFrom('a', 'b', 'c', 'talk');
    const object = fc
      .tuple(fc.constantFrom('file', 'response', 'message', 'conversation', 'audio'), id)
      .map((pair) => pair.join(':'));
    const sizes = fc.record(
      { heldTokens: fc.nat(99), addedTokens: fc.nat(99), conversation: id.map(keyOfName), isMade: fc.boolean() },
      { requiredKeys: [] },
    );
    const step = fc.oneof(fc.tuple(fc.array(object, { maxLength: 3 }), sizes), fc.tuple(id, fc.nat(99)));
    const holds = fc.property(fc.array(step, { maxLength: 15 }), (steps) => {
      const books = new Books();
      for (const [what, size] of steps) typeof what === 'string' ? books.answer(what, size) : books.note(what, size);
      let rebuilt = initialState(0);
      for (const line of books.lines) {
        applyRecord(rebuilt, openRecord(line));
        rebuilt = decodeState(encodeState(rebuilt));
      }
      expect(rebuilt).toEqual(books.state);
      const counts = Object.values(books.cell.objectGroups ?? {}).map(({ count }) => count);
      expect(counts.reduce((sum, count) => sum + count, 0)).toBe(books.cell.objects.size);
    });
    fc.assert(holds, { seed: 20, numRuns: 40 });
  });
});
