import { gatewayError } from '../../base/errors.ts';
import type { Policy } from '../../config/schema/policy.ts';
import type { Operation } from '../../pipeline/operations/operation.ts';
import type { Vault } from '../placeholders.ts';

/** Refuses a redacted request before it costs anything, if the policy would have to read or change its pictures or sound. */
export function refuseUncheckable({ answerKind }: Operation, { guardrail }: Policy, swapped: Vault): void {
  if (answerKind !== 'media') return;
  if (guardrail?.check.includes('output')) {
    const message = `The guardrail "${guardrail.name}" must check every answer of this tenant, and cannot check pictures or sound.`;
    throw gatewayError('blocked_by_policy', message);
  }
  if (swapped.isEmpty) return;
  const message =
    "This tenant's data policy swaps a value in this request for a placeholder, and cannot put it back into pictures or sound. Leave the value out.";
  throw gatewayError('blocked_by_policy', message);
}
