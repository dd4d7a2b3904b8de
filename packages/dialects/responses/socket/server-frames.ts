// Writes the frames that a Responses WebSocket has beside the events of a stream.
import { JsonNode } from '../../../base/json/node.ts';
import { embed, type RawJson, writeJson } from '../../../base/json/write.ts';
import type { Bytes } from '../../wire.ts';

export type SteerErrorCode =
  | 'invalid_input'
  | 'response_not_found'
  | 'response_already_completed'
  | 'response_not_active'
  | 'steering_not_supported'
  | 'too_many_pending_steers'
  | 'successor_creation_failed';

export interface SteerLabel {
  /** A steer gets its id when it is accepted. */
  id?: string;
  responseId: string;
  written: RawJson;
}

/** Adds a member to a frame that has at least one. */
export function withMember(frame: RawJson, name: string, value: unknown): RawJson {
  if (value === undefined) return frame;
  return `${frame.slice(0, frame.lastIndexOf('}'))},"${name}":${JSON.stringify(value)}}`;
}

/** The answer that the same error would be over HTTP. */
export function errorFrame({ status, headers, body }: { status: number; headers: object; body: Bytes }): RawJson {
  return writeJson({ type: 'error', status, error: JsonNode.parse(body.toString()).get('error').value, headers });
}

export function steerAccepted({ id, responseId }: SteerLabel): object {
  return { type: 'response.steer.accepted', steer: { id, previous_response_id: responseId } };
}

export function steerPending(steer: SteerLabel, requiredInput: object[]): object {
  const waiting = { reason: 'waiting_for_required_input', required_input: requiredInput };
  return { ...steerAccepted(steer), type: 'response.steer.pending', ...waiting };
}

export function steerFailed({ id, responseId, written }: SteerLabel, code: SteerErrorCode, message: string): object {
  return {
    type: 'response.steer.failed',
    steer: { id, previous_response_id: responseId, input: embed(written) },
    error: { type: 'invalid_request_error', code, message },
  };
}

export function interruptAccepted(responseId: string): object {
  return { type: 'response.interrupt.accepted', response_id: responseId };
}

export function interruptFailed(responseId: string): object {
  const message = 'No response with this id is running on this WebSocket.';
  const error = { type: 'invalid_request_error', code: 'response_not_active', message };
  return { type: 'response.interrupt.failed', response_id: responseId, error };
}
