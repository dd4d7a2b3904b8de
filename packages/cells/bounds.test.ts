import { describe, expect, it } from 'vitest';
import { LEASE_MS, Partition } from '../../test/simulation/partition.ts';
import { keySettings, limit, PROOF, tenantSettings } from '../../test/simulation/samples.ts';
import { MAX_COMMAND_BYTES } from '../contracts/commands.ts';
import { MAX_VALUE_BYTES } from '../log/log.ts';
import { jsonBytes, MAX_HOLDS } from './bounds.ts';
import { stateSize } from './snapshot.ts';

const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const longest = (index = 0) => String(index).padEnd(256, '€');
const FILLING = 'x'.repeat(MAX_COMMAND_BYTES - 4_000);

/** The schema does not look under this name, so labels can be as large as a whole command. */
const HEAVIEST = { user: longest(), tags: JSON.parse(`{"__proto__":"${FILLING}"}`) };

const USER_LIMITS = many(1_000, (index) =>
  limit({ id: `${index}`.padEnd(150, 'x'), scope: 'user', amount: 100, warnAt: 0.5 }),
);

function expectToFit({ reply, sealed, entries }) {
  expect(reply.outcome).not.toBe('rejected');
  const sizes = [jsonBytes(reply), Buffer.byteLength(sealed?.line ?? ''), ...entries.map(jsonBytes)];
  expect(Math.max(...sizes)).toBeLessThan(MAX_VALUE_BYTES);
  return sealed?.events.map(({ type }) => type) ?? [];
}

describe('A record or a reply fits in the log', () => {
  it('when the largest settings replace the largest, while holds are overdue', () => {
    const partition = Partition.with([]);
    const change = (filling) => ({ kind: 'tenant', settings: tenantSettings({ policy: { filling } }) });
    partition.configure(change(FILLING));
    partition.reserve('a', 1, { labels: HEAVIEST });
    partition.time += LEASE_MS;
    expect(expectToFit(partition.configure(change(`${FILLING}!`)))).toEqual(['TenantChanged']);
  });

  it('when the largest Reserve is refused, expires the largest holds, and crosses a thousand limits', () => {
    const partition = Partition.with(USER_LIMITS);
    for (const id of ['a', 'b']) partition.reserve(id, 50, { labels: HEAVIEST });
    partition.time += LEASE_MS;
    const types = expectToFit(partition.reserve('c', 50, { labels: HEAVIEST }));
    expect(new Set(types)).toEqual(new Set(['Expired', 'BudgetCrossed', 'Refused']));
    expect(expectToFit(partition.tickAfter(0))[0]).toBe('Expired');
    expect(new Set(expectToFit(partition.record('a', 100, { labels: partition.labels('a', HEAVIEST) })))).toEqual(
      new Set(['Corrected', 'BudgetCrossed']),
    );
  });

  it('and the crossings that were left out come later, each once', () => {
    const partition = Partition.with(USER_LIMITS.slice(0, 300));
    const results = many(6, (index) => partition.record(`call${index}`, index === 0 ? 50 : 1));
    const ids = results.flatMap(({ sealed }) => sealed.events.flatMap((event) => event.budget?.id ?? []));
    expect(results[0].events.length).toBeLessThan(300);
    expect(ids).toEqual(USER_LIMITS.slice(0, 300).map(({ id }) => id));
  });

  it('when a thousand limits are read for the longest names', () => {
    const partition = Partition.with(USER_LIMITS);
    const labels = partition.labels('a', { user: longest() });
    partition.record('a', 1, { labels });
    for (const query of [
      { kind: 'limits', labels, proof: PROOF },
      { kind: 'budgets', top: 100 },
    ]) {
      const result = partition.send('Read', { query });
      expectToFit(result);
      expect(result.reply.figures.length).toBeGreaterThan(500);
    }
  });

  it('when a call counts against more counters than an event can name, which refuses it', () => {
    const limits = many(1_000, (index) =>
      limit({ id: `${index}`, scope: 'user', amount: 9, models: ['a', `${index}`] }),
    );
    const partition = Partition.with(limits);
    partition.switchRules();
    const labels = partition.labels('a', { ...HEAVIEST, model: 'a' });
    expect(expectToFit(partition.reserve('short', 1, { labels: { model: 'a', user: 'ann' } }))).toEqual(['Reserved']);
    expect(partition.reserve('a', 1, { labels }).reply.refusal.code).toBe('overloaded');
    expect(expectToFit(partition.record('b', 9, { labels }))[0]).toBe('Recorded');
  });

  it('or its command is rejected, if its numbers would grow when they are written again', () => {
    const partition = Partition.with([]);
    partition.configure({ kind: 'tenant', settings: tenantSettings({ policy: { numbers: [] } }) });
    const text = partition.commands.at(-1).text.replace('"numbers":[', `$&${many(50_000, () => '1e20')}`);
    expect(text.length).toBeLessThan(MAX_COMMAND_BYTES);
    expect(partition.sendText(text).reply).toEqual({ outcome: 'rejected', reason: 'too large' });
  });
});

describe('A cell', () => {
  it('expires at most 100 holds for one command', () => {
    const partition = Partition.with([]);
    many(150, (index) => partition.reserve(`call${index}`, 1));
    expect([partition.tickAfter(LEASE_MS).events.length, partition.tickAfter(0).events.length]).toEqual([100, 50]);
  });

  it('refuses a call when it has too many holds', () => {
    const partition = Partition.with([]);
    partition.reserve('a', 1);
    const { holds } = partition.cell;
    many(MAX_HOLDS - 2, (index) => holds.set(`other${index}`, holds.get('a')));
    expect(partition.reserve('b', 1).reply.outcome).toBe('granted');
    expect(partition.reserve('c', 1).reply.refusal.code).toBe('overloaded');
  });

  it('keeps nothing of ended windows, full buckets, idle totals and old commands', () => {
    const scopes = ['request', 'run', 'session'].map((scope) => limit({ id: scope, scope, amount: 10 }));
    const periods = [{ window: 'minute' }, { rate: 'minute' }].map((each) =>
      limit({ scope: 'user', amount: 9, ...each }),
    );
    const partition = Partition.with([...scopes, ...periods]);
    const sizeAfter = (ms) => {
      partition.time += ms;
      partition.configure({ kind: 'key', name: 'app', settings: keySettings({ maxOutputTokens: ms }) });
      return stateSize(partition.state);
    };
    const empty = sizeAfter(120_000);
    many(50, (index) => {
      const labels = { user: `${index}`, session: `${index}`, run: `${index}` };
      partition.reserve(`granted${index}`, 5, { labels });
      partition.reserve(`refused${index}`, 50, { labels });
      partition.settle(`granted${index}`, 5);
    });
    expect([121_000, 86_400_000, 6 * 86_400_000].map(sizeAfter)).toEqual([empty + 100, empty + 50, empty]);
  });
});
