import { describe, expect, it } from 'vitest';
import { asSet, differences } from './differences.ts';

describe('Comparing with a release', () => {
  const released = { status: 200, body: { data: [{ name: 'a', next: null }] }, flags: asSet(['--a', '--b']) };

  it('allows new keys and new members of a set', () => {
    const body = { data: [{ name: 'a', next: null, team: 't' }] };
    expect(differences(released, { status: 200, body, flags: asSet(['--c', '--b', '--a']) })).toEqual([]);
  });

  it.each([
    [{ status: '200' }, 'status: was 200, is "200"'],
    [{ body: { data: [{ name: 'a' }] } }, 'body > data[0] > next: was null, is absent'],
    [{ body: { data: [{ name: 'a', next: null }, {}] } }, expect.stringMatching(/^body > data: was /)],
    [{ body: { data: { 0: { name: 'a', next: null } } } }, expect.stringMatching(/^body > data: was /)],
    [{ flags: asSet(['--a']) }, 'flags > --b: was true, is absent'],
  ])('names the place of %j', (change, difference) => {
    expect(differences(released, { ...released, ...change })).toEqual([difference]);
  });
});
