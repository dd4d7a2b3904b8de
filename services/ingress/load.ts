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
  /**
   * Places are reused. V8 keeps the tables that a busy `Set` discards until its next full collection, and through them
   * every ended call. Under the benchmark's load, this and `tuneV8` cut a small collection from 7.5 ms to 4.5.
   */
  readonly #running: (Cancellation | undefined)[] = [];
  readonly #freePlaces: number[] = [];
  #bufferedBytes = 0;
  #lastTurn: Promise<unknown> = Promise.resolve();
  #onIdle: (() => void)[] = [];

  get calls(): number {
    return this.#running.length - this.#freePlaces.length;
  }

  admit({ maxConcurrentCalls, maxBufferedMegabytes }: Bounds): Slot {
    if (this.calls >= maxConcurrentCalls) throw overloaded('running calls');
    const cancellation = new Cancellation();
    let heldBytes = 0;
    const place = this.#freePlaces.pop() ?? this.#running.length;
    this.#running[place] = cancellation;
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
        this.#running[place] = undefined;
        this.#freePlaces.push(place);
        if (this.calls === 0) for (const resolve of this.#onIdle.splice(0)) resolve();
      },
    };
  }

  idle(): Promise<void> {
    return this.calls === 0 ? Promise.resolve() : new Promise((resolve) => this.#onIdle.push(resolve));
  }

  cancelAll(): void {
    for (const cancellation of this.#running) cancellation?.cutOff();
  }
}
