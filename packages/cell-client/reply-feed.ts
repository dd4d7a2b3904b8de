import { sleep } from '../base/waiting.ts';
import { partitionOf } from '../contracts/cell-ids.ts';
import type { ReplyBatch } from '../contracts/replies.ts';
import type { Log } from '../log/log.ts';
import type { Asker } from './client.ts';

const RETRY_MS = 500;

export interface ReplyFeed {
  close(): Promise<void>;
}

function parseBatch(value: string): ReplyBatch {
  try {
    return JSON.parse(value);
  } catch {
    // Its questions are repeated.
    return [];
  }
}

/** Reads the asker's partition of `replies` from its end, and hands over the replies that are its own. */
export async function followReplies(log: Log, asker: Asker): Promise<ReplyFeed> {
  const partition = partitionOf(asker.processId, log.installation.partitions);
  let isClosed = false;
  const followFromEnd = async (): Promise<void> => {
    const { end } = await log.bounds('replies', partition);
    if (!isClosed) tail.follow(partition, end);
  };
  // Replies last minutes, so a process that was paused finds its place gone.
  const followAgain = (): void => {
    if (!isClosed) followFromEnd().catch(() => sleep(RETRY_MS).then(followAgain));
  };
  const tail = log.tail('replies', {
    onRecords(_partition, records) {
      for (const { key, value } of records) {
        if (key !== asker.processId) continue;
        for (const [type, id, reply] of parseBatch(value)) asker.receive(type, id, reply);
      }
    },
    onError: followAgain,
  });
  await followFromEnd();
  return {
    close() {
      isClosed = true;
      return tail.close();
    },
  };
}
