import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import type { CallError } from '../../../packages/base/errors.ts';
import { endOfTurn } from '../../../packages/base/waiting.ts';
import type { Slot } from '../slot.ts';

/** A caller's ping or pong has a header and a mask of this size. */
const CONTROL_HEAD_BYTES = 6;

/** One read can bring thousands of small frames, and other callers must not wait for all of them. */
const FRAMES_PER_TURN = 16;

export interface Receiver {
  /** Never rejects. */
  receive(frame: Buffer): Promise<void>;
  /** The bytes that are arriving do not fit in memory. */
  overflow(error: CallError): void;
}

/** Hands over a socket's frames one at a time, reading no more meanwhile, and counts their bytes until they are handled. */
export class Inbox {
  readonly #socket: WebSocket;
  readonly #slot: Slot;
  readonly #receiver: Receiver;
  /** It holds no more than one read brought, because the socket is paused. */
  readonly #frames: Buffer[] = [];
  #countedBytes = 0;
  #heardAt = performance.now();
  #delivering: Promise<void> | undefined;

  constructor(socket: WebSocket, connection: Duplex, slot: Slot, receiver: Receiver) {
    this.#socket = socket;
    this.#slot = slot;
    this.#receiver = receiver;
    // The library keeps a frame to itself until it is whole, so the bytes are counted beneath it.
    connection.prependListener('data', (bytes: Buffer) => this.#count(bytes.length));
    socket.on('ping', ({ length }) => this.#uncount(length + CONTROL_HEAD_BYTES));
    socket.on('pong', ({ length }) => this.#uncount(length + CONTROL_HEAD_BYTES));
    socket.on('message', (frame) => this.#take(frame as Buffer));
  }

  /** How long the caller has sent nothing, not even a pong, while it was being listened to. */
  get silenceMs(): number {
    return this.#delivering === undefined ? performance.now() - this.#heardAt : 0;
  }

  async idle(): Promise<void> {
    await this.#delivering;
  }

  #count(bytes: number): void {
    this.#heardAt = performance.now();
    const refusal = this.#slot.grow(bytes);
    if (refusal === undefined) this.#countedBytes += bytes;
    else {
      this.#receiver.overflow(refusal);
      this.#socket.pause();
    }
  }

  #uncount(bytes: number): void {
    const counted = Math.min(bytes, this.#countedBytes);
    this.#countedBytes -= counted;
    this.#slot.shrink(counted);
  }

  #take(frame: Buffer): void {
    this.#frames.push(frame);
    this.#delivering ??= this.#deliver();
  }

  async #deliver(): Promise<void> {
    this.#socket.pause();
    // An array's iterator also visits what is added meanwhile.
    for (const [place, frame] of this.#frames.entries()) {
      if (place > 0 && place % FRAMES_PER_TURN === 0) await endOfTurn();
      await this.#receiver.receive(frame);
    }
    this.#frames.length = 0;
    this.#uncount(this.#countedBytes);
    this.#delivering = undefined;
    this.#heardAt = performance.now();
    this.#socket.resume();
  }
}
