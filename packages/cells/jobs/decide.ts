/** Decides a job's own commands. Replicas often race for a job, so a refusal here leaves no record. */
import { ORGANISATION_CELL } from '../../contracts/cell-ids.ts';
import type { CommandOf } from '../../contracts/commands.ts';
import type { Event } from '../../contracts/events.ts';
import type { JobAction, JobEnd, StoredJob } from '../../contracts/jobs.ts';
import type { Refusal, RefusalCode, Reply } from '../../contracts/replies.ts';
import type { Rules } from '../../contracts/rules.ts';
import { checkKey } from '../access.ts';
import { MAX_ENDINGS_PER_COMMAND, MAX_JOBS, MAX_ROW_BYTES, takeWithin } from '../bounds.ts';
import { type Decision, done, isStale, stale, unrecorded } from '../decision.ts';
import { chargeOfWholeHold } from '../holds/charges.ts';
import { endingOf } from '../holds/rows.ts';
import type { Cell } from '../state.ts';
import { checkJobTakesHold, closedJobKey } from './admission.ts';
import { canMove } from './machine.ts';
import { holdsOfJob, jobView } from './views.ts';

type JobCommand = CommandOf<'Job'>;
type ActionOf<Kind extends JobAction['kind']> = Extract<JobAction, { kind: Kind }>;

function turnedDown(code: RefusalCode): Decision {
  return unrecorded({ outcome: 'refused', refusal: { code } });
}

function checkOpener(cell: Cell, { caller }: ActionOf<'open'>, now: number): Refusal | undefined {
  if (caller === undefined) return cell.tenant === undefined ? { code: 'not_found' } : undefined;
  const badKey = checkKey(cell, caller, caller.proof, now);
  return badKey ?? (cell.gate === 'suspended' ? { code: 'tenant_suspended' } : undefined);
}

function decideOpen(cell: Cell, id: string, action: ActionOf<'open'>, now: number): Decision {
  const refusal = checkOpener(cell, action, now);
  if (refusal !== undefined) return turnedDown(refusal.code);
  if (cell.jobs.has(id)) return turnedDown('conflict');
  return cell.jobs.size >= MAX_JOBS ? turnedDown('overloaded') : done({ type: 'JobOpened' });
}

function decideAdopt(cell: Cell, id: string, action: ActionOf<'adopt'>): Decision {
  const hold = cell.holds.get(action.hold);
  if (hold === undefined) return turnedDown('not_found');
  if (hold.job !== undefined) return hold.job.id === id ? done() : turnedDown('conflict');
  const refusal = checkJobTakesHold(cell, id);
  return refusal === undefined ? done({ type: 'Adopted' }) : turnedDown(refusal.code);
}

function* endings(cell: Cell, job: string, { rest, ending, requestId }: JobEnd, rules: Rules): Generator<Event> {
  for (const [id, hold] of holdsOfJob(cell, job)) {
    const charge = rest === 'unconfirmed' ? chargeOfWholeHold(hold, rules) : undefined;
    const labels = requestId === undefined ? hold.labels : { ...hold.labels, requestId };
    yield endingOf(id, { ...hold, labels }, { ending, charge });
  }
}

/** The organisation's cell knows only a job's holds, so it takes the sender's word for how they end. */
function decideFinish(cell: Cell, id: string, action: ActionOf<'finish'>, rules: Rules): Decision {
  const isOrganisation = cell.id === ORGANISATION_CELL;
  if (isOrganisation ? cell.finished.has(closedJobKey(id)) : !cell.jobs.has(id)) return done();
  const end = isOrganisation ? action.end : cell.jobs.get(id)?.end;
  if (end === undefined) return turnedDown('conflict');
  const events = takeWithin(endings(cell, id, end, rules), MAX_ENDINGS_PER_COMMAND, MAX_ROW_BYTES);
  const hasMore = events.length < (cell.jobHolds.get(id)?.length ?? 0);
  return hasMore ? { events, reply: { outcome: 'unfinished' } } : done(...events, { type: 'JobClosed' });
}

function decideChange(job: StoredJob, action: ActionOf<'claim' | 'leave' | 'move' | 'close'>, now: number): Decision {
  if (action.kind === 'leave') return job.holder === action.holder ? done({ type: 'JobLeft' }) : turnedDown('conflict');
  if (action.kind === 'claim') {
    const isTaken = job.holder !== undefined && job.holder !== action.holder && now < job.dueAt;
    return isTaken ? turnedDown('conflict') : done({ type: 'JobClaimed' });
  }
  const state = action.kind === 'move' ? action.state : 'closing';
  if (action.version !== job.version || !canMove(job.state, state)) return turnedDown('conflict');
  return done({ type: action.kind === 'move' ? 'JobMoved' : 'JobClosing' });
}

/** A repeat succeeds only while the job is as its first arrival left it. Otherwise two processes could both go on. */
function replyToRepeat(job: StoredJob | undefined, action: Exclude<JobAction, { kind: 'adopt' | 'finish' }>): Decision {
  if (job === undefined) return turnedDown('not_found');
  if (action.kind === 'leave') return done();
  const isAsLeft = 'version' in action ? job.version === action.version + 1 : job.holder === action.holder;
  return isAsLeft ? done() : turnedDown('conflict');
}

export function decideJob(cell: Cell, command: JobCommand, now: number, rules: Rules): Decision {
  const { job: id, action } = command;
  if (action.kind === 'adopt') return decideAdopt(cell, id, action);
  if (action.kind === 'finish') return decideFinish(cell, id, action, rules);
  const job = cell.jobs.get(id);
  if (cell.finished.has(command.id)) return replyToRepeat(job, action);
  if (isStale(command, now)) return stale(now);
  if (action.kind === 'open') return decideOpen(cell, id, action, now);
  return job === undefined ? turnedDown('not_found') : decideChange(job, action, now);
}

/** Puts the job in place of `done`, once the command's events are applied. */
export function withJobView(cell: Cell, { job: id }: JobCommand, reply: Reply): Reply {
  const job = reply.outcome === 'done' ? jobView(cell, id) : null;
  return job === null ? reply : { outcome: 'job', job };
}
