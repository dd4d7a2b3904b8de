import { type CallError, gatewayError } from '../base/errors.ts';
import type { LimitRow, Unit } from '../contracts/limits.ts';
import type { Allowance, Refusal } from '../contracts/replies.ts';

function amountOf(amount: number, unit: Unit): string {
  if (unit !== 'micros') return `${amount} ${amount === 1 ? unit.slice(0, -1) : unit}`;
  return `$${(amount / 1_000_000).toFixed(6).replace(/0{1,4}$/, '')}`;
}

function nameOf({ id, limit, unit, window, rate, scope, subject }: LimitRow): string {
  const period = rate !== null ? `, refilled by the ${rate}` : window === 'total' ? ' in total' : ` per ${window}`;
  return `the limit "${id}" (${amountOf(limit, unit)}${period}, for ${subject === null ? `the ${scope}` : `${scope} "${subject}"`})`;
}

function explainLimit({ code, needed = 0 }: Refusal, limit: LimitRow): string {
  const [spent, held, need] = [limit.spent, limit.held, needed].map((amount) => amountOf(amount, limit.unit));
  const advice = limit.unit === 'calls' ? '' : ' A lower output limit needs less.';
  if (code === 'exceeds_limit') return `This call may use ${need}, more than ${nameOf(limit)} ever holds.${advice}`;
  const figures = `${spent} spent${limit.held > 0 ? `, ${held} held by running calls` : ''}, and this call may use ${need}`;
  if (code === 'rate_limited') return `There is no room just now in ${nameOf(limit)}: ${figures}.`;
  const reset = limit.resetsAt === null ? '' : ` It resets at ${limit.resetsAt}.`;
  return `This call does not fit ${nameOf(limit)}: ${figures}.${reset}${advice}`;
}

export function logUnavailable(): CallError {
  const message = 'The gateway cannot reach its log, so it cannot keep the books for this call.';
  return gatewayError('budget_unavailable', message, { retryAfterSeconds: 1 });
}

/** A cell's refusal of a call, as the caller sees it. */
export function errorOfRefusal(refusal: Refusal): CallError {
  const { code, limit, retryAfterMs } = refusal;
  if (limit !== undefined && (code === 'budget_exceeded' || code === 'rate_limited' || code === 'exceeds_limit')) {
    const retryAfterSeconds = retryAfterMs === undefined ? undefined : Math.max(1, Math.ceil(retryAfterMs / 1_000));
    return gatewayError(code, explainLimit(refusal, limit), { limit, retryAfterSeconds, needed: refusal.needed });
  }
  switch (code) {
    case 'invalid_api_key':
      return gatewayError(code, 'The API key has been revoked or has expired.');
    case 'model_not_allowed':
      return gatewayError(code, 'This key may not use that model.', { param: 'model' });
    case 'tenant_suspended':
      return gatewayError(code, 'This tenant is suspended.');
    case 'overloaded':
      return gatewayError(code, 'This tenant has too many running calls, or too many subjects.', {
        retryAfterSeconds: 1,
      });
    default:
      return logUnavailable();
  }
}

/** OpenAI's `x-ratelimit-*` headers for one unit. */
export function setAllowance(
  headers: Record<string, string>,
  unit: 'requests' | 'tokens',
  allowance?: Allowance,
): void {
  if (allowance === undefined) return;
  const { limit, remaining, resetMs } = allowance;
  headers[`x-ratelimit-limit-${unit}`] = String(limit);
  headers[`x-ratelimit-remaining-${unit}`] = String(remaining);
  if (resetMs !== undefined)
    headers[`x-ratelimit-reset-${unit}`] = resetMs < 1_000 ? `${resetMs}ms` : `${Math.ceil(resetMs / 1_000)}s`;
}
