import { CallError, gatewayError } from '../../base/errors.ts';
import type { ProviderFailure } from '../../dialects/wire.ts';

/** Why an attempt gave no answer. */
export interface Failure {
  /** What the trail shows: the provider's status, or a word such as `timeout`. */
  outcome: string;
  detail?: string;
  retryAfterMs?: number;
  /** The attempt was charged, though it gave no answer. */
  isBilled?: boolean;
  /** Set when no other target should be tried. */
  final?: CallError;
}

function movesOn(status: number): boolean {
  return status < 400 || status === 408 || status === 429 || status >= 500;
}

export function failureOf(provider: string, failure: ProviderFailure): Failure {
  const { status, code, message, param, retryAfterMs } = failure;
  const outcome = String(status);
  if (failure.badCredentials) {
    const explanation = `The provider "${provider}" refused the gateway's credentials. The operator must check its key.`;
    return { outcome, final: gatewayError('provider_rejected_credentials', explanation) };
  }
  if (movesOn(status)) return { outcome, detail: message, retryAfterMs };
  return { outcome, final: new CallError(status, code ?? 'invalid_request', message, { param }) };
}
