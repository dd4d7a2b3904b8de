import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { Alarm, sleep, succeedsWithin, within } from './waiting.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const finishing = (ms: number) => sleep(ms).then(() => 'done');
const failing = (ms: number) => sleep(ms).then(() => Promise.reject(new Error('broken')));

it.each([
  ['finishes in time', () => finishing(10), { value: 'done' }, true],
  ['finishes late', () => finishing(30), { value: undefined }, false],
  ['fails in time', () => failing(10), { reason: new Error('broken') }, false],
  ['fails late', () => failing(30), { value: undefined }, false],
])('bounds the wait for work that %s', async (_, work, settled, succeeded) => {
  const results = Promise.allSettled([within(work(), 20), succeedsWithin(work(), 20)]);
  await vi.advanceTimersByTimeAsync(30);
  expect(await results).toMatchObject([settled, { value: succeeded }]);
});

it('leaves no timer once the work has ended', async () => {
  await succeedsWithin(Promise.resolve(), 1_000);
  await succeedsWithin(Promise.reject(new Error('broken')), 1_000);
  expect(vi.getTimerCount()).toBe(0);
});

it('ends one sleep for each ring of an alarm, even a ring that came before it', async () => {
  const alarm = new Alarm();
  const woken = vi.fn();
  alarm.ring();
  await alarm.sleep(1_000);
  void alarm.sleep(1_000).then(woken);
  await vi.advanceTimersByTimeAsync(500);
  expect(woken).not.toHaveBeenCalled();
  alarm.ring();
  await vi.advanceTimersByTimeAsync(0);
  expect(woken).toHaveBeenCalled();
});
