/** Applies the events of a job's life. A job's row is replaced and never edited, so a snapshot need not copy it. */
import { ORGANISATION_CELL } from '../../contracts/cell-ids.ts';
import type { CommandOf } from '../../contracts/commands.ts';
import type { JobAction, StoredJob } from '../../contracts/jobs.ts';
import { CLOSED_JOB_MEMORY_MS } from '../bounds.ts';
import { giveToJob } from '../holds/books.ts';
import { assertThat } from '../invariants.ts';
import type { Cell } from '../state.ts';
import { closedJobKey } from './admission.ts';

function changed(job: StoredJob, action: JobAction, now: number): StoredJob {
  switch (action.kind) {
    case 'claim': {
      const version = job.version + (action.holder === job.holder ? 0 : 1);
      return { ...job, version, holder: action.holder, dueAt: now + action.leaseMs };
    }
    case 'leave':
      return { ...job, holder: undefined, dueAt: now + action.dueInMs };
    case 'move':
      return { ...job, version: job.version + 1, state: action.state, data: action.data ?? job.data };
    case 'close':
      return { ...job, version: job.version + 1, state: 'closing', end: action.end };
    default:
      return job;
  }
}

function dropJob(cell: Cell, id: string, now: number): void {
  assertThat(!cell.jobHolds.has(id), cell, 'a job closes only once its holds have ended');
  cell.jobs.delete(id);
  if (cell.id === ORGANISATION_CELL) cell.finished.set(closedJobKey(id), now + CLOSED_JOB_MEMORY_MS);
}

/** Each of a job's own events stands for its record's action, which has the details. */
export function evolveJob(cell: Cell, { job: id, action }: CommandOf<'Job'>, now: number): void {
  const job = cell.jobs.get(id);
  if (action.kind === 'open') {
    assertThat(job === undefined, cell, 'a job is opened once');
    const { jobKind: kind, data, holder, leaseMs } = action;
    cell.jobs.set(id, { kind, state: 'holding', version: 1, data, openedAt: now, holder, dueAt: now + leaseMs });
  } else if (action.kind === 'adopt') {
    giveToJob(cell, action.hold, { id, number: action.number, organisationId: action.organisationId });
  } else if (action.kind === 'finish') {
    dropJob(cell, id, now);
  } else {
    assertThat(job !== undefined, cell, 'only an open job changes');
    cell.jobs.set(id, changed(job, action, now));
  }
}
