import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { type RetryableRefusal, retryableRefusalOf } from './retryable-refusals.ts';
import { Scheduler } from './scheduler.ts';

const OUTAGE: RetryableRefusal = { kind: 'outage', code: 'no_provider_available' };
const never = new AbortController().signal;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function itemOf(model: string, meets: () => RetryableRefusal | undefined, sizeBytes = 1) {
  const item = {
    model,
    sizeBytes,
    attempts: 0,
    isPublished: false,
    attempt: async () => {
      item.attempts++;
      const refusal = meets();
      return {
        isSuccess: refusal === undefined,
        refusal,
        publish: async () => void Object.assign(item, { isPublished: true }),
      };
    },
  };
  return item;
}

it('probes a long outage rarely, holds up no other model, and loses nothing', async () => {
  const scheduler = new Scheduler({ concurrency: 8 });
  let refusal: RetryableRefusal | undefined = OUTAGE;
  const items = Array.from({ length: 50 }, () => itemOf('down', () => refusal));
  for (const item of items) void scheduler.run(item, never);
  await vi.advanceTimersByTimeAsync(600_000);
  expect(items.reduce((sum, { attempts }) => sum + attempts, 0)).toBeLessThan(8 + 45);
  expect(items.some(({ isPublished }) => isPublished)).toBe(false);
  expect(
    await scheduler.run(
      itemOf('up', () => undefined),
      never,
    ),
  ).toBe(true);
  refusal = undefined;
  await vi.advanceTimersByTimeAsync(15_000);
  expect(items.every(({ isPublished }) => isPublished)).toBe(true);
});

it('gives up on a record that keeps failing while its neighbours succeed', async () => {
  const scheduler = new Scheduler({ concurrency: 2 });
  const poison = itemOf('model', () => OUTAGE);
  void scheduler.run(poison, never);
  for (let second = 0; second < 60; second++) {
    void scheduler.run(
      itemOf('model', () => undefined),
      never,
    );
    await vi.advanceTimersByTimeAsync(1_000);
  }
  expect(poison.isPublished).toBe(true);
  expect(poison.attempts).toBeGreaterThan(10);
});

it.each(['outage', 'rate', 'budget'] as const)(
  'Q7: gives a record three billed attempts before a refusal of the kind %s is its result',
  async (kind) => {
    const item = itemOf('model', () => ({ kind, code: '' }));
    // Every other attempt is free, and does not count.
    const attempt = async () => ({ ...(await item.attempt()), isBilled: item.attempts % 2 === 0 });
    void new Scheduler({ concurrency: 1 }).run({ ...item, attempt }, never);
    await vi.advanceTimersByTimeAsync(3_600_000);
    expect(item).toMatchObject({ attempts: 6, isPublished: true });
  },
);

it('lets users take turns', async () => {
  const scheduler = new Scheduler({ concurrency: 1 });
  const served: string[] = [];
  const users = ['first', 'ann', 'ann', 'ann', 'bob'];
  await Promise.all(
    users.map((user) => scheduler.run({ ...itemOf('model', () => void served.push(user)), user }, never)),
  );
  expect(served).toEqual(['first', 'ann', 'bob', 'ann', 'ann']);
});

it("tries again at a budget's reset, and not before", async () => {
  const item = itemOf('model', () =>
    item.attempts === 1 ? { kind: 'budget', code: '', retryAfterMs: 90_000 } : undefined,
  );
  void new Scheduler({ concurrency: 1 }).run(item, never);
  await vi.advanceTimersByTimeAsync(89_999);
  expect(item.attempts).toBe(1);
  await vi.advanceTimersByTimeAsync(1);
  expect(item.isPublished).toBe(true);
});

it.each([
  [1, 1_002],
  [16 * 1024 * 1024, 4],
])('holds a bounded number of records of %i bytes, and lets them go when withdrawn', async (sizeBytes, most) => {
  const scheduler = new Scheduler({ concurrency: 2 });
  const withdrawn = new AbortController();
  const held: Promise<boolean>[] = [];
  const feeding = (async () => {
    for (
      await scheduler.waitForRoom(withdrawn.signal);
      !withdrawn.signal.aborted;
      await scheduler.waitForRoom(withdrawn.signal)
    ) {
      held.push(
        scheduler.run(
          itemOf('down', () => OUTAGE, sizeBytes),
          withdrawn.signal,
        ),
      );
    }
  })();
  await vi.advanceTimersByTimeAsync(5_000);
  withdrawn.abort();
  await feeding;
  expect(await Promise.all(held)).toEqual(Array(most).fill(false));
  expect(vi.getTimerCount()).toBe(0);
});

it.each([
  [400, 'rate_limited'],
  [400, 'constructor'],
  [429, 'exceeds_limit'],
])('does not wait for %i %s', (status, code) => {
  expect(retryableRefusalOf({ status, code, details: {} })).toBeUndefined();
});
