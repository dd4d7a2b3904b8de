import type { PartitionState } from '../../packages/cells/state.ts';
import type { EventRecord } from '../../packages/contracts/events.ts';
import { FIRST_RULES } from '../../packages/contracts/rules.ts';
import type { Broker } from './broker.ts';
import type { Build } from './builds.ts';

/** A promise that did not hold. */
export class Violation extends Error {
  constructor(promise: string, detail: string) {
    super(`${promise}: ${detail}`);
  }
}

const TRUTH = 'the event log is the truth';

export function seqOf(line: string): number {
  return Number(/"seq":(\d+)/.exec(line)?.[1]);
}

/**
 * A partition's records. One owner that never fails decides all of `commands` afresh, and whatever the real owners
 * stored must be those records, byte for byte and with no gap.
 */
export function historyOf(
  broker: Broker,
  partition: number,
  build: Build,
): { records: EventRecord[]; state: PartitionState } {
  const { handleCommand, initialState, readCommand } = build;
  const state = initialState(partition);
  const records: EventRecord[] = [];
  const lines: string[] = [];
  for (const { value, offset, appendTime } of broker.partition('commands', partition).records) {
    const read = readCommand(value);
    const { sealed, reply } = handleCommand(state, read, { epoch: 0, offset, appendTime });
    if (reply.outcome === 'rejected') throw new Violation(TRUTH, `${value} was rejected: ${reply.reason}`);
    if (sealed === undefined) continue;
    const { cell, events, line } = sealed;
    records.push({ partition, seq: state.head.seq, cell, offset, now: state.now, command: read.command, events });
    lines.push(line);
  }
  let head = 0;
  for (const { value } of broker.partition('events', partition).records) {
    const seq = seqOf(value);
    if (seq > head + 1) throw new Violation(TRUTH, `partition ${partition} has no record ${head + 1} before ${seq}`);
    if (value !== lines[seq - 1]) throw new Violation(TRUTH, `an owner stored\n${value}\nand not\n${lines[seq - 1]}`);
    head = Math.max(head, seq);
  }
  if (head < lines.length) throw new Violation(TRUTH, `partition ${partition} ends at ${head} of ${lines.length}`);
  return { records, state };
}

/** Every gateway's directory ends up with what the cells hold. */
export function checkDirectory(directory, { partition, rules, cells, hasHadJobs }: PartitionState): void {
  if (hasHadJobs && !directory.list('jobs').some((entry) => entry.partition === partition)) {
    throw new Violation(TRUTH, `a directory does not know that partition ${partition} has had jobs`);
  }
  if ((directory.rules(partition) ?? FIRST_RULES.version) !== rules) {
    throw new Violation(TRUTH, `a directory does not know that partition ${partition} has rules ${rules}`);
  }
  for (const cell of cells.values()) {
    const name = cell.id.split(':')[1];
    const pairs = [
      [cell.tenant, cell.tenant && directory.tenant(name)],
      [cell.breaker, cell.breaker && directory.breaker(name)],
      [cell.organisation, cell.organisation && directory.organisation()],
      ...[...cell.keys].map(([key, owned]) => [owned, directory.key(name, key)]),
    ];
    if (pairs.some(([held, copied]) => held?.version !== copied?.version)) {
      throw new Violation(TRUTH, `a directory is behind ${cell.id}`);
    }
  }
}
