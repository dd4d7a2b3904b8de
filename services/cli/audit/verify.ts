import { countCheckpointRecords, readCheckpoint } from '../../../packages/audit/checkpoint.ts';
import { verifyExport } from '../../../packages/audit/verify.ts';
import { progressPrinter } from './progress.ts';

/** Verifies an export, and returns the summary to print. */
export async function verify(path: string, checkpointPath: string | undefined): Promise<string> {
  const checkpoint = checkpointPath === undefined ? undefined : readCheckpoint(checkpointPath);
  const header = await verifyExport(path, { checkpoint, onProgress: progressPrinter('Verified') });
  const anchor =
    checkpoint === undefined
      ? 'Without --checkpoint, a log that was cut or rewritten together with its list of heads would pass too.'
      : `It holds all ${countCheckpointRecords(checkpoint)} records of the checkpoint.`;
  const size = `${countCheckpointRecords(header)} records in ${header.heads.length} partitions of log ${header.logId}`;
  return `OK: ${size}. The chain is whole, and every decision is the same when made again.\n${anchor}\n`;
}
