import { join } from 'node:path';
import { open } from 'lmdb';
import { OperatorError } from '../../base/errors.ts';

/**
 * Node has no file locks, but LMDB backs its table of readers with the kernel's. So the lock is a read transaction
 * on an empty database: it ends with the process, however that dies. Returns the function that releases it.
 */
export function lockFolder(dataDir: string): () => Promise<void> {
  const database = open({ path: join(dataDir, 'owner.mdb'), overlappingSync: false });
  // The write transaction makes two processes that start together take turns.
  const claim = database.transactionSync(() => {
    database.readerCheck();
    const holder = /^\s*(\d+) \S+ \d+$/m.exec(database.readerList())?.[1];
    return holder ?? database.useReadTransaction();
  });
  if (typeof claim === 'string') {
    void database.close();
    throw new OperatorError(
      `The data folder ${dataDir} is in use by another Tollgate process (pid ${claim}). Stop that one, or choose another folder with --data-dir`,
    );
  }
  return () => {
    claim.done();
    return database.close();
  };
}
