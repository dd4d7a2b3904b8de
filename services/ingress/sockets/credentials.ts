import type { IncomingHttpHeaders } from 'node:http';

/** A browser cannot set headers on a WebSocket, so OpenAI takes the key as a subprotocol. */
const KEY_PROTOCOL = 'openai-insecure-api-key.';

export interface Offer {
  /** The request's, with a key that came as a subprotocol moved to `authorization`. */
  headers: IncomingHttpHeaders;
  protocols: string[];
}

export function offerIn({ 'sec-websocket-protocol': listed = '', ...headers }: IncomingHttpHeaders): Offer {
  const offered = listed.split(',').map((protocol) => protocol.trim());
  const key = offered.find((protocol) => protocol.startsWith(KEY_PROTOCOL))?.slice(KEY_PROTOCOL.length);
  if (key !== undefined) headers.authorization = `Bearer ${key}`;
  return { headers, protocols: offered.filter((protocol) => protocol !== '' && !protocol.startsWith(KEY_PROTOCOL)) };
}
