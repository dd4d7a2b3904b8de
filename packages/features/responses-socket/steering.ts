import type { SteerFrame } from '../../dialects/responses/socket/client-frames.ts';
import type { Items } from '../../dialects/responses/socket/items.ts';
import { freshId } from '../../dialects/shared/tools.ts';
import type { CallerSocket } from '../socket-api.ts';

/** For one response. */
const MAX_STEERS = 32;

export interface Steer extends SteerFrame {
  id: string;
  input: Items;
}

function sizeOf({ input, written }: Steer): number {
  return input.json.length + written.length;
}

/** The user's messages that wait for the response after the one that they steer. */
export class Steering {
  readonly #socket: CallerSocket;
  readonly #steers: Steer[] = [];

  constructor(socket: CallerSocket) {
    this.#socket = socket;
  }

  get waiting(): readonly Steer[] {
    return this.#steers;
  }

  /** Undefined if there is no room for it. */
  add(frame: SteerFrame, input: Items): Steer | undefined {
    const steer = { ...frame, input, id: freshId('steer_') };
    if (this.#steers.length >= MAX_STEERS || this.#socket.grow(sizeOf(steer)) !== undefined) return undefined;
    this.#steers.push(steer);
    return steer;
  }

  take(): Steer[] {
    for (const steer of this.#steers) this.#socket.shrink(sizeOf(steer));
    return this.#steers.splice(0);
  }
}
