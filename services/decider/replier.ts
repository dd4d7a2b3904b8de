import type { LocalSender } from '../../packages/cell-client/client.ts';
import { partitionOf } from '../../packages/contracts/cell-ids.ts';
import type { StoredCommand } from '../../packages/contracts/commands.ts';
import type { Reply } from '../../packages/contracts/replies.ts';
import type { Log } from '../../packages/log/log.ts';

const MAX_BATCH_CHARACTERS = 128 * 1024;

/** A sender repeats its command, so a reply that cannot be sent in this time is dropped. */
const REPLY_WAIT_MS = 5_000;

/** Gets replies to their senders: in memory within this process, and otherwise in batches through `replies`. */
export class Replier {
  readonly #log: Log;
  readonly #local: LocalSender | undefined;
  readonly #batches = new Map<string, string>();

  constructor(log: Log, local: LocalSender | undefined) {
    this.#log = log;
    this.#local = local;
  }

  reply({ replyTo, type, id }: StoredCommand, reply: Reply): void {
    if (replyTo === undefined) return;
    if (replyTo === this.#local?.processId) {
      this.#local.receive(type, id, reply);
      return;
    }
    const text = JSON.stringify([type, id, reply]);
    if (this.#batches.size === 0) queueMicrotask(() => this.#sendAll());
    const batch = this.#batches.get(replyTo);
    const fits = batch !== undefined && batch.length + text.length <= MAX_BATCH_CHARACTERS;
    if (batch !== undefined && !fits) this.#send(replyTo, batch);
    this.#batches.set(replyTo, fits ? `${batch},${text}` : text);
  }

  #sendAll(): void {
    for (const [processId, batch] of this.#batches) this.#send(processId, batch);
    this.#batches.clear();
  }

  #send(processId: string, batch: string): void {
    const partition = partitionOf(processId, this.#log.installation.partitions);
    this.#log.append('replies', partition, [{ key: processId, value: `[${batch}]` }], REPLY_WAIT_MS).catch(() => {});
  }
}
