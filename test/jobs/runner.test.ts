import { describe, expect, it } from 'vitest';
import { gatewayError } from '../../packages/base/errors.ts';
import { pause, sleep } from '../../packages/base/waiting.ts';
import { chunksOf } from '../../packages/pipeline/jobs/commands.ts';
import { Lane } from '../../packages/pipeline/jobs/lane.ts';
import { gate, times, until } from '../support/waiting.ts';
import { Replicas } from './replicas.ts';

/** The life of a job below sends fewer commands than this. */
const CRASH_POINTS = 15;
const crashed = Array.from({ length: CRASH_POINTS }, (_, point) => `crash-${point}`);
const world = new Replicas([...crashed, 'acme', 'other', 'refused', 'stuck'], {
  limits: [{ window: 'total', usd: 0.5 }],
  drainWait: '10ms',
});

/** A token costs a micro-dollar. */
function lines(tenant, calls, inputTokens) {
  const demand = { inputTokens, outputTokens: 0, minOutputTokens: 0, choices: 1, inputRate: 1, outputRate: 1 };
  return { labels: { requestId: 'batch', tenant, key: 'app' }, demand, calls };
}

function used(line, inputTokens) {
  const meter = { usage: { inputTokens, outputTokens: 0 }, rates: { input: 1, output: 1 }, estimated: false };
  return { line, ending: { status: 'ok' }, meter };
}

async function running(replica, tenant, kind) {
  const job = await replica.open(tenant, kind);
  await job.move('running');
  job.handOver();
  return job;
}

const closing = (name) => ({ name, step: (job) => job.close('release') });
const closed = (replica, { tenant, id }) =>
  until('the job to close', async () => !(await replica.jobs.find(tenant, id)));

describe('Jobs', () => {
  it('are not looked for until there has been one', async () => {
    const replica = await world.start([closing('none')]);
    await sleep(400);
    expect(replica.sent).toEqual([]);
  });

  it("leave the tenant's and the organisation's books equal, whichever command a crash comes before", async () => {
    const kind = {
      name: 'settles',
      async step(job) {
        await job.settleLines(0, [used(0, 10), used(1, 20)]);
        await job.settleLines(1, [used(0, 100)]);
        await job.close('release');
      },
    };
    const isWork = ({ type, action }) => type !== 'Read' && action?.kind !== 'claim';
    const reachedRunning = await times(CRASH_POINTS, async (point) => {
      const tenant = crashed[point];
      const replica = await world.start([{ ...kind, name: tenant }]);
      let isDead = false;
      replica.isCutOff = (command) => {
        isDead ||= isWork(command) && replica.sent.filter(isWork).length > point;
        return isDead;
      };
      const job = await replica.open(tenant, tenant);
      const live = async () => {
        await job.hold(lines(tenant, 3, 1_000));
        await job.hold(lines(tenant, 2, 1_000));
        await job.move('running');
        job.handOver();
      };
      live().catch(() => {});
      await until(
        'the crash, or the end',
        () => isDead || replica.sent.filter(({ action }) => action?.kind === 'finish')[1],
      );
      return { job, isDead, isRunning: replica.sent.some(({ action }) => action?.kind === 'move') };
    });
    const survivor = await world.start(crashed.map((name) => ({ ...kind, name })));
    world.clock.advance(1_000);
    for (const { job, isRunning } of reachedRunning) {
      await closed(survivor, job);
      expect(await world.budget(job.tenant), job.tenant).toEqual({ spent: isRunning ? 130 : 0, held: 0 });
    }
    const charged = reachedRunning.filter(({ isRunning }) => isRunning).length;
    expect(await world.budget()).toEqual({ spent: 130 * charged, held: 0 });
    expect([reachedRunning[0].isRunning, reachedRunning.at(-1).isDead]).toEqual([false, false]);
  });

  it('release every hold when the organisation refuses one', async () => {
    const replica = await world.start();
    const job = await replica.open('refused', 'none');
    await job.hold(lines('refused', 10, 300_000));
    await expect(job.hold(lines('refused', 10, 300_000))).rejects.toThrow("the organisation's limit");
    expect([await world.budget('refused'), (await world.budget()).held]).toEqual([{ spent: 0, held: 0 }, 0]);
    expect(await replica.jobs.find('refused', job.id)).toBeUndefined();
  });

  it('are not opened while the log is down, even for a tenant whose calls go on', async () => {
    const replica = await world.start([], 50);
    replica.isCutOff = () => true;
    await expect(replica.open('acme', 'none')).rejects.toMatchObject({ code: 'budget_unavailable' });
  });

  it('stop a step whose claim another process has had, and let it change nothing', async () => {
    const ended = gate();
    let stalled;
    const step = async (job, signal) => {
      stalled ??= job;
      await pause(60_000, signal);
      await ended.opened;
    };
    const slow = await world.start([{ name: 'lost', step }]);
    const job = await running(slow, 'acme', 'lost');
    await until('the first step', () => stalled);
    slow.isCutOff = () => true;
    world.clock.advance(1_000);
    const moveOn = async (taken) => (await taken.move('running', 'theirs')) && { againInMs: 3_600_000 };
    const other = await world.start([{ name: 'lost', step: moveOn }]);
    await until('the takeover', async () => (await other.jobs.find('acme', job.id)).data === 'theirs');
    slow.isCutOff = () => false;
    await until('the signal', () => stalled.signal.aborted);
    expect(await stalled.move('settling', 'mine')).toBe(false);
    await stalled.close('unconfirmed');
    expect(await other.jobs.find('acme', job.id)).toMatchObject({ state: 'running', data: 'theirs' });
    ended.open();
  });

  it('retry a step that throws, with one line in the log and none of its text', async () => {
    const startedAt = [];
    const step = async (job) => {
      if (startedAt.push(performance.now()) < 3) JSON.parse('a private answer');
      await job.close('release');
    };
    const replica = await world.start([{ name: 'throws', step }]);
    const job = await running(replica, 'acme', 'throws');
    await until('the first failure', () => replica.output.some((line) => line.includes('a job failed')));
    await until('the end', () => replica.jobs.hurry('acme', job.id, 100));
    const failures = replica.output.filter((line) => line.includes('a job failed'));
    expect(failures).toEqual([expect.stringContaining(job.id)]);
    expect(failures[0]).not.toContain('private');
    expect(replica.sent.flatMap(({ action }) => action?.dueInMs ?? [])).toEqual([0, 500, 1_000]);
  });

  it('are given up once their steps have failed for days, but not for an outage of the ledger', async () => {
    let error: Error = new Error('A row is damaged');
    let steps = 0;
    const step = async () => {
      steps += 1;
      throw error;
    };
    const replica = await world.start([{ name: 'stuck', step }]);
    const before = await world.budget();
    const job = await replica.open('stuck', 'stuck');
    await job.hold(lines('stuck', 2, 1_000));
    await job.move('running');
    job.handOver();
    const isClosedAfter = async (count) => {
      const last = steps + count;
      await until('more steps', async () => (await replica.jobs.hurry('stuck', job.id, 20)) || steps >= last);
      return (await replica.jobs.find('stuck', job.id)) === undefined;
    };
    expect(await isClosedAfter(11)).toBe(false);
    error = gatewayError('ledger_unavailable', 'It is away.');
    await isClosedAfter(1);
    world.clock.advance(4 * 86_400_000);
    expect(await isClosedAfter(11)).toBe(false);
    error = new Error('A row is damaged');
    expect([await isClosedAfter(1), await isClosedAfter(11)]).toEqual([false, true]);
    expect(await world.budget('stuck')).toEqual({ spent: 1_001, held: 0 });
    expect(await world.budget()).toEqual({ spent: before.spent + 1_001, held: before.held });
  });

  it('wait for a process that knows their kind', async () => {
    const older = await world.start([closing('known')]);
    const job = await running(older, 'acme', 'newer');
    await closed(older, await running(older, 'acme', 'known'));
    expect(await older.jobs.hurry('acme', job.id, 50)).toBe(false);
    await closed(await world.start([closing('newer')]), job);
  });

  it('are handed over by a process that drains, once their steps have ended or been cut off', async () => {
    const cut = gate();
    let isStepping = false;
    const step = () => {
      isStepping = true;
      return cut.opened;
    };
    const leaving = await world.start([{ name: 'drains', step, cutOff: cut.open }]);
    const job = await running(leaving, 'acme', 'drains');
    await until('the step', () => isStepping);
    await leaving.jobs.stop();
    const left = await leaving.jobs.find('acme', job.id);
    expect([left.holder, left.dueAt <= world.clock.now()]).toEqual([undefined, true]);
  });

  it("give another tenant a turn while one tenant's long steps fill every place", async () => {
    const step = async (job, signal) => {
      if (job.tenant === 'other') return job.close('release');
      await pause(60_000, signal);
      return { againInMs: 0 };
    };
    const replica = await world.start([{ name: 'long', step, maxSteps: 2, turnMs: 0 }]);
    await times(5, () => running(replica, 'acme', 'long'));
    await closed(replica, await running(replica, 'other', 'long'));
  });
});

describe("A kind's lane", () => {
  const due = (id, tenant) => ({ id, tenant });

  it('starts with the tenant that has the fewest steps, and keeps its bound', () => {
    const lane = new Lane({ maxSteps: 3 });
    lane.setDue([due('a1', 'a'), due('a2', 'a'), due('a3', 'a'), due('b1', 'b')], 0);
    for (let job = lane.next(0); job; job = lane.next(0)) lane.start(job.id, job);
    expect([...lane.running.keys()]).toEqual(['a1', 'b1', 'a2']);
  });

  it('stands by until a job has been due for long enough without a break', () => {
    const lane = new Lane({ standbyMs: 10 });
    lane.setDue([due('taken', 'a'), due('left', 'a')], 0);
    lane.setDue([due('left', 'a')], 5);
    expect(lane.next(5)).toBeUndefined();
    lane.setDue([due('taken', 'a'), due('left', 'a')], 10);
    lane.start(lane.next(10).id, { tenant: 'a' });
    expect([[...lane.running.keys()], lane.next(10)]).toEqual([['left'], undefined]);
  });
});

it('sends lines in commands of a bounded count and size', () => {
  const small = Array.from({ length: 1_001 }, (_, line) => used(line, 1));
  expect([...chunksOf(small)].map(({ length }) => length)).toEqual([500, 500, 1]);
  const large = small.map((line) => ({ ...line, labels: { user: 'é'.repeat(256) } }));
  const chunks = [...chunksOf(large)];
  expect(chunks.flat()).toEqual(large);
  expect(Math.max(...chunks.map((chunk) => Buffer.byteLength(JSON.stringify(chunk))))).toBeLessThan(200_000);
});
