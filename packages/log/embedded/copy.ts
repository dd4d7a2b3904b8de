import { open } from 'lmdb';
import { messageOf, OperatorError } from '../../base/errors.ts';
import { logFileOf, requireIntact } from './log-file.ts';

/** Copies the log as it was after one commit, whether or not a gateway is writing to it. The copy is not synced. */
export async function copyEmbeddedLog(dataDir: string, toFolder: string): Promise<void> {
  requireIntact(dataDir);
  const database = open({ path: logFileOf(dataDir), readOnly: true, overlappingSync: false });
  try {
    await database.backup(logFileOf(toFolder), false);
  } catch (error) {
    throw new OperatorError(`The log could not be copied to ${toFolder}: ${messageOf(error)}`);
  } finally {
    await database.close();
  }
}
