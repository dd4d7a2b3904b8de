import { messageOf } from '../../packages/base/errors.ts';
import type { Logger } from '../../packages/base/logger.ts';
import { sleep, succeedsWithin } from '../../packages/base/waiting.ts';
import type { LocalSender } from '../../packages/cell-client/client.ts';
import { FIRST_RULES, RULES_VERSION } from '../../packages/contracts/rules.ts';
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
  local?: LocalSender;
  /** Carry on from the oldest command that is left, where the log has expired some that were never decided. */
  skipLostCommands?: boolean;
  /**
   * When partitions switch to newer rules without `tollgate upgrade`: `always` suits a log that only one process can
   * open, and `if-new` goes as far as the rules of the build that made the log. The default is never.
   */
  switchRules?: 'always' | 'if-new';
  now?: () => number;
  snapshotEvery?: number;
  packing?: Packing;
}

/** One assignment of a partition to this process. */
interface PartitionAssignment {
  owner?: PartitionOwner;
  /** The end of `commands` when it was recovered. */
  catchUpTo: number;
  isHalted: boolean;
}

function wantedRules({ log, switchRules }: DeciderOptions): number {
  if (switchRules === undefined) return FIRST_RULES.version;
  if (switchRules === 'always') return RULES_VERSION;
  return Math.min(log.installation.rules ?? FIRST_RULES.version, RULES_VERSION);
}

/** Owns this process's share of the partitions. */
export class Decider {
  readonly #options: DeciderOptions;
  readonly #context: OwnerContext;
  readonly #assignments = new Map<number, PartitionAssignment>();
  readonly #timer: NodeJS.Timeout;
  #membership: Membership | undefined;
  #hasShare = false;
  #isStopping = false;

  constructor(options: DeciderOptions) {
    const { log, logger, local, now = () => Date.now(), snapshotEvery = SNAPSHOT_EVERY_RECORDS } = options;
    const tail = log.tail('commands', {
      onRecords: (partition, records) => {
        const owner = this.#assignments.get(partition)?.owner;
        for (const record of records) owner?.offer(record);
      },
      onError: (partition) => this.#takeAgain(partition),
    });
    this.#options = options;
    this.#context = {
      log,
      logger,
      tail,
      replier: new Replier(log, local),
      now,
      snapshotEvery,
      wantedRules: wantedRules(options),
    };
    local?.onAppended((partition, record, command) => this.#assignments.get(partition)?.owner?.offer(record, command));
    this.#timer = setInterval(() => {
      for (const { owner } of this.#assignments.values()) owner?.maintain();
    }, MAINTAIN_EVERY_MS);
  }

  /** Every partition of its share has been recovered, has caught up, and has made any switch of rules that is due. */
  get ready(): boolean {
    const assignments = [...this.#assignments.values()];
    return (
      this.#hasShare &&
      assignments.every(({ owner, catchUpTo }) => owner?.hasWantedRules && owner.nextOffset >= catchUpTo)
    );
  }

  /** For each partition that it decides, the offset of the next command. */
  positions(): Map<number, number> {
    return new Map(
      [...this.#assignments].flatMap(([partition, { owner }]) => (owner ? [[partition, owner.nextOffset]] : [])),
    );
  }

  halted(): number[] {
    return [...this.#assignments].flatMap(([partition, { isHalted }]) => (isHalted ? [partition] : []));
  }

  async join(): Promise<void> {
    this.#membership = await this.#options.log.join('deciders', (partitions) => this.#assign(partitions));
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    clearInterval(this.#timer);
    const owners = [...this.#assignments.values()].flatMap(({ owner }) => owner ?? []);
    await succeedsWithin(Promise.all(owners.map((owner) => owner.handOver())), HAND_OVER_WAIT_MS);
    this.#assignments.clear();
    for (const owner of owners) owner.stop();
    await Promise.all([this.#membership?.leave(), this.#context.tail.close()]);
  }

  #assign(partitions: number[]): void {
    if (this.#isStopping) return;
    for (const [partition, { owner }] of this.#assignments) {
      if (partitions.includes(partition)) continue;
      this.#assignments.delete(partition);
      owner?.stop();
    }
    for (const partition of partitions) if (!this.#assignments.has(partition)) void this.#take(partition);
    this.#hasShare = true;
  }

  /** Its next command is gone. Another owner may have decided it; if none has, recovery halts. */
  #takeAgain(partition: number): void {
    const owner = this.#assignments.get(partition)?.owner;
    if (owner === undefined) return;
    owner.stop();
    void this.#take(partition);
  }

  async #take(partition: number): Promise<void> {
    const assignment: PartitionAssignment = { catchUpTo: 0, isHalted: false };
    this.#assignments.set(partition, assignment);
    while (this.#assignments.get(partition) === assignment && assignment.owner === undefined && !assignment.isHalted) {
      try {
        await this.#recover(partition, assignment);
      } catch (error) {
        if (error instanceof LogUnavailableError) await sleep(RECOVERY_RETRY_MS);
        else this.#halt(partition, assignment, error);
      }
    }
  }

  async #recover(partition: number, assignment: PartitionAssignment): Promise<void> {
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
    if (this.#assignments.get(partition) !== assignment) return;
    const halt = (error: unknown): void => this.#halt(partition, assignment, error);
    assignment.catchUpTo = end;
    assignment.owner = new PartitionOwner(
      this.#context,
      { ...recovered, snapshots, nextOffset: Math.max(wanted, start) },
      halt,
    );
    assignment.owner.switchRulesIfDue();
  }

  /** Skipping a command would give a different state from another owner's, so the partition stops. */
  #halt(partition: number, assignment: PartitionAssignment | undefined, error: unknown): void {
    if (assignment === undefined || this.#assignments.get(partition) !== assignment) return;
    assignment.owner?.stop();
    assignment.owner = undefined;
    assignment.isHalted = true;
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
