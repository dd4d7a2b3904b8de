/** What a caller is told when no target has answered. */
import { type CallError, type ErrorDetails, gatewayError } from '../../base/errors.ts';
import { shownModel } from '../../dialects/shared/account-details.ts';
import type { ServedBy } from '../outcome.ts';
import type { Target } from '../resolve/routes.ts';
import { cluesOf, type Failure } from './failure.ts';

const MAX_DETAIL_LENGTH = 300;

/** A target that gave no answer. One that was never called is `skipped`, and has no cause. */
export interface Miss extends Omit<Failure, 'cause'>, Partial<Pick<Failure, 'cause'>> {
  target: Target;
  skipped?: boolean;
  /** A limit on that provider alone refused it. */
  refusal?: CallError;
  /** Set when the provider itself gave the error. */
  servedBy?: ServedBy;
}

/** One step of a trail. */
export function step({ providerName, target }: Target, outcome: string): string {
  return `${providerName}/${shownModel(target.model)}=${outcome}`;
}

function describe({ target, outcome, detail }: Miss): string {
  return step(target, outcome) + (detail ? ` (${detail.slice(0, MAX_DETAIL_LENGTH)})` : '');
}

function shortestWaitSeconds(misses: Miss[]): number {
  return Math.max(1, Math.ceil(Math.min(...misses.map(({ retryAfterMs = 0 }) => retryAfterMs)) / 1_000));
}

export function isRateLimited({ cause, outcome }: Miss): boolean {
  return cause === 'rate_limit' || outcome === 'cooling';
}

/** An SDK's own retry would be billed too, and would end the same way. */
function isCostlyToRepeat({ isBilled, outcome }: Miss): boolean {
  return isBilled === true && (outcome === 'timeout' || outcome === 'too_large');
}

/** What a client can act on, where every attempt failed alike. */
function sharedClues(misses: Miss[]): ErrorDetails {
  const clues = misses.filter(({ skipped }) => !skipped).map(cluesOf);
  const [first = {}] = clues;
  const isAlike = clues.every(({ type }) => type === first.type);
  const shouldRetry = clues.length > 0 && clues.every((each) => each.shouldRetry === false) ? false : undefined;
  return isAlike ? { ...first, shouldRetry } : { shouldRetry };
}

/** A cooling that the call waited out says nothing about why it failed. */
function withoutOutwaited(misses: Miss[]): Miss[] {
  return misses.filter(({ outcome, target }, index) => outcome !== 'cooling' || misses[index + 1]?.target !== target);
}

/** `servedBy` is set if the error is a provider's own. */
export function errorAfter(alias: string, misses: Miss[]): { error: CallError; servedBy?: ServedBy } {
  const trail = misses.map(describe).join(', ');
  const able = withoutOutwaited(misses).filter(({ outcome, cause }) => outcome !== 'unsupported' && cause !== 'target');
  if (able.length === 0) {
    const { final, servedBy } = misses.find(({ cause }) => cause === 'target') ?? {};
    const error = final ?? gatewayError('invalid_request', `No target of "${alias}" can take this request: ${trail}`);
    return { error, servedBy };
  }
  if (able[0]?.refusal !== undefined && able.every(({ refusal }) => refusal)) return { error: able[0].refusal };
  const tried = misses.filter(({ skipped }) => !skipped);
  const clues = { ...sharedClues(able), retried: tried.length > 1 || tried.some(isCostlyToRepeat) };
  const limited = able.filter(isRateLimited);
  if (limited.length > 0 && able.every((miss) => miss.skipped || isRateLimited(miss))) {
    const details = { ...clues, retryAfterSeconds: shortestWaitSeconds(limited) };
    const message = `Every provider of "${alias}" is rate limited: ${trail}`;
    return { error: gatewayError('provider_rate_limited', message, details) };
  }
  const details = { ...clues, retryAfterSeconds: shortestWaitSeconds(able) };
  return { error: gatewayError('no_provider_available', `No provider of "${alias}" could answer: ${trail}`, details) };
}
