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

type JobsQuery = Extract<Query, { kind: 'jobs' }>;

function jobsOf(state: PartitionState, { kinds }: JobsQuery): [dueAt: number, job: DueJob][] {
  const jobs: [number, DueJob][] = [];
  for (const cell of state.cells.values()) {
    for (const [id, job] of cell.jobs) {
      if (kinds?.includes(job.kind) === false) continue;
      jobs.push([job.dueAt, { id, tenant: nameOfCell(cell.id), kind: job.kind, state: job.state }]);
    }
  }
  return jobs;
}

/** Tenants and kinds take turns, so that however many jobs one has, a list of bounded length shows the others'. */
function inTurns(jobs: DueJob[]): DueJob[] {
  const counts = new Map<string, number>();
  const rounds: DueJob[][] = [];
  for (const job of jobs) {
    const name = `${job.tenant} ${job.kind}`;
    const round = counts.get(name) ?? 0;
    counts.set(name, round + 1);
    rounds[round] ??= [];
    rounds[round].push(job);
  }
  return rounds.flat();
}

export function dueJobs(state: PartitionState, query: JobsQuery, now: number): DueJob[] {
  const { max, all } = query;
  const jobs = jobsOf(state, query);
  if (all === undefined) {
    const due = jobs.filter(([dueAt]) => dueAt <= now).sort(([one], [other]) => one - other);
    return inTurns(due.map(([, job]) => job)).slice(0, max);
  }
  return jobs
    .map(([, job]) => job)
    .filter(({ id, tenant }) => id > (all.after ?? '') && tenant === (all.tenant ?? tenant))
    .sort((one, other) => (one.id < other.id ? -1 : 1))
    .slice(0, max);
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
