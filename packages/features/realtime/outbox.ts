import type { CallerSocket } from '../socket-api.ts';
import type { VendorSocket } from './vendor-socket.ts';

/** With more than this waiting for the caller, the vendor is not read. */
const MAX_WAITING_LENGTH = 256 * 1024;

/** Sends a session's events in order, though some must wait for their settlement. */
export class Outbox {
  readonly #socket: CallerSocket;
  readonly #vendor: VendorSocket;
  #sent: Promise<void> = Promise.resolve();
  #waitingLength = 0;

  constructor(socket: CallerSocket, vendor: VendorSocket) {
    this.#socket = socket;
    this.#vendor = vendor;
  }

  /** Resolves once all that has been pushed so far has been sent, or dropped because the caller has gone. */
  get sent(): Promise<void> {
    return this.#sent;
  }

  /** A promise must not reject. */
  push(frame: string | Promise<string>): void {
    const length = typeof frame === 'string' ? frame.length : 0;
    this.#waitingLength += length;
    if (this.#waitingLength > MAX_WAITING_LENGTH) this.#vendor.pause();
    this.#sent = this.#sent.then(async () => {
      await this.#socket.send(await frame);
      this.#waitingLength -= length;
      if (this.#waitingLength <= MAX_WAITING_LENGTH) this.#vendor.resume();
    });
  }
}
