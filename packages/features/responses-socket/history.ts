// Puts the conversation that a frame continues into its request, so that any provider can serve it.
import { type CallError, gatewayError } from '../../base/errors.ts';
import { joinObject, setMember } from '../../base/json/members.ts';
import { mapKey } from '../../base/map-key.ts';
import { cleanLabel } from '../../base/text.ts';
import type { CreateFrame } from '../../dialects/responses/socket/client-frames.ts';
import { type Items, joinItems } from '../../dialects/responses/socket/items.ts';
import { MAX_BODY_BYTES } from '../../dialects/wire.ts';

export interface History {
  /** A response that was not made on this socket, and that the items follow. */
  storedId: string | undefined;
  runs: Items[];
}

function notRemembered(id: string): CallError {
  const message = `Previous response with id '${cleanLabel(id)}' not found. Send the whole conversation as \`input\`.`;
  return gatewayError('previous_response_not_found', message, { param: 'previous_response_id' });
}

/** The caller cannot see the joined request, and some providers would answer it as if nothing were wrong. */
function checkResults({ storedId, runs }: History, { answeredIds }: Items): void {
  if (answeredIds.length === 0 || storedId !== undefined || runs.some(({ hasReferences }) => hasReferences)) return;
  const calls = new Set(runs.flatMap(({ callIds }) => callIds.map(mapKey)));
  const stray = answeredIds.find((id) => !calls.has(mapKey(id)));
  if (stray === undefined) return;
  const message = `No tool call found for the output with call_id "${cleanLabel(stray)}".`;
  throw gatewayError('invalid_request', message, { param: 'input' });
}

/** The conversation up to the end of a frame's input. `earlier` is what the socket remembers of the response that it names. */
export function historyFor(frame: CreateFrame, earlier: History | undefined, steering: Items[]): History {
  const { previousId, input } = frame;
  if (earlier === undefined) {
    if (previousId !== undefined && !frame.isStored) throw notRemembered(previousId);
    return { storedId: previousId, runs: [...steering, input] };
  }
  const history = { storedId: earlier.storedId, runs: [...earlier.runs, ...steering, input] };
  checkResults(history, input);
  return history;
}

/** The body of a streamed call over HTTP. */
export function requestBodyOf(frame: CreateFrame, { storedId, runs }: History): Buffer {
  const fields = new Map(frame.fields);
  setMember(fields, 'stream', true);
  if (storedId === undefined) fields.delete('previous_response_id');
  else setMember(fields, 'previous_response_id', storedId);
  if (runs.length > 1 || frame.isWarmUp) fields.set('input', joinItems(runs));
  const body = joinObject(fields);
  if (body.length <= MAX_BODY_BYTES) return body;
  const message = `The conversation is larger than ${MAX_BODY_BYTES} bytes. Start a new one with what the model needs of it.`;
  throw gatewayError('request_too_large', message);
}
