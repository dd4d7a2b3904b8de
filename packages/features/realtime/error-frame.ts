import type { CallError } from '../../base/errors.ts';
import { errorBody } from '../../dialects/errors.ts';

/** Realtime's clients know the end of a session's time by this code. */
const CODES = new Map([['websocket_connection_limit_reached', 'session_expired']]);

/** `eventId` is that of the caller's event which caused the error. */
export function errorFrame(error: CallError, eventId?: string): string {
  return errorBody('realtime', error, { code: CODES.get(error.code) ?? error.code, event_id: eventId ?? null });
}
