/** Gives a job its holds. The tenant's cell comes first, so that it knows of every hold that the organisation may have. */
import { gatewayError } from '../../base/errors.ts';
import type { Cells } from '../../cell-client/cells.ts';
import { ORGANISATION_CELL, tenantCell } from '../../contracts/cell-ids.ts';
import type { Demand } from '../../contracts/commands.ts';
import { type JobHoldView, jobHoldId, organisationHoldId } from '../../contracts/jobs.ts';
import type { Replies } from '../../contracts/replies.ts';
import type { Caller } from '../callers/caller.ts';
import { Claims } from '../meter/claims.ts';
import type { Hold } from '../meter/hold.ts';
import type { CellHold } from '../meter/lease.ts';
import { errorOfRefusal, logUnavailable } from '../refusals.ts';
import { act, ask } from './commands.ts';
import type { JobHoldRequest } from './job.ts';

/** A Reserve must name a lease, which a job's hold ignores. */
const UNUSED_LEASE_MS = 1;

/** Where a new hold goes. */
export interface HoldPlace {
  caller: Caller;
  job: string;
  number: number;
}

/** Throws the refusal. What it has taken by then is freed when the job closes. */
export async function reserveFor(
  cells: Cells,
  { caller, job, number }: HoldPlace,
  { labels, demand: sum, calls, largestLine }: JobHoldRequest,
): Promise<JobHoldView> {
  const id = jobHoldId(job, number);
  const isShared = new Claims(cells, caller).cells().includes(ORGANISATION_CELL);
  // The lines' limits are already fixed, so the cell may neither lower them nor ask for another count.
  const demand: Demand = { ...sum, calls, callerSetOutput: true, canRecount: false };
  const reserve = (cell: string, organisationId?: string): Promise<Replies['Reserve']> =>
    ask<'Reserve'>(cells.client, cell, {
      type: 'Reserve',
      id: cell === ORGANISATION_CELL ? organisationHoldId(id) : id,
      labels,
      proof: caller.proof,
      demand,
      leaseMs: UNUSED_LEASE_MS,
      job: { id: job, number, organisationId, largestLine },
    });
  const organisationId = isShared ? organisationHoldId(id) : undefined;
  const grant = await reserve(tenantCell(caller.tenant), organisationId);
  if (grant.outcome !== 'granted') throw grant.outcome === 'refused' ? errorOfRefusal(grant.refusal) : logUnavailable();
  const shared = isShared ? await reserve(ORGANISATION_CELL) : grant;
  if (shared.outcome === 'granted')
    return { number, id, organisationId, openCalls: calls, heldMicros: grant.heldMicros };
  if (shared.outcome !== 'refused') throw logUnavailable();
  // Only a tenant's cell writes rows, so this release is what puts the organisation's refusal in the ledger.
  const { code: errorCode, limit } = shared.refusal;
  const release = { type: 'Release', id, ending: { status: 'refused', errorCode }, limitId: limit?.id } as const;
  await ask<'Release'>(cells.client, tenantCell(caller.tenant), release);
  throw errorOfRefusal(shared.refusal);
}

/** The attempt keeps its lease until both cells have answered, so it can still settle by itself if this throws. */
export async function adoptFor({ client }: Cells, { job, number }: HoldPlace, hold: Hold): Promise<JobHoldView> {
  const { lease } = hold;
  if (lease === undefined) throw logUnavailable();
  const [own, shared] = hold.cells as [CellHold, CellHold?];
  const organisationId = shared?.id;
  const reply = await act(client, own.cell, job, { kind: 'adopt', hold: own.id, number, organisationId });
  if (reply.outcome === 'refused')
    throw gatewayError('budget_unavailable', "The call's hold ran out before it could be kept for longer.");
  // If the organisation's hold has run out, it has been charged, and there is nothing left to keep.
  if (shared !== undefined) await act(client, shared.cell, job, { kind: 'adopt', hold: shared.id, number });
  lease.end();
  return { number, id: own.id, organisationId, openCalls: 1, heldMicros: lease.heldMicros };
}
