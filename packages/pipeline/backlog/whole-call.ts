/** Calls the pipeline for a sender that has no connection to answer on, and that waits out refusals itself. */
import type { CallError } from '../../base/errors.ts';
import type { DialectName } from '../../dialects/wire.ts';
import type { Incoming, Services } from '../call.ts';
import { type Charge, totalsOf } from '../meter/hold.ts';
import type { Outcome } from '../outcome.ts';
import { type OutgoingBody, outgoingError, outgoingOf } from '../outgoing.ts';
import type { Pipeline } from '../pipeline.ts';
import { asCallError } from '../refusals.ts';

/** A whole response, with what a scheduler needs to know about it. */
export interface Answered {
  outgoing: OutgoingBody;
  error: CallError | undefined;
  trail: string;
  modelCalls: number;
  charges: readonly Charge[];
}

/** The request must not ask for a stream, unless `makeWhole` reads that to its end. */
export async function callWhole(
  pipeline: Pipeline,
  request: Incoming,
  makeWhole?: (outcome: Outcome) => Promise<Outcome>,
): Promise<Answered> {
  const incoming = { ...request, isRetriedBySender: true };
  const outcome = await pipeline
    .handle(incoming)
    .then(makeWhole)
    .finally(() => pipeline.release(incoming));
  return {
    outgoing: outgoingOf(incoming.operation, outcome) as OutgoingBody,
    error: 'error' in outcome.answer ? outcome.answer.error : undefined,
    trail: outcome.trail.join(),
    modelCalls: totalsOf(outcome.charges).modelCalls,
    charges: outcome.charges,
  };
}

/** The answer of a request that never reached the pipeline. */
export function turnAway(
  { logger, events }: Services,
  { requestId, tenant, dialect }: { requestId: string; tenant: string; dialect: DialectName },
  thrown: unknown,
): Answered {
  const error = asCallError(thrown, logger, requestId);
  events.emit('turnedAway', requestId, error, tenant);
  return { outgoing: outgoingError(dialect, error), error, trail: '', modelCalls: 0, charges: [] };
}
