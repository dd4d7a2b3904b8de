import type { Command } from 'commander';
import { OperatorError } from '../../../packages/base/errors.ts';
import { sleep } from '../../../packages/base/waiting.ts';
import { AdminClient, type AdminOptions, withAdminOptions } from '../admin-client.ts';

/** A rebuild whose position does not move for this long has no working projector. */
const STALL_MS = 60_000;
const POLL_MS = 1_000;

interface Status {
  completeThrough: string;
  lag: number | null;
}

export function register(program: Command): void {
  const ledger = program.command('ledger').description('check or rebuild the ledger');
  withAdminOptions(ledger.command('status').description('say how far the ledger has read the event log')).action(
    async (options: AdminOptions) => {
      const client = await AdminClient.connect(options);
      process.stdout.write(`${describe(await client.json('/admin/ledger'))}\n`);
    },
  );
  const rebuildCommand = ledger
    .command('rebuild')
    .description('empty the ledger and fill it again from the event log; calls go on meanwhile')
    .option('--no-wait', 'return without waiting for the ledger to catch up');
  withAdminOptions(rebuildCommand).action(rebuild);
}

function describe({ completeThrough, lag }: Status): string {
  const state =
    lag === 0 ? 'is up to date' : lag === null ? 'cannot be compared with the log' : `is ${lag} records behind`;
  return `The ledger ${state}, and complete through ${completeThrough}.`;
}

async function rebuild(options: AdminOptions & { wait: boolean }): Promise<void> {
  const client = await AdminClient.connect(options);
  await client.json('/admin/ledger/rebuild', { body: {} });
  console.error('The ledger was emptied. The projectors are reading the event log again.');
  if (options.wait) process.stdout.write(`${describe(await untilCaughtUp(client))}\n`);
}

async function untilCaughtUp(client: AdminClient): Promise<Status> {
  let leastLag = Infinity;
  for (let movedAt = performance.now(); performance.now() - movedAt < STALL_MS; ) {
    const status = await client.json<Status>('/admin/ledger');
    if (status.lag === 0) return status;
    if (status.lag === null)
      throw new OperatorError('The event log does not answer. The rebuild goes on when it does.');
    console.error(describe(status));
    if (status.lag < leastLag) movedAt = performance.now();
    leastLag = Math.min(leastLag, status.lag);
    await sleep(POLL_MS);
  }
  throw new OperatorError(
    'The ledger is not catching up. Check that a gateway has the projector role, and read its log.',
  );
}
