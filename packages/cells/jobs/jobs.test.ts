import { describe, expect, it } from 'vitest';
import { CLAIM_MS, LEASE_MS, Partition } from '../../../test/simulation/partition.ts';
import { limit, PROOF, START, tenantSettings } from '../../../test/simulation/samples.ts';
import { MAX_JOB_HOLDS, MAX_JOB_LINES, MAX_LINES_PER_COMMAND } from '../../contracts/jobs.ts';
import { readCommand } from '../../contracts/read-command.ts';
import { entriesOf } from '../../ledger/projection/entries.ts';
import { advance, completeThroughOf } from '../../ledger/projection/positions.ts';
import { MAX_VALUE_BYTES } from '../../log/log.ts';
import { jsonBytes, MAX_JOBS } from '../bounds.ts';
import { handleCommand } from '../partition.ts';
import { decodeState, encodeState } from '../snapshot.ts';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const ORGANISATION = { cell: 'organisation' };
const RELEASE = { rest: 'release', ending: { status: 'ok' } };

function withJob(limits = [limit({ amount: 1_000 })]): Partition {
  const partition = Partition.with(limits);
  partition.switchRules();
  partition.openJob('job');
  return partition;
}

/** Four lines of 100 tokens each, and 3 micro-dollars for their rounding. */
function withBatch(limits?): Partition {
  const partition = withJob(limits);
  expect(partition.holdLines('job', 4, 400).reply).toMatchObject({ outcome: 'granted', heldMicros: 403 });
  return partition;
}

const HELD = { held: { inputTokens: 0, outputTokens: 100 } };
const figures = (partition: Partition) => partition.limits().map(({ spent, held }) => [spent, held]);
const rows = (partition: Partition) => partition.lines.flatMap((line) => entriesOf(JSON.parse(line)));
const costs = (partition: Partition) =>
  rows(partition).map(({ id, ending, costMicros }) => [id, ending.status, costMicros]);
const claim = (partition: Partition, holder: string) =>
  partition.job('job', { kind: 'claim', holder, leaseMs: CLAIM_MS });
const move = (partition: Partition, version: number, state: string) =>
  partition.job('job', { kind: 'move', version, state });
const due = (partition: Partition, query = {}) =>
  partition
    .send('Read', { cell: 'partition', query: { kind: 'jobs', max: 10, ...query } })
    .reply.figures.map(({ id }) => id);

describe('A job', () => {
  it('is announced to the directory once for its partition', () => {
    const partition = Partition.with([]);
    partition.switchRules();
    expect(partition.openJob('one').entries).toMatchObject([{ kind: 'jobs', partition: 0 }]);
    expect(partition.openJob('two').entries).toEqual([]);
  });

  it('is rejected under the first rules', () => {
    const action = { kind: 'claim', holder: 'a', leaseMs: 1 };
    expect(Partition.with([]).job('job', action, { v: 2 }).reply.reason).toBe('needs newer rules');
  });

  it('has one holder at a time, and the next one makes the last one’s moves fail', () => {
    const partition = withJob();
    expect(claim(partition, 'second').reply.refusal.code).toBe('conflict');
    expect(claim(partition, 'first').reply.job.version).toBe(1);
    expect(due(partition)).toEqual([]);
    partition.time += CLAIM_MS;
    expect(due(partition)).toEqual(['job']);
    expect(due(partition, { kinds: ['other'] })).toEqual([]);
    expect(claim(partition, 'second').reply.job).toMatchObject({ holder: 'second', version: 2 });
    expect(move(partition, 1, 'submitting').reply.refusal.code).toBe('conflict');
  });

  it('rests for as long as its holder asks, and can be claimed meanwhile', () => {
    const partition = withJob();
    partition.job('job', { kind: 'leave', holder: 'first', dueInMs: HOUR_MS });
    partition.time += HOUR_MS - 1;
    expect(due(partition)).toEqual([]);
    expect(claim(partition, 'second').reply.outcome).toBe('job');
  });

  it('only goes forward', () => {
    const partition = withJob();
    expect(move(partition, 1, 'running').reply.job.state).toBe('running');
    expect(move(partition, 2, 'submitting').reply.refusal.code).toBe('conflict');
    expect(partition.job('job', { kind: 'finish', end: RELEASE }).reply.refusal.code).toBe('conflict');
  });

  it('confirms a repeated move only until another process has it', () => {
    const partition = withJob();
    move(partition, 1, 'submitting');
    expect(partition.repeat()).toMatchObject({ events: [], reply: { outcome: 'job' } });
    partition.time += CLAIM_MS;
    claim(partition, 'second');
    expect(partition.repeat(-2).reply.refusal.code).toBe('conflict');
  });

  it('is not opened again by a repeat, however late', () => {
    const partition = withJob();
    const opening = partition.commands.length - 1;
    partition.closeJob('job');
    expect(partition.repeat(opening).reply.refusal.code).toBe('not_found');
    for (const other of ['a', 'b']) {
      partition.time += 50_000;
      partition.openJob(other);
    }
    expect(partition.repeat(opening).reply.refusal.code).toBe('stale');
  });

  it('takes no hold once it is closing, in either cell', () => {
    const partition = withJob();
    partition.job('job', { kind: 'close', version: 1, end: RELEASE });
    expect(partition.holdLines('job', 1, 1).reply.refusal.code).toBe('conflict');
    partition.job('job', { kind: 'finish', end: RELEASE }, ORGANISATION);
    partition.job('job', { kind: 'finish', end: RELEASE });
    partition.time += HOUR_MS;
    partition.openJob('other');
    for (const cell of [{}, ORGANISATION]) {
      expect(partition.holdLines('job', 1, 1, { number: 1, ...cell }).reply.refusal.code).toBe('not_found');
    }
  });

  it.each([
    ['invalid_api_key', { kind: 'revoke', name: 'app' }],
    ['tenant_suspended', { kind: 'tenant', settings: tenantSettings({ suspended: true }) }],
    ['invalid_api_key', { kind: 'tenant', settings: null }],
  ])('is refused as %s, but one that is open still settles and closes', (code, change) => {
    const partition = withBatch();
    partition.configure(change);
    const opening = { kind: 'open', jobKind: 'batch', data: '', holder: 'a', leaseMs: 1 };
    expect(partition.job('next', { ...opening, caller: { key: 'app', proof: PROOF } }).reply.refusal.code).toBe(code);
    partition.settleLines('job.0', [[0, 10]]);
    expect(partition.closeJob('job').events).toEqual(['Freed', 'JobClosed']);
    expect(costs(partition)).toEqual([['job.0.0', 'ok', 10]]);
  });
});

describe('A hold of many lines', () => {
  it('is taken whole or not at all, and its refusal raises no alert', () => {
    const partition = withJob();
    const limits = [limit({ amount: 1_000, onShortfall: 'clamp' })];
    partition.configure({ kind: 'tenant', settings: tenantSettings({ limits, typicalOutputTokens: 5 }) });
    partition.record('earlier', 100);
    expect(partition.holdLines('job', 2, 900).events).toEqual(['Refused']);
    expect(partition.holdLines('job', 2, 899, { number: 1 }).reply.heldMicros).toBe(900);
  });

  it('covers the rounding of each line', () => {
    const partition = withJob();
    const { heldMicros } = partition.holdLines('job', 3, 3, { demand: { outputRate: 0.1 } }).reply;
    const meter = { usage: { inputTokens: 0, outputTokens: 1 }, rates: { input: 0, output: 0.1 }, estimated: false };
    partition.settleLines(
      'job.0',
      [0, 1, 2].map((line) => [line, 1, { meter }]),
    );
    expect(figures(partition)).toEqual([[heldMicros, 0]]);
  });

  it.each([
    [{ rate: 'minute', unit: 'calls' }, 'granted'],
    [{ window: 'minute', unit: 'tokens' }, 'granted'],
    [{ window: 'day', unit: 'calls' }, 'refused'],
    [{ window: 'hour', unit: 'tokens' }, 'refused'],
    [{ window: 'minute', unit: 'micros' }, 'refused'],
    [{ rate: 'hour', unit: 'micros' }, 'refused'],
  ])('against a small limit of %o is %s', (fields, outcome) => {
    expect(withJob([limit({ ...fields, amount: 3 })]).holdLines('job', 4, 400).reply.outcome).toBe(outcome);
  });

  it('meets a limit on each request with its largest line', () => {
    const partition = withJob([limit({ scope: 'request', amount: 150 })]);
    const job = (number, outputTokens) => ({ id: 'job', number, largestLine: { inputTokens: 0, outputTokens } });
    expect(partition.holdLines('job', 4, 400, { job: job(0, 150) }).reply.outcome).toBe('granted');
    expect(partition.holdLines('job', 4, 400, { number: 1, job: job(1, 151) }).reply.outcome).toBe('refused');
  });

  it('marks its rows where an observed limit would have refused it', () => {
    const partition = withBatch([limit({ amount: 10, mode: 'observe' })]);
    partition.settleLines('job.0', [[0, 50]]);
    expect(rows(partition)).toMatchObject([{ wouldRefuse: true, limitId: 'cap' }]);
  });

  it('is rejected without a job', () => {
    expect(withJob().reserve('a', 1, { demand: { calls: 2 } }).reply.reason).toBe('invalid demand.calls');
  });

  it('outlasts any lease, and a clock that is set back', () => {
    const partition = withBatch();
    partition.time += 40 * DAY_MS;
    claim(partition, 'second');
    partition.time = START + HOUR_MS;
    expect(partition.send('SetClock', { cell: 'partition' }).events).toEqual(['ClockSetBack']);
    expect(partition.tickAfter(CLAIM_MS).events).toEqual([]);
    expect(due(partition)).toEqual(['job']);
    expect(partition.tickAfter(400 * DAY_MS).events).toEqual([]);
    expect(figures(partition)).toEqual([[0, 403]]);
  });

  it('charges each line once, in any order, also after a snapshot', () => {
    const partition = withBatch();
    partition.settleLines('job.0', [
      [MAX_JOB_LINES - 1, 10, HELD],
      [31, 20, HELD],
      [31, 99, HELD],
    ]);
    Object.assign(partition.state, decodeState(encodeState(partition.state)));
    partition.time += DAY_MS;
    expect(partition.repeat().events).toEqual([]);
    partition.settleLines('job.0', [
      [31, 99],
      [0, undefined, HELD],
    ]);
    expect(figures(partition)).toEqual([[30, 103]]);
    expect(costs(partition)).toEqual([
      ['job.0.99999', 'ok', 10],
      ['job.0.31', 'ok', 20],
      ['job.0.0', 'failed', 0],
    ]);
  });

  it('charges an overrun in full, marks it, and keeps what the other lines hold', () => {
    const partition = withBatch();
    partition.settleLines('job.0', [[0, 250, HELD]]);
    expect(rows(partition)).toMatchObject([{ costMicros: 250, overrun: true }]);
    expect(figures(partition)).toEqual([[250, 303]]);
  });

  it('raises an alert once for all the lines of a record', () => {
    const partition = withBatch([limit({ amount: 500, warnAt: 0.2 })]);
    const { events } = partition.settleLines('job.0', [
      [0, 100],
      [1, 100],
    ]);
    expect(events).toEqual(['LineSettled', 'LineSettled', 'Resized', 'BudgetCrossed']);
  });

  it.each([
    ['release', 'ok', 1, []],
    ['release', 'aborted', 1, [['job.0', 'aborted', 0]]],
    ['release', 'aborted', 4, []],
    ['unconfirmed', 'unconfirmed', 1, [['job.0', 'unconfirmed', 303]]],
    ['unconfirmed', 'unconfirmed', 4, []],
  ])('closed with %s and %s after %i of 4 lines adds the rows %j', (rest, status, count, added) => {
    const partition = withBatch();
    partition.settleLines(
      'job.0',
      Array.from({ length: count }, (_, line) => [line, 10, HELD]),
    );
    partition.closeJob('job', rest, status);
    expect(costs(partition).slice(count)).toEqual(added);
    expect(figures(partition)[0][1]).toBe(0);
    expect(partition.settleLines('job.0', [[9, 10]]).events).toEqual([]);
  });

  it('belongs to the day that admitted it, which is not complete until it ends', () => {
    const partition = withBatch([limit({ window: 'day', amount: 500 })]);
    const completeThrough = (): number => {
      const position = { seq: 0, hash: '', nowMs: 0, openCalls: {} };
      for (const line of partition.lines) advance(position, JSON.parse(line));
      return completeThroughOf(position);
    };
    partition.time += 20 * HOUR_MS;
    partition.reserve('today', 500);
    partition.settle('today', 500);
    partition.settleLines('job.0', [[0, 100]]);
    expect(figures(partition)).toEqual([[500, 0]]);
    expect(rows(partition).at(-1).at).toBe(START);
    expect(completeThrough()).toBe(START);
    expect(partition.send('Read', { cell: 'partition', query: { kind: 'head' } }).reply.figures).toMatchObject({
      openSince: START,
      jobs: { count: 1, heldMicros: 303, callsOpenSince: null },
    });
    partition.closeJob('job');
    expect(completeThrough()).toBe(partition.time);
  });

  it('gives the same record whether or not its sender passes undefined labels', () => {
    const [direct, stored] = [withJob(), withJob()];
    for (const partition of [direct, stored]) partition.holdLines('job', 1, 1, { labels: { user: 'ann' } });
    stored.settleLines('job.0', [[0, 1, { labels: { run: 'r' } }]]);
    const { text, appendTime } = stored.commands.at(-1);
    const value = JSON.parse(text);
    value.lines[0].labels.user = undefined;
    const position = { epoch: 1, offset: direct.commands.length, appendTime };
    expect(handleCommand(direct.state, readCommand(text, value), position).sealed.line).toBe(stored.lines.at(-1));
  });
});

describe('A call that draws on a hold', () => {
  it('finds room where nobody else does, and gives it back if it is not billed', () => {
    const partition = withBatch([limit({ amount: 403 }), limit({ id: 'calls', unit: 'calls', amount: 4 })]);
    expect(partition.reserve('stranger', 1).reply.outcome).toBe('refused');
    expect(partition.reserve('try', 100, { draw: 'job.0' }).reply.outcome).toBe('granted');
    partition.release('try');
    expect(figures(partition)).toEqual([
      [0, 403],
      [0, 4],
    ]);
    partition.reserve('retry', 100, { draw: 'job.0' });
    partition.settle('retry', 40);
    expect(figures(partition)).toEqual([
      [40, 303],
      [1, 3],
    ]);
    expect(partition.reserve('greedy', 364, { draw: 'job.0' }).reply.outcome).toBe('refused');
  });

  it('gets no room from a window that has ended, and gives none back to it', () => {
    const partition = withBatch([limit({ window: 'day', amount: 500 })]);
    partition.time += DAY_MS;
    partition.reserve('today', 350);
    expect(partition.reserve('large', 200, { draw: 'job.0' }).reply.outcome).toBe('refused');
    partition.reserve('small', 100, { draw: 'job.0' });
    expect(partition.release('small').events).toEqual(['Released']);
  });

  it('cannot use another tenant’s hold in the organisation’s cell', () => {
    const partition = withJob();
    partition.holdLines('job', 4, 400, ORGANISATION);
    const fields = { draw: 'job.0', labels: { tenant: 'bravo' }, ...ORGANISATION };
    expect(partition.reserve('a', 1, fields).events).toEqual(['Reserved']);
  });
});

describe('An adopted hold', () => {
  it('loses its lease, and ends with its one line', () => {
    const partition = withJob();
    partition.reserve('call', 100);
    expect(partition.job('job', { kind: 'adopt', hold: 'call', number: 0 }).reply.job.holds).toHaveLength(1);
    expect(partition.repeat().events).toEqual([]);
    expect(partition.tickAfter(DAY_MS).events).toEqual([]);
    partition.settleLines('call', [[0, 30]]);
    partition.repeat();
    expect(costs(partition)).toEqual([['call', 'ok', 30]]);
  });

  it('is refused once it has expired', () => {
    const partition = withJob();
    partition.reserve('call', 100);
    partition.tickAfter(LEASE_MS);
    expect(partition.job('job', { kind: 'adopt', hold: 'call', number: 0 }).reply.refusal.code).toBe('not_found');
  });
});

describe('The bounds of jobs', () => {
  function untilDone(partition: Partition, first): number {
    let records = 1;
    for (let result = first; ; result = partition.repeat(), records++) {
      expect(Buffer.byteLength(result.sealed.line)).toBeLessThan(MAX_VALUE_BYTES);
      if (result.reply.outcome !== 'unfinished') return records;
    }
  }

  it.each([
    ['one record with usual labels', { user: 'ann', model: 'smart' }, (records) => records === 1],
    ['several with long ones', { tags: { a: '€'.repeat(256), b: '€'.repeat(256) } }, (records) => records > 1],
  ])('a full command of lines takes %s', (_name, labels, isExpected) => {
    const partition = withJob([]);
    partition.holdLines('job', MAX_LINES_PER_COMMAND, 1e6, { labels });
    const lines = Array.from({ length: MAX_LINES_PER_COMMAND }, (_, line) => [line, 10]);
    expect(untilDone(partition, partition.settleLines('job.0', lines))).toSatisfy(isExpected);
    expect(new Set(rows(partition).map(({ id }) => id)).size).toBe(MAX_LINES_PER_COMMAND);
  });

  it('a job with the most holds fits in a reply, and ends over several records', () => {
    const partition = withJob([]);
    const job = (number) => ({ id: 'job', number, organisationId: 'o'.repeat(64) });
    const hold = (number) => partition.holdLines('job', 1, 1, { id: `${number}`.padEnd(64, 'x'), job: job(number) });
    for (let number = 0; number < MAX_JOB_HOLDS; number++) hold(number);
    expect(hold(MAX_JOB_HOLDS).reply.refusal.code).toBe('overloaded');
    expect(jsonBytes(claim(partition, 'first').reply)).toBeLessThan(MAX_VALUE_BYTES);
    expect(untilDone(partition, partition.closeJob('job', 'unconfirmed'))).toBe(20);
    expect(partition.cell.holds.size + partition.cell.jobs.size + partition.cell.jobHolds.size).toBe(0);
  });

  it('a tenant has only so many', () => {
    const partition = withJob();
    for (let index = 1; index < MAX_JOBS; index++)
      partition.cell.jobs.set(`job${index}`, partition.cell.jobs.get('job'));
    expect(partition.openJob('more').reply.refusal.code).toBe('overloaded');
  });
});
