import { isTenantCell, nameOfCell } from '../../contracts/cell-ids.ts';
import type { Query } from '../../contracts/commands.ts';
import type { DueJob, JobView } from '../../contracts/jobs.ts';
import type { PartitionHead } from '../../contracts/replies.ts';
import { assertThat } from '../invariants.ts';
import { type Cell, type Hold, heldAmounts, type PartitionState } from '../state.ts';

/** The holds that a job still has in this cell, each with its id. */
export function holdsOfJob(cell: Cell, job: string): [id: string, hold: Hold][] {
  return (cell.jobHolds.get(job) ?? []).map((id) => {
    const hold = cell.holds.get(id);
    assertThat(hold?.job?.id === job, cell, 'a job lists only its own open holds');
    return [id, hold];
  });
}

export function jobView(cell: Cell, id: string): JobView | null {
  const job = cell.jobs.get(id);
  if (job === undefined) return null;
  const holds = holdsOfJob(cell, id).map(([holdId, hold]) => {
    const { number = 0, organisationId } = hold.job ?? {};
    return { number, id: holdId, organisationId, openCalls: heldAmounts(hold).calls, heldMicros: hold.micros };
  });
  return { id, tenant: nameOfCell(cell.id), ...job, holds };
}

export function dueJobs(
  state: PartitionState,
  { max, kinds }: Extract<Query, { kind: 'jobs' }>,
  now: number,
): DueJob[] {
  const due: [dueAt: number, job: DueJob][] = [];
  for (const cell of state.cells.values()) {
    for (const [id, job] of cell.jobs) {
      if (job.dueAt > now || kinds?.includes(job.kind) === false) continue;
      due.push([job.dueAt, { id, tenant: nameOfCell(cell.id), kind: job.kind, state: job.state }]);
    }
  }
  return due
    .sort(([one], [other]) => one - other)
    .slice(0, max)
    .map(([, job]) => job);
}

/** Tells jobs from calls, since a hold that is a day old is normal for the one and a fault in the other. */
export function jobsOfHead(state: PartitionState): PartitionHead['jobs'] {
  const cells = [...state.cells.values()].filter(({ id }) => isTenantCell(id));
  const count = cells.reduce((sum, { jobs }) => sum + jobs.size, 0);
  if (count === 0) return undefined;
  let openSince = Infinity;
  let callsOpenSince = Infinity;
  let heldMicros = 0;
  for (const { jobs, holds } of cells) {
    for (const { openedAt } of jobs.values()) openSince = Math.min(openSince, openedAt);
    for (const { job, at, micros } of holds.values()) {
      if (job === undefined) callsOpenSince = Math.min(callsOpenSince, at);
      else heldMicros += micros;
    }
  }
  return { count, openSince, heldMicros, callsOpenSince: callsOpenSince === Infinity ? null : callsOpenSince };
}
