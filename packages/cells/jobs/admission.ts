/** Decides whether a job may have another hold, and which limits a hold of many lines counts against. */
import { ORGANISATION_CELL } from '../../contracts/cell-ids.ts';
import type { Demand } from '../../contracts/commands.ts';
import { type LineDemand, MAX_JOB_HOLDS } from '../../contracts/jobs.ts';
import type { Refusal } from '../../contracts/replies.ts';
import type { MatchedLimit } from '../budgets/matching.ts';
import type { Cell } from '../state.ts';

/** Where the organisation's cell remembers a closed job among its finished commands, whose ids hold no colon. */
export function closedJobKey(job: string): string {
  return `job:${job}`;
}

/** Nothing but its job ends a job's hold, so one that came after the job had closed would stay for ever. */
export function checkJobTakesHold(cell: Cell, id: string): Refusal | undefined {
  const job = cell.jobs.get(id);
  if (cell.id === ORGANISATION_CELL ? cell.finished.has(closedJobKey(id)) : job === undefined) {
    return { code: 'not_found' };
  }
  if ((cell.jobHolds.get(id)?.length ?? 0) >= MAX_JOB_HOLDS) return { code: 'overloaded' };
  return job?.state === 'closing' ? { code: 'conflict' } : undefined;
}

/** A limit on the pace of calls or tokens says nothing about lines that run over hours. A limit on money always counts. */
function countsLines({ limit, isPerRequest }: MatchedLimit): boolean {
  const isPace = limit.rate !== undefined || limit.window === 'minute';
  return !isPerRequest && (limit.unit === 'micros' || !isPace);
}

/** Those of a call's limits that its hold counts against. */
export function limitsCounting(demand: Demand, limits: MatchedLimit[]): MatchedLimit[] {
  return demand.calls === undefined ? limits : limits.filter(countsLines);
}

/** The demand that a limit on each request is checked against: the largest line, or else the average one. */
export function demandOfOneLine(demand: Demand, largest: LineDemand | undefined): Demand {
  const average = (sum = 0): number => Math.ceil(sum / (demand.calls ?? 1));
  const line = largest ?? {
    inputTokens: average(demand.inputTokens),
    outputTokens: average(demand.outputTokens),
    feeMicros: average(demand.feeMicros),
  };
  return { ...demand, feeMicros: 0, ...line, calls: 1 };
}
