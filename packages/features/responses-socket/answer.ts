// Gets the answer to one `response.create`, as the same request would over HTTP.
import { type CallError, gatewayError } from '../../base/errors.ts';
import { streamWriter } from '../../dialects/callers.ts';
import type { Incoming, Services } from '../../pipeline/call.ts';
import { OPERATIONS } from '../../pipeline/operations/index.ts';
import { type Outcome, streamOf } from '../../pipeline/outcome.ts';
import { type Outgoing, outgoingFailedStream, outgoingOf } from '../../pipeline/outgoing.ts';
import type { Pipeline } from '../../pipeline/pipeline.ts';
import { checkAllowed, findAlias } from '../../pipeline/resolve/routes.ts';

export const OPERATION = OPERATIONS['/v1/responses'];

export interface Answer {
  outgoing: Outgoing;
  error?: CallError;
}

/** A socket's clients send the whole conversation again when they see this code, and give up at any other. */
function withSocketCodes(outcome: Outcome): Outcome {
  if (!('error' in outcome.answer)) return outcome;
  const { code, message, details } = outcome.answer.error;
  if (details.param !== 'previous_response_id' || (code !== 'not_found' && code !== 'invalid_request')) return outcome;
  return { ...outcome, answer: { error: gatewayError('previous_response_not_found', message, details) } };
}

/** Call `pipeline.release` afterwards. */
export async function generate(pipeline: Pipeline, incoming: Incoming): Promise<Answer> {
  const outcome = withSocketCodes(await pipeline.handle(incoming));
  const error = 'error' in outcome.answer ? outcome.answer.error : undefined;
  const { body, headers } = incoming;
  const failed = error?.details.overflow && outgoingFailedStream(OPERATION.read(body, headers), outcome, false);
  return { outgoing: failed || outgoingOf(OPERATION, outcome, headers), error };
}

/** Checks the request and its model, and answers with a response that has no output. Throws `CallError`. */
export function warmUp({ current: { routes } }: Services, { body, headers, caller }: Incoming): Answer {
  const request = OPERATION.read(body, headers);
  checkAllowed(routes, caller, findAlias(routes, caller, request.model, request.dialect));
  const events = streamWriter(request).close({ reason: 'stop' }, {});
  return { outgoing: { status: 200, headers: {}, stream: streamOf([events]) } };
}
