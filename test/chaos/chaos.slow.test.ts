import { afterAll, expect, it } from 'vitest';
import { LogUnavailableError } from '../../packages/log/log.ts';
import { describeOwnKafka } from '../support/services.ts';
import { isFullSize } from '../support/tiers.ts';
import { times } from '../support/waiting.ts';
import { failuresOf } from './report.ts';
import { Rig } from './rig.ts';
import { runChaos } from './run.ts';
import { scheduleOf } from './schedule.ts';

const CALLS = isFullSize ? 2_000 : 1_000;

it('draws the same faults from the same seed, with every kind among them', () => {
  const faults = scheduleOf(30, 7);
  expect(faults).toHaveLength(30);
  expect(scheduleOf(30, 7)).toEqual(faults);
  expect(scheduleOf(30, 8)).not.toEqual(faults);
  expect(new Set(scheduleOf(6, 7).map(({ kind }) => kind)).size).toBe(6);
});

describeOwnKafka('Three brokers, PostgreSQL and three gateways', () => {
  const rig = new Rig();
  afterAll(() => rig.close());

  it('keep the promises through one fault of each kind, and make calls wait instead of failing', async () => {
    // The long wait keeps a busy machine's slow election from failing calls.
    const result = await runChaos(rig, {
      calls: CALLS,
      faults: 6,
      seed: 1,
      postgresDownSeconds: 5,
      logWaitSeconds: 55,
    });
    expect(failuresOf(result)).toEqual([]);
    expect(result.effects, JSON.stringify(result.outcomes)).toMatchObject(Array(6).fill({ failedCalls: 0 }));
    expect(result.rowsByStatus.ok).toBeGreaterThanOrEqual(CALLS);
  }, 600_000);

  it('acknowledge nothing once only one broker is left', async () => {
    const log = await rig.openLog();
    await Promise.all(rig.kafka.nodes.slice(1).map((node) => node.kill()));
    const append = (partition) =>
      log.append('commands', partition, [{ key: '', value: '' }], 1_000).catch((error) => error);
    expect(await times(12, append)).toEqual(Array(12).fill(expect.any(LogUnavailableError)));
    await log.close();
  });
});
