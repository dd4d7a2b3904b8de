import { isProviderCell, isTenantCell, nameOfCell, ORGANISATION_CELL, PARTITION_CELL } from '../contracts/cell-ids.ts';
import type { Command, CommandOf } from '../contracts/commands.ts';
import type { PartitionHead } from '../contracts/replies.ts';
import { RULES_VERSION, type Rules } from '../contracts/rules.ts';
import { checkKey } from './access.ts';
import { breakerView, decideProbe, decideReport } from './breakers/decide.ts';
import { countersOfSpend, countersWithinRoom } from './budgets/matching.ts';
import { oldestAdmission } from './budgets/past-windows.ts';
import { budgetsView, limitsView } from './budgets/views.ts';
import { decideConfigure } from './configure.ts';
import { type Decision, done, refused, replyToRepeat, unrecorded } from './decision.ts';
import { spendOfAdjustment } from './holds/books.ts';
import { decideExtend, decideRecord, decideRelease, decideSettle } from './holds/endings.ts';
import { answerRoom, decideReserve } from './holds/reserve.ts';
import { decideJob } from './jobs/decide.ts';
import { decideSettleLines } from './jobs/lines.ts';
import { dueJobs, jobsOfHead, jobView } from './jobs/views.ts';
import { objectsView } from './objects/view.ts';
import type { Cell, PartitionState } from './state.ts';

/** Whether the command is for a cell of its kind, and books its call to that cell's own tenant. */
function isWellAddressed(command: Command): boolean {
  const { cell } = command;
  if (command.type === 'Configure') {
    const { kind } = command.change;
    if (kind === 'breaker') return isProviderCell(cell);
    if (kind === 'prices') return cell === ORGANISATION_CELL;
    return cell === ORGANISATION_CELL
      ? kind === 'organisation' || kind === 'zone'
      : isTenantCell(cell) && kind !== 'organisation';
  }
  if (command.type === 'Report' || command.type === 'Probe') return isProviderCell(cell);
  if (command.type === 'Job') {
    const { kind } = command.action;
    return isTenantCell(cell) || (cell === ORGANISATION_CELL && (kind === 'adopt' || kind === 'finish'));
  }
  if (!('labels' in command)) return true;
  return cell === ORGANISATION_CELL || (isTenantCell(cell) && nameOfCell(cell) === command.labels.tenant);
}

/** Why a valid command cannot be decided, if it cannot. */
export function mistakeIn(command: Command): string | undefined {
  if (!isWellAddressed(command)) return 'sent to the wrong cell';
  if (command.type !== 'Reserve' || command.demand.calls === undefined) return undefined;
  return command.job === undefined || command.draw !== undefined ? 'invalid demand.calls' : undefined;
}

function headOf(state: PartitionState, now: number): PartitionHead {
  let openSince = Infinity;
  let holds = 0;
  for (const cell of state.cells.values()) {
    if (!isTenantCell(cell.id)) continue;
    openSince = Math.min(openSince, oldestAdmission(cell));
    holds += cell.holds.size;
  }
  return {
    ...state.head,
    now,
    recordedAt: state.now,
    openSince: holds === 0 ? null : openSince,
    holds,
    jobs: state.hasHadJobs && jobsOfHead(state),
    rules: state.rules,
    knownRules: RULES_VERSION,
  };
}

export function answerRead(state: PartitionState, cell: Cell, { query }: CommandOf<'Read'>, now: number): Decision {
  switch (query.kind) {
    case 'limits': {
      const refusal = checkKey(cell, query.labels, query.proof, now);
      if (refusal !== undefined) return unrecorded({ outcome: 'refused', refusal });
      return unrecorded({ outcome: 'figures', figures: limitsView(cell, query.labels, now) });
    }
    case 'budgets':
      return unrecorded({ outcome: 'figures', figures: budgetsView(cell, query.top, now) });
    case 'room':
      return answerRoom(cell, query, now);
    case 'breaker':
      return unrecorded({ outcome: 'figures', figures: breakerView(cell.breaker, now) });
    case 'job':
      return unrecorded({ outcome: 'figures', figures: jobView(cell, query.id) });
    case 'jobs':
      return unrecorded({ outcome: 'figures', figures: dueJobs(state, query, now) });
    case 'objects':
      return unrecorded({ outcome: 'figures', figures: objectsView(state, cell, query.keys) });
    case 'head':
      return unrecorded({ outcome: 'figures', figures: headOf(state, now) });
  }
}

function decideAdjust(cell: Cell, command: CommandOf<'Adjust'>, now: number, rules: Rules): Decision {
  const repeat = replyToRepeat(cell, command, now);
  if (repeat !== undefined) return repeat;
  if (cell.tenant === undefined && cell.organisation === undefined) return refused({ code: 'not_found' });
  if (!rules.namesCounters) return done({ type: 'Adjusted' });
  const counters = countersWithinRoom(countersOfSpend(cell, spendOfAdjustment(command), now));
  return done({ type: 'Adjusted', counters });
}

/** What a command causes. Pure: it reads the cell, the time and the rules that it is given, and changes nothing. */
export function decide(
  cell: Cell,
  command: Exclude<Command, { type: 'Read' | 'SwitchRules' | 'SetClock' }>,
  now: number,
  rules: Rules,
): Decision {
  switch (command.type) {
    case 'Reserve':
      return decideReserve(cell, command, now, rules);
    case 'Settle':
      return decideSettle(cell, command, rules);
    case 'Release':
      return decideRelease(cell, command, now);
    case 'Extend':
      return decideExtend(cell, command, now);
    case 'Record':
      return decideRecord(cell, command, now, rules);
    case 'Job':
      return decideJob(cell, command, now, rules);
    case 'SettleLines':
      return decideSettleLines(cell, command, rules);
    case 'Configure':
      return decideConfigure(cell, command, now, rules);
    case 'Adjust':
      return decideAdjust(cell, command, now, rules);
    case 'Note':
      return cell.finished.has(command.id) ? done() : done({ type: 'Noted' });
    case 'Report':
      return decideReport(cell, command, now, rules);
    case 'Probe':
      return decideProbe(cell, command, now, rules);
    case 'Tick':
      return cell.id === PARTITION_CELL ? done({ type: 'Marked' }) : done();
  }
}
