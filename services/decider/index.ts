import { messageOf } from '../../packages/base/errors.ts';
import type { Logger } from '../../packages/base/logger.ts';
import { sleep, succeedsWithin } from '../../packages/base/waiting.ts';
import type { Asker } from '../../packages/cell-client/client.ts';
import { type Log, LogUnavailableError, type Membership } from '../../packages/log/log.ts';
import { type OwnerContext, PartitionOwner } from './owner.ts';
import { offsetAfter, recover } from './recovery.ts';
import { Replier } from './replier.ts';
import { GZIP, type Packing, SnapshotStore } from './snapshots.ts';

const MAINTAIN_EVERY_MS = 250;
const RECOVERY_RETRY_MS = 500;
const HAND_OVER_WAIT_MS = 5_000;
const SNAPSHOT_EVERY_RECORDS = 10_000;

export interface DeciderOptions {
  log: Log;
  logger: Logger;
  /** This process's cell client, which then gets its replies in memory. */
  local?: Asker;
  /** Carry on from the oldest command that is left, where the log has expired some that were never decided. */
  skipLostCommands?: boolean;
  now?: () => number;
  snapshotEvery?: number;
  packing?: Packing;
}

/** One assignment of a partition to this process. */
interface Tenure {
  owner?: PartitionOwner;
  /** The end of `commands` when it was recovered. */
  catchUpTo: number;
  isHalted: boolean;
}

/** Owns this process's share of the partitions. */
export class Decider {
  readonly #options: DeciderOptions;
  readonly #context: OwnerContext;
  readonly #tenures = new Map<number, Tenure>();
  readonly #timer: NodeJS.Timeout;
  #membership: Membership | undefined;
  #hasShare = false;
  #isStopping = false;

  constructor(options: DeciderOptions) {
    const { log, logger, local, now = () => Date.now(), snapshotEvery = SNAPSHOT_EVERY_RECORDS } = options;
    const tail = log.tail('commands', {
      onRecords: (partition, records) => {
        const owner = this.#tenures.get(partition)?.owner;
        for (const record of records) owner?.offer(record);
      },
      onError: (partition) => this.#takeAgain(partition),
    });
    this.#options = options;
    this.#context = { log, logger, tail, replier: new Replier(log, local), now, snapshotEvery };
    local?.onAppended((partition, record, command) => this.#tenures.get(partition)?.owner?.offer(record, command));
    this.#timer = setInterval(() => {
      for (const { owner } of this.#tenures.values()) owner?.maintain();
    }, MAINTAIN_EVERY_MS);
  }

  /** Every partition of its share has been recovered and has caught up. */
  get ready(): boolean {
    const tenures = [...this.#tenures.values()];
    return (
      this.#hasShare && tenures.every(({ owner, catchUpTo }) => owner !== undefined && owner.nextOffset >= catchUpTo)
    );
  }

  /** For each partition that it decides, the offset of the next command. */
  positions(): Map<number, number> {
    return new Map(
      [...this.#tenures].flatMap(([partition, { owner }]) => (owner ? [[partition, owner.nextOffset]] : [])),
    );
  }

  halted(): number[] {
    return [...this.#tenures].flatMap(([partition, { isHalted }]) => (isHalted ? [partition] : []));
  }

  async join(): Promise<void> {
    this.#membership = await this.#options.log.join('deciders', (partitions) => this.#assign(partitions));
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    clearInterval(this.#timer);
    const owners = [...this.#tenures.values()].flatMap(({ owner }) => owner ?? []);
    await succeedsWithin(Promise.all(owners.map((owner) => owner.handOver())), HAND_OVER_WAIT_MS);
    this.#tenures.clear();
    for (const owner of owners) owner.stop();
    await Promise.all([this.#membership?.leave(), this.#context.tail.close()]);
  }

  #assign(partitions: number[]): void {
    if (this.#isStopping) return;
    for (const [partition, { owner }] of this.#tenures) {
      if (partitions.includes(partition)) continue;
      this.#tenures.delete(partition);
      owner?.stop();
    }
    for (const partition of partitions) if (!this.#tenures.has(partition)) void this.#take(partition);
    this.#hasShare = true;
  }

  /** Its next command is gone. Another owner may have decided it; if none has, recovery halts. */
  #takeAgain(partition: number): void {
    const owner = this.#tenures.get(partition)?.owner;
    if (owner === undefined) return;
    owner.stop();
    void this.#take(partition);
  }

  async #take(partition: number): Promise<void> {
    const tenure: Tenure = { catchUpTo: 0, isHalted: false };
    this.#tenures.set(partition, tenure);
    while (this.#tenures.get(partition) === tenure && tenure.owner === undefined && !tenure.isHalted) {
      try {
        await this.#recover(partition, tenure);
      } catch (error) {
        if (error instanceof LogUnavailableError) await sleep(RECOVERY_RETRY_MS);
        else this.#halt(partition, tenure, error);
      }
    }
  }

  async #recover(partition: number, tenure: Tenure): Promise<void> {
    const { log, logger, packing = GZIP, skipLostCommands } = this.#options;
    const snapshots = new SnapshotStore(log, partition, packing);
    // Another owner may be moving both ends meanwhile, so the start is read before the events, and the end after them.
    const { start } = await log.bounds('commands', partition);
    const recovered = await recover(log, partition, snapshots, start);
    const { end } = await log.bounds('commands', partition);
    const wanted = offsetAfter(recovered.state, log);
    if (wanted > end) throw new Error(`\`commands\` ends at ${end}, but the events are of commands up to ${wanted}`);
    if (wanted < start) {
      const loss = `commands ${wanted} to ${start - 1} expired before they were decided`;
      if (!skipLostCommands)
        throw new Error(`${loss}; to go on without them, start with TOLLGATE_SKIP_LOST_COMMANDS=true`);
      logger.warn({ partition }, loss);
    }
    if (this.#tenures.get(partition) !== tenure) return;
    const halt = (error: unknown): void => this.#halt(partition, tenure, error);
    tenure.catchUpTo = end;
    tenure.owner = new PartitionOwner(
      this.#context,
      { ...recovered, snapshots, nextOffset: Math.max(wanted, start) },
      halt,
    );
  }

  /** Skipping a command would give a different state from another owner's, so the partition stops. */
  #halt(partition: number, tenure: Tenure | undefined, error: unknown): void {
    if (tenure === undefined || this.#tenures.get(partition) !== tenure) return;
    tenure.owner?.stop();
    tenure.owner = undefined;
    tenure.isHalted = true;
    this.#options.logger.error(
      { partition, cause: messageOf(error) },
      'a partition has halted, and decides nothing more',
    );
  }
}

export async function startDecider(options: DeciderOptions): Promise<Decider> {
  const decider = new Decider(options);
  await decider.join();
  return decider;
}
