// Sends a change to a tenant's cell with optimistic concurrency, and words the cell's refusals.
import { type CallError, gatewayError } from '../../../packages/base/errors.ts';
import { sleep } from '../../../packages/base/waiting.ts';
import { type Cells, configure } from '../../../packages/cell-client/cells.ts';
import { tenantCell } from '../../../packages/contracts/cell-ids.ts';
import type { Change } from '../../../packages/contracts/commands.ts';
import type { Refusal } from '../../../packages/contracts/replies.ts';
import { logUnavailable } from '../../../packages/pipeline/refusals.ts';

const MAX_ATTEMPTS = 10;
const RETRY_STEP_MS = 20;

/** A change, worked out from this process's directory. */
export interface Plan {
  change: Change;
  /** The version of the entry that the change was worked out from, or 0 if there was none. */
  ifVersion?: number;
}

/** How a body is applied: to something new, over whatever is there, or merged into what is there. */
export type WriteMode = 'create' | 'replace' | 'patch';

function subjectOf(tenant: string, key?: string): string {
  return key === undefined ? `The tenant "${tenant}"` : `The key "${key}" of the tenant "${tenant}"`;
}

export function managedByFile(tenant: string, key?: string): CallError {
  const message = `${subjectOf(tenant, key)} belongs to the configuration file. Change it there, and send SIGHUP.`;
  return gatewayError('managed_by_file', message);
}

export function alreadyExists(tenant: string, key?: string): CallError {
  return gatewayError('conflict', `${subjectOf(tenant, key)} exists already.`);
}

function errorOf({ code }: Refusal, tenant: string, change: Change): CallError {
  const key = 'name' in change ? change.name : undefined;
  if (code === 'managed_by_file') return managedByFile(tenant, key);
  if (code === 'not_found') return gatewayError(code, `${subjectOf(tenant, key)} does not exist.`);
  if (code === 'overloaded') return gatewayError('conflict', `${subjectOf(tenant)} has as many keys as it can hold.`);
  if (code !== 'conflict') return logUnavailable();
  return gatewayError(code, `${subjectOf(tenant, key)} is being changed by others. Try again.`);
}

/** Read, modify, write: if another change gets there first, the plan is made again, so neither is lost. */
export async function commit<Planned extends Plan>(
  cells: Cells,
  actor: string,
  tenant: string,
  plan: () => Planned,
): Promise<Planned> {
  for (let attempt = 1; ; attempt++) {
    const planned = plan();
    const { change, ifVersion } = planned;
    const refusal = await configure(cells, tenantCell(tenant), { actor, source: 'api', ifVersion, change });
    if (refusal === undefined) return planned;
    if (refusal.code !== 'conflict' || attempt === MAX_ATTEMPTS) throw errorOf(refusal, tenant, change);
    await sleep(Math.random() * RETRY_STEP_MS * attempt);
    await cells.directory.catchUp();
  }
}
