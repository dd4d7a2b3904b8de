/** Opens a WebSocket through the gateway's dispatcher, so that it takes the same proxy as any other call. */
import { hash, randomBytes } from 'node:crypto';
import type { Duplex } from 'node:stream';
import type { Dispatcher } from 'undici';
import { WebSocket } from 'ws';
import { type HeaderMap, MAX_BODY_BYTES } from '../../dialects/wire.ts';
import type { Address } from '../../providers/accounts.ts';

/** From RFC 6455. */
const ACCEPT_SUFFIX = '258EAFA5-E914-47DA-95CA-C5AB0DC85B11';
const MAX_REFUSAL_BYTES = 64 * 1024;
const CLOSE_WAIT_MS = 2_000;
const MAX_PIECES_OF_FRAME = 128 * 1024;

/** The server answered with an ordinary response. */
export interface Declined {
  status: number;
  headers: HeaderMap;
  body: Buffer;
}

/** How `ws` takes over a connection whose handshake is done. Its types leave this out. */
interface Adopting {
  _isServer: boolean;
  setSocket(connection: Duplex, head: Buffer, options: object): void;
}

/** `ws` can dial only through Node's own agents, and undici's WebSocket can neither pause nor show a refusal. */
function adopt(connection: Duplex): WebSocket {
  const options = { autoPong: true, closeTimeout: CLOSE_WAIT_MS };
  const socket = new WebSocket(null as never, undefined, options);
  const adopting = socket as unknown as Adopting;
  adopting._isServer = false;
  adopting.setSocket(connection, Buffer.alloc(0), {
    allowSynchronousEvents: true,
    maxPayload: MAX_BODY_BYTES,
    maxFragments: MAX_PIECES_OF_FRAME,
    maxBufferedChunks: MAX_PIECES_OF_FRAME,
  });
  return socket;
}

/** `listen` runs at once, since a frame may have come with the handshake. Rejects if the connection fails or the signal aborts. */
export function dial<Opened>(
  dispatcher: Dispatcher,
  address: Address,
  signal: AbortSignal,
  listen: (socket: WebSocket) => Opened,
): Promise<Opened | Declined> {
  const { origin, pathname, search } = new URL(address.url);
  const { 'content-type': _type, ...own } = address.headers;
  const key = randomBytes(16).toString('base64');
  const headers = { ...own, 'accept-encoding': 'identity', 'sec-websocket-version': '13', 'sec-websocket-key': key };
  const declined: Declined = { status: 0, headers: {}, body: Buffer.alloc(0) };
  return new Promise((resolve, reject) => {
    let request: Dispatcher.DispatchController | undefined;
    const abort = (): void => {
      reject(signal.reason);
      request?.abort(signal.reason);
    };
    signal.addEventListener('abort', abort, { once: true });
    dispatcher.dispatch(
      { origin, path: pathname + search, method: 'GET', upgrade: 'websocket', headers },
      {
        onRequestStart(controller) {
          request = controller;
          if (signal.aborted) abort();
        },
        onRequestUpgrade(_controller, _status, answered, connection) {
          signal.removeEventListener('abort', abort);
          if (answered['sec-websocket-accept'] === hash('sha1', key + ACCEPT_SUFFIX, 'base64'))
            return resolve(listen(adopt(connection)));
          connection.destroy();
          reject(new Error('the handshake was not valid'));
        },
        onResponseStart(_controller, status, answered) {
          Object.assign(declined, { status, headers: answered });
        },
        onResponseData(controller, chunk) {
          declined.body = Buffer.concat([declined.body, chunk]);
          if (declined.body.length < MAX_REFUSAL_BYTES) return;
          resolve(declined);
          controller.abort(new Error('the refusal is too long'));
        },
        onResponseEnd: () => resolve(declined),
        onResponseError: (_controller, error) => reject(error),
      },
    );
  });
}
