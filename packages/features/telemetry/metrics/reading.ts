import { within } from '../../../base/waiting.ts';

/** This wait is well inside Prometheus's default timeout of 10 s. */
const WAIT_MS = 2_000;

/** Anyone may scrape, so scrapes must not be a way to load the log or the ledger. */
const REUSE_MS = 1_000;

/** Asks something that may be down: one question at a time, and undefined if it fails or is late. */
export function boundedReading<Value>(ask: () => Promise<Value>): () => Promise<Value | undefined> {
  let answer: Promise<Value | undefined> = Promise.resolve(undefined);
  let askAgainAt = 0;
  return () => {
    if (performance.now() >= askAgainAt) {
      askAgainAt = Infinity;
      answer = ask()
        .catch(() => undefined)
        .finally(() => {
          askAgainAt = performance.now() + REUSE_MS;
        });
    }
    return within(answer, WAIT_MS);
  };
}
