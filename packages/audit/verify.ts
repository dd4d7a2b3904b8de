import { messageOf } from '../base/errors.ts';
import { handleCommand } from '../cells/partition.ts';
import { initialState, type PartitionState } from '../cells/state.ts';
import { ChainError } from '../contracts/chain.ts';
import { type EventRecord, RULES_VERSION } from '../contracts/events.ts';
import { type ReadCommand, readCommand } from '../contracts/read-command.ts';
import { readCheckpoint, recordsIn } from './checkpoint.ts';
import { walkExport } from './export-file.ts';

/** A rejected command's text is not kept, so its rejection, which changes nothing, is taken as it stands. */
function commandOf({ command, events: [first] }: EventRecord): ReadCommand {
  return first?.type === 'Rejected' ? { command, reason: first.reason } : readCommand(JSON.stringify(command), command);
}

function decideAgain(state: PartitionState, record: EventRecord, line: string): void {
  const { partition, seq, epoch, offset, now: appendTime, rules } = record;
  const place = `partition ${partition}, record ${seq}`;
  if (rules > RULES_VERSION) throw new ChainError(`${place} was decided by rules ${rules}: upgrade Tollgate`);
  if ((epoch - state.epoch || offset - state.offset) <= 0)
    throw new ChainError(`${place} is of an earlier command than the record before it`);
  let decided: string | undefined;
  try {
    decided = handleCommand(state, commandOf(record), { epoch, offset, appendTime }).sealed?.line;
  } catch (error) {
    throw new ChainError(`${place} cannot be decided again: ${messageOf(error)}`);
  }
  if (decided !== line) throw new ChainError(`${place} is not what its command gives when it is decided again`);
}

/** Checks the chain, and decides every command again. Gives a summary. */
export async function verify(path: string, checkpointPath: string | undefined): Promise<string> {
  const kept = checkpointPath === undefined ? undefined : readCheckpoint(checkpointPath);
  const states: PartitionState[] = [];
  const visit = (record: EventRecord, line: string): void => {
    const state = states[record.partition] ?? initialState(record.partition);
    states[record.partition] = state;
    decideAgain(state, record, line);
  };
  const header = await walkExport(path, 'Verified', visit, kept);
  const anchor =
    kept === undefined
      ? 'Without --checkpoint, a log that was cut or rewritten together with its list of heads would pass too.'
      : `It holds all ${recordsIn(kept)} records of the checkpoint.`;
  const size = `${recordsIn(header)} records in ${header.heads.length} partitions of log ${header.logId}`;
  return `OK: ${size}. The chain is whole, and every decision is the same when made again.\n${anchor}\n`;
}
