import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { CallError } from '../../base/errors.ts';
import { callsQuerySchema } from './calls.ts';
import { DIMENSION_NAMES } from './dimensions.ts';
import { parseQuery } from './query.ts';
import { readSpendQuery, spendQuerySchema } from './spend.ts';

describe("A report's parameters", () => {
  it('count as absent when empty, except a filter, which then selects rows with no value', () => {
    const query = parseQuery(callsQuerySchema, { limit: '', order: '', from: '', tz: '', user: ['', 'ada'] });
    expect(query).toMatchObject({
      limit: 100,
      order: 'asc',
      start: 0,
      filters: [{ name: 'user', values: [null, 'ada'] }],
    });
  });

  it('take dimensions with commas between, repeated, or both', () => {
    expect(readSpendQuery({ by: ['tenant, day,', 'tag:team,tenant'] }).by).toEqual(['tenant', 'day', 'tag:team']);
  });

  it('select the time that they have in common, in the given zone', () => {
    const query = readSpendQuery({ month: '2030-01', from: '2030-01-10T12:00 02:00', tz: 'Europe/Berlin' });
    expect(query).toMatchObject({ start: Date.parse('2030-01-10T10:00Z'), end: Date.parse('2030-01-31T23:00Z') });
  });

  it.each(DIMENSION_NAMES)('group and filter spend by %s', (name) => {
    expect(readSpendQuery({ by: name, [name]: 'a' })).toMatchObject({ by: [name], filters: [{ name, values: ['a'] }] });
  });

  it.each([
    [{ limit: ['1', '2'] }, '"limit" is given more than once'],
    [{ limit: '01' }, '"limit" must be a whole number from 1 to 1000'],
    [{ order: 'up' }, '"order" must be one of asc, desc, not "up"'],
    [{ day: '2030-02-30' }, '"day" must be YYYY-MM-DD, not "2030-02-30"'],
    [{ user: Array(101).fill('a') }, '"user" has over 100 values'],
    [{ 'tag:\n': 'a' }, '"tag:NAME" must be at most 256 characters, with no control characters'],
    [{ 'tag:a': 'x'.repeat(257) }, '"tag:a" must be at most 256 characters, with no control characters'],
    [{ constructor: 'a' }, '"constructor" is not a parameter of this report. Known: from, to, tz, day, month, limit'],
  ])('are refused with the cause: case %#', (parameters, message) => {
    expect(() => parseQuery(callsQuerySchema, parameters)).toThrow(message);
  });

  it('are either read or refused with a 400 that names one of them, whatever they hold', () => {
    const names = 'from to tz day month by asOf format limit after order q status user tag:a toString'.split(' ');
    const value = fc.oneof(fc.string(), fc.constantFrom('2030-01-31', '2030-01', '9', 'csv', 'ok', 'day', '1-1-1-1'));
    const parameters = fc.dictionary(fc.constantFrom(...names), fc.oneof(value, fc.array(value)), { maxKeys: 3 });
    const property = fc.property(fc.constantFrom(callsQuerySchema, spendQuerySchema), parameters, (schema, given) => {
      try {
        parseQuery(schema, given);
      } catch (error) {
        expect(error).toBeInstanceOf(CallError);
        expect(error.status).toBe(400);
        expect(Object.keys(given)).toContain(error.details.param);
      }
    });
    fc.assert(property, { seed: 7, numRuns: 500 });
  });
});
