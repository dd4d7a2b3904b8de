/** Decides who may call. */
import type { CallLabels } from '../contracts/calls.ts';
import { INTAKE_PROOF, TOKEN_PROOF } from '../contracts/commands.ts';
import type { Refusal } from '../contracts/replies.ts';
import type { KeySettings } from '../contracts/settings.ts';
import type { Cell } from './state.ts';

/** A proof shorter than this could match a secret by chance. */
export const PROOF_LENGTH = 16;

function isCurrent({ expiresAt }: { expiresAt?: number }, now: number): boolean {
  return expiresAt === undefined || now < expiresAt;
}

/** Whether the key may be used now by someone with this proof. */
export function acceptsProof(key: KeySettings | undefined, proof: string, now: number): boolean {
  if (key === undefined) return proof === TOKEN_PROOF;
  if (key.revoked || !isCurrent(key, now)) return false;
  if (proof === INTAKE_PROOF || proof === TOKEN_PROOF) return true;
  return (
    proof.length >= PROOF_LENGTH && key.secrets.some((each) => each.hash.startsWith(proof) && isCurrent(each, now))
  );
}

export function checkKey(cell: Cell, labels: Pick<CallLabels, 'key'>, proof: string, now: number): Refusal | undefined {
  const isAccepted = cell.tenant !== undefined && acceptsProof(cell.keys.get(labels.key)?.settings, proof, now);
  return isAccepted ? undefined : { code: 'invalid_api_key' };
}

/** The cell has the last word on who may call, so a stale directory lets nobody in. */
export function checkCaller(cell: Cell, labels: CallLabels, proof: string, now: number): Refusal | undefined {
  const badKey = checkKey(cell, labels, proof, now);
  if (badKey !== undefined) return badKey;
  if (cell.gate === 'suspended') return { code: 'tenant_suspended' };
  const models = cell.keys.get(labels.key)?.settings.models;
  // An embedding for the cache is the gateway's own choice of model, not the caller's.
  const isAllowed = models === undefined || labels.step === 'embedding' || models.includes(labels.model ?? '');
  return isAllowed ? undefined : { code: 'model_not_allowed' };
}
