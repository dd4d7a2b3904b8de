import { type CallError, gatewayError } from '../../packages/base/errors.ts';
import type { Config } from '../../packages/config/schema/config.ts';
import { Cancellation } from '../../packages/pipeline/cancellation.ts';

type Bounds = Pick<Config, 'maxConcurrentCalls' | 'maxBufferedMegabytes'>;

/** One running call's share of this process. */
export interface Slot {
  cancellation: Cancellation;
  /** Counts more buffered bytes, and gives an error if there is no room for them. */
  grow(bytes: number): CallError | undefined;
  /** Runs work whose memory is not known beforehand, one piece at a time. */
  inTurn<Result>(work: () => Promise<Result>): Promise<Result>;
  release(): void;
}

function overloaded(what: string): CallError {
  return gatewayError('overloaded', `This gateway has too many ${what}. Try again shortly.`, { retryAfterSeconds: 1 });
}

/** Bounds the calls and the request bytes in this process, so that overload is shed instead of queued. */
export class Load {
  readonly #running = new Set<Cancellation>();
  #bufferedBytes = 0;
  #lastTurn: Promise<unknown> = Promise.resolve();
  #onIdle: (() => void)[] = [];

  get calls(): number {
    return this.#running.size;
  }

  admit({ maxConcurrentCalls, maxBufferedMegabytes }: Bounds): Slot {
    if (this.#running.size >= maxConcurrentCalls) throw overloaded('running calls');
    const cancellation = new Cancellation();
    let heldBytes = 0;
    this.#running.add(cancellation);
    return {
      cancellation,
      grow: (bytes) => {
        if (this.#bufferedBytes + bytes > maxBufferedMegabytes * 1024 * 1024)
          return overloaded('request bytes in memory');
        heldBytes += bytes;
        this.#bufferedBytes += bytes;
        return undefined;
      },
      inTurn: (work) => {
        const result = this.#lastTurn.then(work);
        const forget = (): void => {};
        this.#lastTurn = result.then(forget, forget);
        return result;
      },
      release: () => {
        this.#bufferedBytes -= heldBytes;
        this.#running.delete(cancellation);
        if (this.#running.size === 0) for (const resolve of this.#onIdle.splice(0)) resolve();
      },
    };
  }

  idle(): Promise<void> {
    return this.#running.size === 0 ? Promise.resolve() : new Promise((resolve) => this.#onIdle.push(resolve));
  }

  cancelAll(): void {
    for (const cancellation of this.#running) cancellation.cancel();
  }
}
