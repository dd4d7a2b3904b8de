/** Keeps a process's parsed requests within its heap. They take up to 200 times their bytes, so bytes are no measure. */
import { getHeapStatistics } from 'node:v8';
import { gatewayError } from '../base/errors.ts';
import { Shares } from '../base/shares.ts';
import type { RequestBody } from '../dialects/request/body.ts';
import type { Incoming, Stage } from './call.ts';

/** The rest is for the request that is being parsed, for answers and for the gateway itself. */
const REQUESTS_SHARE_OF_HEAP = 0.5;
/** No request counts for more of the capacity, so any can run alone, and other tenants' small ones beside it. */
const MAX_SHARE_OF_ONE_REQUEST = 0.7;
/** The heap that each part keeps while its request is translated and sent. test/bench/shapes.ts checks the sum. */
const HEAP_BYTES_PER = { asciiByte: 3, otherByte: 7, value: 60, container: 400 };
/** A lighter request takes about what any call does, which the bound on running calls covers. */
const MIN_COUNTED_BYTES = 16 * 1024;

/** A body that is not ASCII is parsed twice, and its texts can take two bytes for each character. */
export function heapBytesOf({ bytes, counts, isAscii }: RequestBody): number {
  const { asciiByte, otherByte, value, container } = HEAP_BYTES_PER;
  return bytes.length * (isAscii ? asciiByte : otherByte) + counts.values * value + counts.containers * container;
}

/** The heap that running requests keep, whether they came over HTTP or from an intake. */
export class HeapShares {
  readonly #shares = new Shares();
  readonly #held = new WeakMap<Incoming, number>();
  readonly #hasOneTenant: () => boolean;
  readonly #capacityBytes: number;

  constructor(
    hasOneTenant: () => boolean,
    capacityBytes = getHeapStatistics().heap_size_limit * REQUESTS_SHARE_OF_HEAP,
  ) {
    this.#hasOneTenant = hasOneTenant;
    this.#capacityBytes = capacityBytes;
  }

  /** Refuses a request that does not fit beside the running ones. If it runs again, it takes what the request has grown by. */
  readonly stage: Stage = (call, next) => {
    const bytes = Math.min(heapBytesOf(call.request.body), Math.floor(this.#capacityBytes * MAX_SHARE_OF_ONE_REQUEST));
    if (bytes >= MIN_COUNTED_BYTES) this.#take(call.incoming, bytes);
    return next(call);
  };

  release(incoming: Incoming): void {
    const bytes = this.#held.get(incoming);
    if (bytes === undefined) return;
    this.#held.delete(incoming);
    this.#shares.add(incoming.caller.tenant, -bytes);
  }

  #take(incoming: Incoming, totalBytes: number): void {
    const bytes = totalBytes - (this.#held.get(incoming) ?? 0);
    if (bytes <= 0) return;
    const { tenant } = incoming.caller;
    const fits = this.#hasOneTenant()
      ? this.#shares.hasRoom(bytes, this.#capacityBytes)
      : this.#shares.isWithinShare(tenant, bytes, this.#capacityBytes);
    if (!fits) {
      const message = 'This gateway has too many large requests in memory. Try again shortly.';
      throw gatewayError('overloaded', message, { retryAfterSeconds: 1 });
    }
    this.#shares.add(tenant, bytes);
    this.#held.set(incoming, totalBytes);
  }
}
