import { describe, expect, it } from 'vitest';
import { isFullSize } from '../support/tiers.ts';
import { PLANTED_BUGS } from './planted-bugs.ts';
import { runSimulation } from './run.ts';

const SEEDS = isFullSize ? 160 : 60;
const SEEDS_TO_CATCH_A_BUG = 160;
const TIMEOUT_MS = 900_000;

describe('The simulated cluster', { timeout: TIMEOUT_MS }, () => {
  it(`keeps its promises for ${SEEDS} seeds`, async () => {
    const { passed, output, lines } = await runSimulation(1, SEEDS);
    expect(passed, output).toBe(true);
    const totals = JSON.parse(lines.at(-1));
    expect(totals.passed).toBe(SEEDS);
    expect(Object.keys(totals.faults)).toHaveLength(20);
    expect(Object.keys(totals.streams)).toHaveLength(8);
    expect(Object.keys(totals.jobs)).toHaveLength(15);
    expect(totals.setBacks.undone).toBeGreaterThan(0);
    expect(totals.setBacks.reset).toBeGreaterThan(0);
    expect(totals.fewestCommands).toBeGreaterThanOrEqual(1_000);
    expect(totals.fewestFaults).toBeGreaterThanOrEqual(10);
  });

  const bugs = Object.entries(PLANTED_BUGS).filter(([, { isOnRequest }]) => !isOnRequest);
  it.each(bugs)('catches the planted bug %s', async (name, bug) => {
    const { symptom, firstSeed = 1 } = bug;
    const { passed, output } = await runSimulation(
      firstSeed,
      firstSeed + SEEDS_TO_CATCH_A_BUG - 1,
      '--bail',
      '--bug',
      name,
    );
    expect(output).toMatch(symptom);
    expect(passed).toBe(false);
  });
});
