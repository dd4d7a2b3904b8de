/** Later versions of V8 count a function's calls instead, and refuse this flag. */
const OPTIMISE_LATER = process.versions.v8.startsWith('11.') ? ['--interrupt-budget=1000000'] : [];

/**
 * Optimising PGlite's code and the code that runs only at a start, and collecting garbage on several threads, take more
 * CPU than a short test earns back.
 */
export const TEST_ENGINE_ARGS = ['--liftoff-only', '--single-threaded-gc', ...OPTIMISE_LATER];

/** For child processes. Empty in benchmarks, which do not run under vitest. */
export const ENGINE_ARGS = process.execArgv.filter((arg) => TEST_ENGINE_ARGS.includes(arg));
