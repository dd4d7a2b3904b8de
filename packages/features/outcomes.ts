// For the stages that change a request, or send it a second time.
import type { CallError } from '../base/errors.ts';
import type { ModelCall } from '../pipeline/call.ts';
import type { Outcome } from '../pipeline/outcome.ts';

/** An outcome with this note must not be tried again, since its tools would run twice. */
export const TOOLS_RUN_HEADER = 'x-tollgate-tools-run';

/** Adds a name to `x-tollgate-adjusted`. */
export function withAdjustment(outcome: Outcome, name: string): Outcome {
  const { servedBy } = outcome;
  if (servedBy === undefined || servedBy.adjustments?.includes(name)) return outcome;
  return { ...outcome, servedBy: { ...servedBy, adjustments: [...(servedBy.adjustments ?? []), name] } };
}

/** The second try's outcome, with the first try's targets in its trail. */
export function following(first: Outcome, second: Outcome): Outcome {
  return { ...second, trail: [...first.trail, ...second.trail] };
}

/** Whether the refusal is by a limit on one provider, which leaves the other providers open. */
export function isProviderLimit({ routes, incoming: { caller } }: ModelCall, error: CallError): boolean {
  const limits = [...routes.config.limits, ...caller.tenantSettings.limits, ...caller.keySettings.limits];
  return limits.some(({ id, provider }) => provider && id === error.details.limit?.id);
}
