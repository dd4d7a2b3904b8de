import { Shares } from '../../base/shares.ts';
import type { LiveConfig } from '../../pipeline/resolve/live-config.ts';
import type { CallerSocket } from '../socket-api.ts';
import type { History } from './history.ts';

/** Idle sockets' histories must leave room for running calls, so they get this part of `maxBufferedMegabytes`. */
const PART_OF_BUFFERS = 0.5;

/** What a run of items costs to keep, beside its JSON and the copies of its ids. */
const RUN_OVERHEAD_BYTES = 512;

function sizeOf({ runs }: History): number {
  let bytes = 0;
  for (const { json, callIds, answeredIds } of runs) {
    bytes += RUN_OVERHEAD_BYTES + json.length;
    for (const id of [...callIds, ...answeredIds]) bytes += 2 * id.length;
  }
  return bytes;
}

/** The room that all the sockets of a process have for histories, which tenants share. */
export class HistoryRoom {
  readonly #current: LiveConfig;
  readonly #shares = new Shares();

  constructor(current: LiveConfig) {
    this.#current = current;
  }

  /** Gives the way to free the room, or undefined if the history does not fit. */
  take(tenant: string, socket: CallerSocket, history: History): (() => void) | undefined {
    const bytes = sizeOf(history);
    const capacity = this.#current.config.maxBufferedMegabytes * 1024 * 1024 * PART_OF_BUFFERS;
    if (!this.#shares.isWithinShare(tenant, bytes, capacity) || socket.grow(bytes) !== undefined) return undefined;
    this.#shares.add(tenant, bytes);
    return () => {
      this.#shares.add(tenant, -bytes);
      socket.shrink(bytes);
    };
  }
}
