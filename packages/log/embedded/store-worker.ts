import { constants } from 'node:os';
import { workerData } from 'node:worker_threads';
import { messageOf, OperatorError } from '../../base/errors.ts';
import { serveRequests } from '../../base/threads.ts';
import { damagedLog } from './log-file.ts';
import { Store, type StoreOptions } from './store.ts';

export interface StoreRequest {
  method: keyof Store;
  argument?: unknown;
}

const { ENOSPC, EDQUOT, EFBIG, EIO } = constants.errno;
const options = workerData as StoreOptions;
const { dataDir } = options;
let store: Store | undefined;

function explain(error: unknown): string {
  if (error instanceof OperatorError) return error.message;
  const { code } = error as { code?: number | string };
  const cause = messageOf(error);
  if (code === ENOSPC || code === EDQUOT || code === EFBIG || code === 'ENOSPC') {
    return `The disk that holds ${dataDir} is full. Free some space; nothing acknowledged is lost (${cause})`;
  }
  // LMDB reports a write that only partly fitted as an I/O error.
  if (code === EIO) return `The disk that holds ${dataDir} is full or failing. Check its free space (${cause})`;
  if (/MDB_(INVALID|CORRUPTED|PAGE_NOTFOUND)/.test(cause)) {
    return damagedLog(dataDir, cause).message;
  }
  return `The log in ${dataDir} cannot be used: ${cause}`;
}

serveRequests(({ method, argument }: StoreRequest) => {
  if (method === 'close') return store?.close();
  try {
    store ??= new Store(options);
    return store[method](argument as never);
  } catch (error) {
    throw new Error(explain(error));
  }
});
