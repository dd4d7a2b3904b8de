/** The parts of the Realtime API that would let a caller reach the vendor without the gateway. */
import { type CallError, gatewayError } from '../../base/errors.ts';
import type { CallerRoute } from '../caller-api.ts';

const A_KEY = "A key of the vendor's";
const A_CALL = 'A WebRTC or SIP call';

const REFUSED = {
  client_secrets: A_KEY,
  sessions: A_KEY,
  transcription_sessions: A_KEY,
  'translations/client_secrets': A_KEY,
  calls: A_CALL,
  'calls/*': A_CALL,
};

/** `what` starts the sentence. */
export function pastTheBooks(what: string): CallError {
  const remedy = 'Open a WebSocket to /v1/realtime?model=NAME with a key of this gateway, or with a short-lived token.';
  return gatewayError('forbidden', `${what} would reach the vendor past the gateway's budgets. ${remedy}`);
}

export const REFUSED_ROUTES: CallerRoute[] = Object.entries(REFUSED).map(([path, what]) => ({
  method: 'POST',
  url: `/v1/realtime/${path}`,
  summary: "Always refused, since it would bypass the gateway's budgets",
  handle: () => Promise.reject(pastTheBooks(what)),
}));
