import { OperatorError } from '../../../packages/base/errors.ts';
import { jobsOfHead } from '../../../packages/cells/jobs/views.ts';
import type { Log } from '../../../packages/log/log.ts';
import { recover } from '../../decider/recovery.ts';
import { GZIP, SnapshotStore } from '../../decider/snapshots.ts';

/** A job needs its rows in the embedded ledger, such as a batch's lines, and only the log moves. */
export async function refuseOpenJobs(log: Log): Promise<void> {
  let count = 0;
  for (let partition = 0; partition < log.installation.partitions; partition++) {
    const { start } = await log.bounds('commands', partition);
    const { state } = await recover(log, partition, new SnapshotStore(log, partition, GZIP), start);
    count += jobsOfHead(state)?.count ?? 0;
  }
  if (count === 0) return;
  throw new OperatorError(
    `Nothing was moved, because batches or background responses are still open (${count}). Start the gateway, and wait for them or cancel them. GET /admin/jobs lists them`,
  );
}
