import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { Partition } from '../../../test/simulation/partition.ts';
import { Directory } from '../../cell-client/directory.ts';
import { providerSchema } from '../../config/schema/providers.ts';
import { rulesOf } from '../../contracts/rules.ts';
import { Breakers } from './breakers.ts';
import { RetryBudget } from './retries.ts';

const DAY_MS = 86_400_000;
const OPEN_FOR_MS = 30_000;
const OUTAGE = { outcome: '503', cause: 'outage' };
const RATE_LIMIT = { outcome: '429', cause: 'rate_limit', retryAfterMs: 5_000 };
const target = { providerName: 'vendor', provider: providerSchema.parse({ api: 'demo' }), target: { model: 'm' } };

/** Replicas with clocks of their own, around one real cell. */
class Fleet extends Partition {
  directories = [];

  constructor(rules) {
    super();
    this.switchRules(rules);
    const settings = { window: 10, minCalls: 5, failureRate: 0.5, openForMs: OPEN_FOR_MS };
    this.configure({ kind: 'breaker', settings }, { cell: 'provider:vendor' });
  }

  pass(ms) {
    this.time += ms;
    vi.advanceTimersByTime(ms);
  }

  replica(offsetMs = 0) {
    const directory = new Directory();
    this.directories.push(directory);
    const clock = () => this.time + offsetMs;
    let floor = 0;
    const ask = async (cell, { type, ...fields }) => {
      const { reply, entries } = this.send(type, { cell, sentAt: Math.max(clock(), floor), ...fields });
      expect(reply.outcome).not.toBe('rejected');
      floor = reply.refusal?.now ?? floor;
      for (const each of this.directories) each.merge(entries);
      return reply;
    };
    const client = { ask, rulesOf: () => rulesOf(this.state.rules), newId: () => `p${this.commands.length}` };
    const breakers = new Breakers({ client, directory, clock });
    /** Makes a call that ends in this way, and says whether it was sent. */
    return async (failure?, tenant = 'acme') => {
      const pass = breakers.admit(tenant, target, false);
      const stop = 'outcome' in pass ? pass : pass.needsProbe && (await breakers.winProbe(pass));
      if (stop) return stop.outcome;
      await (failure ? breakers.failed(pass, failure) : breakers.succeeded(pass));
      return 'sent';
    };
  }
}

async function failFiveTimes(call) {
  for (let count = 0; count < 5; count++) expect(await call(OUTAGE)).toBe('sent');
}

beforeEach(() => void vi.useFakeTimers({ toFake: ['performance', 'setTimeout'] }));
afterEach(() => void vi.useRealTimers());

describe.each([-DAY_MS, DAY_MS])('I7: a replica whose clock is off by %d ms', (offsetMs) => {
  it('probes on time, and closes the breaker', async () => {
    const fleet = new Fleet(2);
    const [right, wrong] = [fleet.replica(), fleet.replica(offsetMs)];
    await failFiveTimes(right);
    fleet.pass(OPEN_FOR_MS - 1);
    expect(await wrong()).toBe('breaker_open');
    fleet.pass(1);
    expect(await wrong()).toBe('sent');
    expect([await right(), fleet.directories[0].breaker('vendor').shut]).toEqual(['sent', undefined]);
  });

  it('opens a breaker for the fleet', async () => {
    const fleet = new Fleet(2);
    const [right, wrong] = [fleet.replica(), fleet.replica(offsetMs)];
    await failFiveTimes(wrong);
    expect(await right()).toBe('breaker_open');
  });

  it('cools a target for no longer than its Retry-After', async () => {
    const fleet = new Fleet(2);
    const [right, wrong] = [fleet.replica(), fleet.replica(offsetMs)];
    await right(RATE_LIMIT);
    fleet.pass(5_000);
    expect(await wrong(RATE_LIMIT)).toBe('sent');
    fleet.pass(4_999);
    expect(await wrong()).toBe('cooling');
    fleet.pass(1);
    expect(await wrong()).toBe('sent');
  });
});

describe('A replica', () => {
  it('asks the cell nothing while the breakers are closed', async () => {
    const fleet = new Fleet(2);
    const call = fleet.replica();
    const commands = fleet.commands.length;
    for (let count = 0; count < 100; count++) await call(undefined, `tenant${count}`);
    expect(fleet.commands).toHaveLength(commands);
    fleet.pass(1_000);
    expect(fleet.commands).toHaveLength(commands + 2);
  });

  it("I3: shares a tenant's 429 with the fleet, and with other tenants only while two are waiting", async () => {
    const fleet = new Fleet(2);
    const [one, other] = [fleet.replica(), fleet.replica()];
    await one({ ...RATE_LIMIT, retryAfterMs: DAY_MS });
    expect([await other(), await other(RATE_LIMIT, 'second'), await one(undefined, 'third')]).toEqual([
      'cooling',
      'sent',
      'cooling',
    ]);
    fleet.pass(5_000);
    expect([await other(), await one(undefined, 'third')]).toEqual(['cooling', 'sent']);
    fleet.pass(55_000);
    expect([await one(), await other()]).toEqual(['sent', 'sent']);
  });

  it('I3: under rules 1, reports only outages, and cools a target by itself', async () => {
    const fleet = new Fleet(1);
    const call = fleet.replica();
    const commands = fleet.commands.length;
    for (const cause of ['request', 'target', 'credentials', 'too_large', 'rate_limit']) {
      await call({ ...RATE_LIMIT, cause });
    }
    expect([await call(), fleet.commands.length]).toEqual(['cooling', commands]);
    fleet.pass(5_000);
    await failFiveTimes(call);
    expect(await call()).toBe('breaker_open');
    fleet.pass(OPEN_FOR_MS);
    expect([await call(), await call()]).toEqual(['sent', 'sent']);
  });

  it('closes a breaker that opened before the upgrade', async () => {
    const fleet = new Fleet(1);
    const call = fleet.replica();
    await failFiveTimes(call);
    fleet.switchRules();
    expect(await call(undefined, 'other')).toBe('breaker_open');
    fleet.pass(OPEN_FOR_MS);
    expect([await call(), fleet.directories[0].breaker('vendor').state]).toEqual(['sent', 'closed']);
  });
});

it("I3: one tenant's retries leave another's budget whole", () => {
  const budget = new RetryBudget();
  const retriesOf = (tenant) => Array.from({ length: 50 }, () => budget.spend(tenant, 'vendor')).filter(Boolean);
  expect([retriesOf('noisy').length, retriesOf('quiet').length]).toEqual([10, 10]);
});
