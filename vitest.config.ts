import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { TEST_ENGINE_ARGS } from './test/support/engine.ts';
import { LongestFirst } from './test/support/sequencer.ts';

const ROOTS = '{packages,services,infra,test}';

export default defineConfig({
  test: {
    sequence: { sequencer: LongestFirst },
    testTimeout: 60_000,
    hookTimeout: 120_000,
    server: { deps: { external: [/\/dist\//] } },
    execArgv: TEST_ENGINE_ARGS,
    // Tests spend much of their time waiting for leases and elections, so no core is kept spare.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    projects: [
      {
        extends: true,
        test: {
          name: 'quick',
          include: [`${ROOTS}/**/*.test.ts`],
          exclude: ['**/*.slow.test.ts'],
          // Loading the gateway again for each file would take longer than most files' tests.
          isolate: false,
          env: { TOLLGATE_TEST_TIER: 'quick' },
        },
      },
      {
        extends: true,
        test: {
          name: 'slow',
          include: [`${ROOTS}/**/*.{slow,both}.test.ts`],
          env: { TOLLGATE_TEST_TIER: 'slow' },
          globalSetup: ['test/support/services-setup.ts'],
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
