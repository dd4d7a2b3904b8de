import type { Cells } from '../../../cell-client/cells.ts';
import { acceptsProof } from '../../../cells/access.ts';
import { INTAKE_PROOF, TOKEN_PROOF } from '../../../contracts/commands.ts';
import { type Caller, NO_KEY } from '../../../pipeline/callers/caller.ts';
import type { Batch, PlannedLine } from '../batch.ts';

/** A batch belongs to its key and not to one secret, so it outlasts a rotation. */
function knownCaller(
  { directory, clock }: Cells,
  { tenant, caller: { key, proof: first, user } }: Batch,
): Caller | undefined {
  const proof = first === TOKEN_PROOF ? TOKEN_PROOF : INTAKE_PROOF;
  const tenantSettings = directory.tenant(tenant)?.settings;
  const keySettings = directory.key(tenant, key)?.settings ?? undefined;
  if (!tenantSettings || !acceptsProof(keySettings, proof, clock())) return undefined;
  return { tenant, key, proof, tenantSettings, keySettings: keySettings ?? NO_KEY, user };
}

/** The caller of a line, with today's settings. Undefined once the key has been revoked, has expired or is gone. */
export async function callerOf(cells: Cells, batch: Batch, line: PlannedLine): Promise<Caller | undefined> {
  let caller = knownCaller(cells, batch);
  if (caller === undefined) {
    // The key may be newer than this process's directory.
    await cells.directory.catchUp();
    caller = knownCaller(cells, batch);
  }
  if (caller === undefined || !line.isLimitChosen) return caller;
  // With a higher limit than it was held for, the line would take the room of later lines.
  const maxOutputTokens = Math.min(caller.keySettings.maxOutputTokens ?? Infinity, line.outputLimit);
  return { ...caller, keySettings: { ...caller.keySettings, maxOutputTokens } };
}
