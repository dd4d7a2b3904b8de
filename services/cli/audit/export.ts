import { once } from 'node:events';
import { messageOf, OperatorError } from '../../../packages/base/errors.ts';
import type { AdminClient } from '../admin-client.ts';
import { progressPrinter } from './progress.ts';

const NEWLINE = 0x0a;

function linesIn(chunk: Uint8Array): number {
  let lines = 0;
  for (let at = chunk.indexOf(NEWLINE); at >= 0; at = chunk.indexOf(NEWLINE, at + 1)) lines += 1;
  return lines;
}

/** Copies the event log to standard output, at the pace of its reader. */
export async function downloadExport(client: AdminClient): Promise<void> {
  const { body } = await client.open('/admin/audit/events');
  const printProgress = progressPrinter('Exported');
  let lines = 0;
  try {
    for await (const chunk of body ?? []) {
      if (!process.stdout.write(chunk)) await once(process.stdout, 'drain');
      lines += linesIn(chunk);
      printProgress(lines);
    }
  } catch (error) {
    throw new OperatorError(`The export broke off after ${lines} lines, and is incomplete: ${messageOf(error)}`);
  }
}
