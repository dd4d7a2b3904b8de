import { expect, it } from 'vitest';
import { gitHistoryOf } from '../release/needs.ts';
import { describeQuick, describeSlow, isFullSize } from '../support/tiers.ts';
import { patchedSources } from './builds.ts';
import { FORKED_CHAIN, UPGRADE_BUGS } from './planted-bugs.ts';
import { SIMULATED_RELEASE } from './released-build.ts';
import { runSimulation } from './run.ts';
import { TRIALS } from './trial.ts';

const SEEDS = isFullSize ? 12 : 4;
const SEEDS_TO_CATCH_A_BUG = 12;
const OPTIONS = { timeout: 900_000 };

/** Runs the seeds, which must pass, and returns what their upgrades counted. A count of zero is absent. */
async function countsOf(...args: string[]): Promise<Record<string, number>> {
  const { passed, output, lines } = await runSimulation(1, SEEDS, '--upgrade', ...args);
  expect(passed, output).toBe(true);
  const totals = JSON.parse(lines.at(-1));
  expect(totals.passed).toBe(SEEDS);
  expect(totals.fewestFaults).toBeGreaterThanOrEqual(10);
  return totals.upgrade;
}

function expectMixedBuilds(counts: Record<string, number>): void {
  expect(counts['records by the old build before the switch']).toBeGreaterThan(0);
  expect(counts['records by the new build before the switch']).toBeGreaterThan(0);
  expect(counts['records by the old build that follow the new']).toBeGreaterThan(0);
  expect(counts['records by the new build from the switch']).toBeGreaterThan(0);
  expect(counts).not.toHaveProperty('records by the old build from the switch');
}

function expectHalts(counts: Record<string, number>): void {
  expect(counts['refusals to switch beside an old decider']).toBeGreaterThan(0);
  expect(counts['halts of the old build']).toBeGreaterThanOrEqual(SEEDS);
  expect(counts).not.toHaveProperty('records by the old build from the switch');
}

async function expectFailure(symptom: RegExp, ...args: string[]): Promise<void> {
  const { passed, output } = await runSimulation(1, SEEDS_TO_CATCH_A_BUG, '--bail', '--upgrade', ...args);
  expect(output).toMatch(symptom);
  expect(passed).toBe(false);
}

describeQuick('A patch for a simulated upgrade', () => {
  const bugs = Object.entries(UPGRADE_BUGS).map(([name, { patch }]) => [name, patch]);
  it.each([...Object.entries(TRIALS), ...bugs])('still fits the source: %s', (_name, patch) => {
    expect(() => patchedSources(patch)).not.toThrow();
  });
});

describeSlow()('A trial change of the rules and of a schema', OPTIONS, () => {
  it('keeps the promises with both builds mixed, and takes effect at the switch', async () => {
    const counts = await countsOf('trial');
    expectMixedBuilds(counts);
    expect(counts['open-ended grants over the bound before the switch']).toBeGreaterThan(0);
    expect(counts['open-ended grants within the bound after the switch']).toBeGreaterThan(0);
    expect(counts).not.toHaveProperty('open-ended grants over the bound after the switch');
    expect(counts).not.toHaveProperty('grants to the new form before the switch');
    expect(counts['grants to the new form after the switch']).toBeGreaterThan(0);
    expect(counts['grants to the old form after the switch']).toBeGreaterThan(0);
  });

  it('halts an old decider that meets the switch, and the chain does not fork', async () => {
    expectHalts(await countsOf('trial', '--early'));
  });

  it('fails if the rule does not wait for the switch', () => expectFailure(FORKED_CHAIN, 'trial-ungated-rule'));

  // Each build rejects the other's commands. The seed decides whether the rejection or the fork is seen first.
  it('fails if the schema changes within a version', () =>
    expectFailure(new RegExp(`was rejected: invalid|${FORKED_CHAIN.source}`), 'trial-ungated-schema'));
});

describeSlow(gitHistoryOf(SIMULATED_RELEASE))(`An upgrade from release ${SIMULATED_RELEASE.version}`, OPTIONS, () => {
  it('keeps the promises with both builds mixed, and takes effect at the switch', async () => {
    const counts = await countsOf('release');
    expectMixedBuilds(counts);
    expect(Object.keys(counts).filter((name) => name.startsWith('grants'))).toEqual([
      'grants without counters before the switch',
      'grants with counters after the switch',
    ]);
  });

  it('halts a released decider that meets the switch, and the chain does not fork', async () => {
    expectHalts(await countsOf('release', '--early'));
  });

  it.each(Object.entries(UPGRADE_BUGS))('catches the planted bug %s', (name, { symptom }) =>
    expectFailure(symptom, 'release', '--early', '--bug', name),
  );
});
