import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { Fuzzer } from './fuzzer.ts';
import { loadTarget, targetNames } from './target.ts';

const SEED = 1;
const QUICK_RUNS = 150;

// Two readings of one answer would differ in `completed_at` if a second ended between them.
beforeAll(() => void vi.useFakeTimers({ toFake: ['Date'] }));
afterAll(() => void vi.useRealTimers());

it.each(targetNames())('A short seeded run finds nothing in the parser %s', async (name) => {
  const target = await loadTarget(name);
  const fuzzer = await Fuzzer.of(target);
  const runs = target.quickRuns ?? QUICK_RUNS;
  await fuzzer.tryInputs(SEED, runs);
  expect([...fuzzer.findings.values()]).toEqual([]);
  expect(fuzzer.counts.inputs).toBe(runs);
});
