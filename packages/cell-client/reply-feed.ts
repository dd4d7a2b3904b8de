import { sleep } from '../base/waiting.ts';
import { partitionOf } from '../contracts/cell-ids.ts';
import type { Reply, ReplyBatch } from '../contracts/replies.ts';
import type { Log } from '../log/log.ts';

const RETRY_MS = 500;

export interface ReplyReceiver {
  readonly processId: string;
  receive(type: string, id: string, reply: Reply): void;
}

export interface ReplyFeed {
  close(): Promise<void>;
}

function parseBatch(value: string): ReplyBatch {
  try {
    return JSON.parse(value);
  } catch {
    // The commands that the batch answered are sent again.
    return [];
  }
}

/** Reads the receiver's partition of `replies` from its end, and hands over the replies that are its own. */
export async function followReplies(log: Log, receiver: ReplyReceiver): Promise<ReplyFeed> {
  const partition = partitionOf(receiver.processId, log.installation.partitions);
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
        if (key !== receiver.processId) continue;
        for (const [type, id, reply] of parseBatch(value)) receiver.receive(type, id, reply);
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
