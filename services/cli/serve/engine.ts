import { availableParallelism } from 'node:os';
import { setFlagsFromString } from 'node:v8';

const V8_HELPER_THREADS = 4;

/** V8 shares each small collection among its helper threads, which only burns CPU where they have no cores to run on. */
export function tuneV8(): void {
  if (availableParallelism() <= V8_HELPER_THREADS) setFlagsFromString('--no-parallel-scavenge');
}
