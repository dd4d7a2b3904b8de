import { LEASE_MS, Partition } from './partition.ts';
import { Random } from './random.ts';
import { keySettings, limit, START, tenantSettings } from './samples.ts';

const SEED = 1;
const HOUR_MS = 3_600_000;
const ZONE = {
  name: 'Test/Zone',
  offsets: [
    [0, HOUR_MS],
    [START + HOUR_MS, 2 * HOUR_MS],
  ],
  until: START * 2,
};

const LIMITS = [
  limit({ id: 'day', window: 'day', amount: 2_500, warnAt: 0.5 }),
  limit({ id: 'user', scope: 'user', window: 'minute', unit: 'tokens', amount: 700, onShortfall: 'clamp' }),
  limit({ id: 'ann', scope: 'user', subject: 'ann', window: 'minute', unit: 'tokens', amount: 400 }),
  limit({ id: 'rate', scope: 'key', rate: 'minute', unit: 'calls', amount: 20, burst: 4 }),
  limit({ id: 'smart', window: 'month', models: ['smart'], amount: 300, mode: 'observe' }),
];

function makeCalls(partition: Partition, random: Random, name: string): void {
  for (let index = 0; index < 14; index++) {
    const labels = { user: random.pick(['ann', 'bob']), model: random.pick(['smart', 'fast']) };
    const demand = { inputTokens: random.between(1, 60), outputRate: 1.37, callerSetOutput: random.chance(0.5) };
    partition.reserve(name + index, random.between(50, 500), { labels, demand });
    partition.time += random.pick([10, 700, 9_000]);
    const earlier = name + Math.max(0, index - 1);
    if (random.chance(0.8)) partition.settle(earlier, random.between(1, 300));
    else partition.release(earlier);
    if (random.chance(0.2)) partition.repeat(-random.between(1, 4));
  }
}

function switchWithHoldsOpen(partition: Partition): void {
  partition.time += 60_000;
  partition.reserve('straddling', 10);
  partition.reserve('premature', 10, { v: 2 });
  partition.switchRules();
  partition.repeat();
  partition.settle('straddling', 4);
  // A sender learns of the switch a little later, and keeps to the first version until then.
  partition.reserve('lagging', 10, { v: 1 });
  partition.settle('lagging', 3, { v: 1 });
}

function endHoldsOddly(partition: Partition): void {
  partition.reserve('slow', 10, { caps: { calls: 2, micros: 100 } });
  partition.time += 1_000;
  partition.send('Extend', { id: 'slow', leaseMs: LEASE_MS });
  partition.tickAfter(LEASE_MS);
  partition.settle('slow', 7);
  partition.release('overtaken');
  partition.reserve('overtaken', 1);
  partition.reserve('wordy', 1, { demand: { inputTokens: 9_000, canRecount: true } });
  partition.record('cached', undefined, { ending: { status: 'cached', savedMicros: 5 } });
  const usage = { inputTokens: 90, outputTokens: 9, cacheReadTokens: 40, cacheWriteTokens: 20, webSearches: 1 };
  const rates = { input: 2.5, output: 10, cacheRead: 0.125, cacheWrite: 3.125, webSearch: 0.01 };
  partition.record('unheld', 0, { meter: { usage, rates, estimated: false } });
  const labels = { tenant: 'acme' };
  partition.send('Adjust', { actor: 'finance', reason: 'credit', at: partition.time, labels, costMicros: -50 });
  partition.send('Note', { kind: 'tool', details: { name: 'refund', ms: 12, ok: true } });
}

function waitForRoom(partition: Partition): void {
  partition.time += 60_000;
  partition.reserve('first-in', 1, { demand: { inputTokens: 1_300 } });
  const { demand, labels, proof } = JSON.parse(partition.commands.at(-1).text);
  partition.reserve('waiting', 1, { demand, mayWait: true, labels: { client: 'codex/1.0' } });
  partition.send('Read', { query: { kind: 'room', demand, labels, proof } });
  const extraLines = [{ meter: 'container', quantity: 2, rate: 30.5 }];
  const usage = { inputTokens: 0, outputTokens: 9 };
  const meter = { usage, rates: { input: 1, output: 1 }, estimated: false, extraLines, unpriced: ['memory'] };
  partition.settle('first-in', 9, { meter });
}

function rollHolds(partition: Partition): void {
  const slice = { tokens: 300, minTokens: 10 };
  const demand = { inputTokens: 20, outputRate: 1.37, tokensPerSecond: 2, slice };
  partition.time += 60_000 - (partition.time % 60_000) + 50_000;
  partition.reserve('rolling', 9_000, { demand, caps: { micros: 2_000 } });
  partition.reserve('orphaned', 9_000, { demand });
  partition.extend('rolling', 200, slice);
  partition.repeat();
  partition.extend('orphaned', 30, slice);
  // The minute ends, and the holds grow in the one that admitted them.
  partition.time += 20_000;
  partition.reserve('next', 10);
  partition.extend('rolling', 450, slice);
  partition.extend('rolling', 1_400, slice);
  partition.settle('rolling', 900);
  partition.release('next');
  partition.tickAfter(LEASE_MS);
}

function tripBreaker(partition: Partition): void {
  const cell = 'provider:vendor';
  const settings = { window: 4, minCalls: 2, failureRate: 0.5, openForMs: 1_000 };
  partition.configure({ kind: 'breaker', settings }, { cell });
  partition.send('Report', { cell, successes: 1, failed: true });
  partition.time += 1_000;
  partition.send('Probe', { cell, id: 'probe', leaseMs: 1_000 });
  partition.send('Report', { cell, successes: 1, failed: false, probe: 'probe' });
  partition.send('Read', { cell, query: { kind: 'breaker' } });
}

function isolateFaults(partition: Partition): void {
  const cell = 'provider:vendor';
  const [first, second] = ['acme', 'globex'].map((tenant) => ({ tenant, model: 'large' }));
  const report = (fields: object) => partition.send('Report', { cell, successes: 0, failed: false, ...fields });
  const probe = (id: string, lane: object) => partition.send('Probe', { cell, id, lane, leaseMs: 1_000 });
  report({ answered: [{ ...first, successes: 1 }] });
  report({ lane: first, coolMs: 5_000 });
  for (const lane of [first, second]) report({ lane, failed: true, fault: 'outage' });
  partition.time += 1_000;
  for (const [id, lane, verdict] of [
    ['abandoned', first, {}],
    ['failing', first, { failed: true }],
    ['closing', second, { successes: 1 }],
  ] as const) {
    probe(id, lane);
    report({ lane, probe: id, ...verdict });
  }
  for (const fault of ['connection', 'account']) report({ lane: second, failed: true, fault });
  partition.send('Read', { cell, query: { kind: 'breaker' } });
  partition.time += 2 * HOUR_MS;
  report({ answered: [{ ...first, successes: 9 }] });
}

function correctClock(partition: Partition): void {
  partition.time += 30 * HOUR_MS;
  partition.reserve('early', 10);
  partition.time -= 29 * HOUR_MS;
  partition.send('SetClock', { cell: 'partition' });
  partition.repeat();
  partition.settle('early', 5);
  partition.reserve('timely', 10);
  partition.time -= 50 * HOUR_MS;
  partition.send('SetClock', { cell: 'partition', actor: 'operator' });
  partition.settle('timely', 5);
}

function leaveTenantOut(partition: Partition): void {
  const file = { cell: 'tenant:bravo', source: 'file' };
  partition.configure({ kind: 'tenant', settings: tenantSettings() }, file);
  partition.configure({ kind: 'key', name: 'app', settings: keySettings() }, { cell: file.cell });
  partition.configure({ kind: 'tenant', settings: null }, file);
  partition.configure({ kind: 'tenant', settings: tenantSettings() }, file);
  partition.reserve('kept', 1, { cell: file.cell, labels: { tenant: 'bravo' } });
}

function manage(partition: Partition): void {
  const settings = { timezone: ZONE.name, limits: [limit({ window: 'week', amount: 100 })] };
  const file = { cell: 'organisation', source: 'file' };
  partition.configure({ kind: 'organisation', settings, zone: ZONE }, { ...file, revision: 2 });
  partition.configure({ kind: 'organisation', settings, zone: ZONE }, { ...file, revision: 1 });
  partition.reserve('pooled', 101, { cell: 'organisation' });
  partition.configure({ kind: 'zone', zone: { ...ZONE, until: ZONE.until + 1 } });
  partition.limits();
  partition.send('Read', { query: { kind: 'budgets', top: 2 } });
  partition.configure({ kind: 'tenant', settings: tenantSettings({ suspended: true }) });
  partition.reserve('suspended', 1);
  partition.configure({ kind: 'revoke', name: 'app' });
  partition.configure({ kind: 'key', name: 'app', settings: keySettings() }, { ifVersion: 1 });
  partition.reserve('revoked', 1);
  partition.sendText('{"v":1,');
  partition.send('Extend', { leaseMs: 0 });
  partition.send('Probe', { leaseMs: 1 });
  partition.send('Tick', { cell: 'partition' });
  partition.send('Read', { cell: 'partition', query: { kind: 'head' } });
}

/** The second update comes too late, and the third changes nothing. */
function loadPrices(partition: Partition): void {
  for (const [packed, ifVersion] of [['AAAA', 0], ['BBBB', 0], ['AAAA'], ['CCCC']]) {
    const summary = { source: 'prices.json', asOf: '2026-12-30', models: 1, sha256: packed };
    partition.configure({ kind: 'prices', prices: { summary, packed } }, { cell: 'organisation', ifVersion });
  }
}

function runJobs(partition: Partition): void {
  partition.time += 80 * HOUR_MS;
  partition.openJob('batch');
  partition.holdLines('batch', 5, 500, { labels: { user: 'ann' }, demand: { inputTokens: 50, outputRate: 1.37 } });
  partition.holdLines('batch', 2, 100, { number: 1 });
  partition.job('batch', { kind: 'move', version: 1, state: 'running', data: '{"id":"batch_1"}' });
  partition.job('batch', { kind: 'leave', holder: 'first', dueInMs: 1_000 });
  partition.reserve('drawing', 50, { draw: 'batch.1' });
  partition.release('drawing');
  partition.tickAfter(25 * HOUR_MS);
  partition.send('Read', { cell: 'partition', query: { kind: 'jobs', max: 10 } });
  partition.job('batch', { kind: 'claim', holder: 'second', leaseMs: 1_000 });
  const held = { inputTokens: 10, outputTokens: 100 };
  const lines = [[7, 60, { held, labels: { user: 'bob' } }], [2, 400, { held }], [40]];
  partition.settleLines('batch.0', lines, { requestId: 'batch_1' });
  partition.repeat();
  partition.settleLines('batch.1', [
    [0, 5],
    [1, 6],
  ]);
  partition.closeJob('batch', 'unconfirmed');
  partition.reserve('background', 20);
  partition.openJob('response');
  partition.job('response', { kind: 'adopt', hold: 'background', number: 0 });
  partition.tickAfter(HOUR_MS);
  partition.settleLines('background', [[0, 8]]);
  partition.closeJob('response');
}

/** A short history with every kind of command and event, which begins under the first rules and switches to the newest. */
export function playScript(): Partition {
  const random = new Random(SEED);
  const partition = Partition.with(LIMITS, START, ZONE);
  makeCalls(partition, random, 'first');
  switchWithHoldsOpen(partition);
  partition.time += 11 * HOUR_MS;
  partition.setLimits(LIMITS.map((each) => ({ ...each, amount: each.amount * 2 })));
  endHoldsOddly(partition);
  makeCalls(partition, random, 'second');
  waitForRoom(partition);
  rollHolds(partition);
  tripBreaker(partition);
  isolateFaults(partition);
  correctClock(partition);
  runJobs(partition);
  leaveTenantOut(partition);
  manage(partition);
  loadPrices(partition);
  return partition;
}
