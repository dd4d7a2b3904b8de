import { ERROR_STATUSES, type ErrorCode, type ErrorDetails } from '../../base/errors.ts';
import { type LimitRow, SCOPE_TRAITS } from '../../contracts/limits.ts';

/** A refusal that time, or an operator, will lift. */
export interface RetryableRefusal {
  kind: 'rate' | 'outage' | 'budget';
  code: string;
  /** The least wait that can help. */
  retryAfterMs?: number;
  limit?: LimitRow;
}

const KINDS: Partial<Record<ErrorCode, RetryableRefusal['kind']>> = {
  rate_limited: 'rate',
  overloaded: 'rate',
  provider_rate_limited: 'outage',
  no_provider_available: 'outage',
  provider_rejected_credentials: 'outage',
  budget_unavailable: 'outage',
  ledger_unavailable: 'outage',
  guardrail_unavailable: 'outage',
  budget_exceeded: 'budget',
  tenant_suspended: 'budget',
};

/** The request needs more than the whole limit, or is over a limit that counts it alone. */
function neverFits({ limit, needed = 0 }: ErrorDetails): boolean {
  if (limit === undefined) return false;
  const isPerRequest = limit.scope !== 'organisation' && SCOPE_TRAITS[limit.scope].unnamed === 'per-request';
  return needed > limit.limit || (isPerRequest && limit.subject === null);
}

/** Undefined if the error is the request's result. */
export function retryableRefusalOf(error: {
  status: number;
  code: string;
  details: ErrorDetails;
}): RetryableRefusal | undefined {
  const { status, code, details } = error;
  // The status must match too, since a provider's own error may have any code.
  const kind = ERROR_STATUSES[code as ErrorCode] === status ? KINDS[code as ErrorCode] : undefined;
  if (kind === undefined || neverFits(details)) return undefined;
  const { limit, retryAfterSeconds } = details;
  return { kind, code, limit, retryAfterMs: retryAfterSeconds === undefined ? undefined : retryAfterSeconds * 1_000 };
}

/** One user's, session's or run's limit stands in the way of nobody else. */
export function isNarrowLimit(limit: LimitRow | undefined): limit is LimitRow {
  return limit !== undefined && limit.scope !== 'organisation' && SCOPE_TRAITS[limit.scope].isPersonal;
}

/** A trail's step for an attempt that the provider may have answered, unheard. */
const LOST_ANSWER = /=(?:timeout|dropped|bad_answer|too_large)(?:,|$)/;

/**
 * Whether a failed request paid for an answer that it did not get, because that was lost or withheld. A draft or an
 * embedding on the way to an outage is no such answer, and must not use up a record's attempts.
 */
export function isPaidLoss(failure: { code: string | undefined; trail: string; modelCalls: number }): boolean {
  const { code, trail, modelCalls } = failure;
  return (
    modelCalls > 0 && (LOST_ANSWER.test(trail) || code === 'budget_unavailable' || code === 'guardrail_unavailable')
  );
}
