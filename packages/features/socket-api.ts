/** How a feature serves a WebSocket. The ingress signs the caller in, and keeps the bounds on load, size and time. */
import type { IncomingHttpHeaders } from 'node:http';
import type { CallError } from '../base/errors.ts';
import type { Bytes } from '../dialects/wire.ts';
import type { Caller } from '../pipeline/callers/caller.ts';
import type { Cancellation } from '../pipeline/cancellation.ts';

/** A request for a WebSocket, whose caller has signed in. */
export interface SocketRequest {
  requestId: string;
  caller: Caller;
  headers: IncomingHttpHeaders;
  query: URLSearchParams;
  /** The subprotocols that the caller offered, without the one that holds its key. The first is accepted. */
  protocols: string[];
  /** It is cancelled when the socket closes, and cut off when the gateway can wait no longer to stop. */
  cancellation: Cancellation;
}

/** One response's place among the process's running calls. */
export interface SocketCall {
  /** It follows the socket's own. */
  cancellation: Cancellation;
  release(): void;
}

export interface CallerSocket {
  /** Sends a text frame. If it gives a promise, the caller is behind: wait for it before reading more to send. */
  send(frame: Bytes): Promise<void> | undefined;
  /** Sends the error's frame, if there is an error, and closes. Nothing is sent or received after that. */
  end(error?: CallError): void;
  /** Closes as `end` does, for an error whose frame has been sent already. */
  hangUp(error: CallError): void;
  /** Signs the caller in again, for its present settings. If it may no longer call, this ends the socket and throws. */
  caller(): Promise<Caller>;
  /** The socket counts as one running call, and so does each further one that runs at once. Throws `overloaded`. */
  admit(): SocketCall;
  /** Counts bytes that the session keeps in memory against its tenant's share. Gives an error if they do not fit. */
  grow(bytes: number): CallError | undefined;
  shrink(bytes: number): void;
}

export interface SocketSession {
  /** The caller has been sent 101. */
  start(socket: CallerSocket): void;
  /** The next frame waits for the result. A `CallError` that it throws is sent as a frame, and the socket stays open. */
  receive(frame: Buffer): void | Promise<void>;
  /** Also writes the errors with which the ingress ends a socket: for its key, its tenant, its age or the load. */
  errorFrame(error: CallError): Bytes;
  /** The socket is about to be closed, for its age or because the gateway stops. Resolves when no response is running. */
  finish(): Promise<void>;
  /** Runs once, when the socket has closed or has failed to open. Resolves when everything has been settled. */
  close(): Promise<void>;
}

export interface SocketRoute {
  path: string;
  maxFrameBytes: number;
  /** Runs before the 101. Throws `CallError` to refuse with an ordinary HTTP error. */
  open(request: SocketRequest): SocketSession | Promise<SocketSession>;
}
