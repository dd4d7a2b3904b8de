/** Deletes what is past its time. */
import { messageOf } from '../../base/errors.ts';
import { pause } from '../../base/waiting.ts';
import { retentionMs } from '../../config/schema/policy.ts';
import type { Services } from '../../pipeline/call.ts';
import type { BatchStore, Expired } from './store.ts';

const SWEEP_EVERY_MS = 60_000;
const BATCHES_IN_A_SWEEP = 1_000;

export async function keepSweeping(
  { ledger, logger }: Services,
  what: string,
  sweep: () => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  for (;;) {
    await pause(SWEEP_EVERY_MS, signal);
    if (signal.aborted) return;
    if (!ledger.ready) continue;
    await sweep().catch((error) => {
      if (!signal.aborted) logger.warn({ cause: messageOf(error) }, `${what} were not swept`);
    });
  }
}

/** Nothing is taken from a batch whose job is still open. */
export async function sweepBatches({ jobs, directory, clock }: Services, store: BatchStore): Promise<void> {
  if (!(await store.hasTables())) return;
  const hasEnded = async ({ tenant, jobId }: Expired): Promise<boolean> =>
    jobId === null || (await jobs.find(tenant, jobId)) === undefined;
  for (const batch of await store.expired(BATCHES_IN_A_SWEEP)) if (await hasEnded(batch)) await store.purge(batch.id);
  for (const { tenant, settings } of directory.list('tenant')) {
    const ttlMs = settings ? retentionMs(settings) : undefined;
    const old = ttlMs === undefined ? [] : await store.withContent(tenant, clock() - ttlMs);
    for (const batch of old) if (await hasEnded(batch)) await store.dropContent(batch.id);
  }
}
