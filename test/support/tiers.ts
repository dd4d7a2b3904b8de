import { spawnSync } from 'node:child_process';
import { describe, expect, type TestOptions } from 'vitest';

/** Set by vitest.config.ts, which picks the files of each tier by their suffix. */
export const isSlowTier = process.env.TOLLGATE_TEST_TIER === 'slow';

/** The size of a test that both tiers run, from a plain `describe` in a `.both.test.ts` file. */
export function byTier(sizes: { quick: number; slow: number }): number {
  return isSlowTier ? sizes.slow : sizes.quick;
}

/** The longest tests repeat themselves less by default, so that CI keeps to its time. */
export const isFullSize = process.env.TOLLGATE_TEST_FULL_SIZE === 'true';

/** Something beyond Node that a suite of the slow tier cannot run without. */
export interface Need {
  isMet(): boolean;
  /** What to install, as an instruction. */
  advice: string;
}

type Define = () => void;
type DescribeArgs = [title: string, define: Define] | [title: string, options: TestOptions, define: Define];
type Describe = (...args: DescribeArgs) => void;

export function program(name: string, advice = `install ${name}`): Need {
  return { isMet: () => spawnSync('sh', ['-c', 'command -v "$1"', 'sh', name]).status === 0, advice };
}

export const PS = program('ps', 'install procps, for ps');
export const PRLIMIT = program('prlimit', 'install util-linux, for prlimit');

/** For `skipIf`. It prints what to install if a need is not met, and throws instead in CI, which may skip nothing. */
export function lacks(title: string, ...needs: Need[]): boolean {
  const advice = needs.filter((need) => !need.isMet()).map((need) => need.advice);
  if (advice.length === 0) return false;
  if (process.env.CI === 'true') throw new Error(`CI may not skip "${title}": ${advice.join('; ')}.`);
  console.warn(`Skipping "${title}": ${advice.join('; ')}.`);
  return true;
}

/** For `runIf`. A limit on the size of files stands in for a full disk, and only Linux can set one for a running process. */
export function canLimitFiles(title: string): boolean {
  return process.platform === 'linux' && !lacks(title, PRLIMIT);
}

/** A `describe` for the part of a `.both.test.ts` file that `npm test` runs. In other files it is plain `describe`. */
export const describeQuick: Describe = (...args) => {
  if (!isSlowTier || !isInBothTiers()) describe(...(args as Parameters<typeof describe>));
};

/** Makes a `describe` for suites of the slow tier, which are skipped where a need is not met. */
export function describeSlow(...needs: Need[]): Describe {
  return (...args) => {
    if (isSlowTier) describe.skipIf(lacks(args[0], ...needs))(...(args as Parameters<typeof describe>));
    else assertRunsInSlowTier(args[0]);
  };
}

function isInBothTiers(): boolean {
  return expect.getState().testPath?.endsWith('.both.test.ts') === true;
}

/** A slow suite in a file that only the quick tier loads would never run. */
function assertRunsInSlowTier(title: string): void {
  if (isInBothTiers()) return;
  throw new Error(`"${title}" is in the slow tier, so its file's name must end in .slow.test.ts or .both.test.ts`);
}
