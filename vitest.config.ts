import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { TEST_ENGINE_ARGS } from './test/support/engine.ts';
import { withGuard } from './test/support/guard.ts';
import { LongestFirst } from './test/support/sequencer.ts';

const ROOTS = '{packages,services,infra,test}';
const LEDGER_SETUP = 'test/support/ledger-setup.ts';

// Vitest's processes inherit this, as do the programs that they start with their own environment.
process.env.NODE_OPTIONS = withGuard(process.env.NODE_OPTIONS);

const shared = {
  testTimeout: 60_000,
  hookTimeout: 120_000,
  execArgv: TEST_ENGINE_ARGS,
  // Loading the gateway again for each file would take longer than most files' tests.
  isolate: false,
  // Node loads the build as it is, without vitest's transform.
  server: { deps: { external: [/\/dist\//] } },
};

export default defineConfig({
  test: {
    sequence: { sequencer: LongestFirst },
    // Tests spend much of their time waiting for leases and elections, so no core is kept spare.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    projects: [
      {
        test: {
          ...shared,
          name: 'quick',
          include: [`${ROOTS}/**/*.test.ts`],
          exclude: ['**/*.slow.test.ts'],
          env: { TOLLGATE_TEST_TIER: 'quick' },
          globalSetup: [LEDGER_SETUP],
        },
      },
      {
        test: {
          ...shared,
          name: 'slow',
          include: [`${ROOTS}/**/*.{slow,both}.test.ts`],
          env: { TOLLGATE_TEST_TIER: 'slow' },
          globalSetup: [LEDGER_SETUP, 'test/support/services-setup.ts'],
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
