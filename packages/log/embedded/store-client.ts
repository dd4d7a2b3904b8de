import { messageOf } from '../../base/errors.ts';
import { Thread } from '../../base/threads.ts';
import { LogUnavailableError } from '../log.ts';
import type { Store, StoreOptions } from './store.ts';
import type { StoreRequest } from './store-worker.ts';

function throwUnavailable(error: unknown): never {
  throw new LogUnavailableError(messageOf(error));
}

/**
 * Calls a `Store` in its own thread, in order. lmdb's asynchronous writes would share libuv's four threads with name
 * look-ups and decompression, and would encode on the main thread.
 */
export class StoreClient {
  readonly #thread: Thread<StoreRequest, unknown>;
  #closing: Promise<void> | undefined;

  constructor(data: StoreOptions) {
    this.#thread = new Thread({
      name: "The log's thread",
      module: '#dist/packages/log/embedded/store-worker.js',
      data,
    });
  }

  call<Method extends Exclude<keyof Store, 'close'>>(
    method: Method,
    argument: Parameters<Store[Method]>[0],
  ): Promise<ReturnType<Store[Method]>> {
    if (this.#closing) return Promise.reject(new LogUnavailableError('The log is closed'));
    return this.#thread.ask({ method, argument }).catch(throwUnavailable) as Promise<ReturnType<Store[Method]>>;
  }

  close(): Promise<void> {
    const terminate = (): Promise<void> => this.#thread.terminate();
    this.#closing ??= this.#thread.ask({ method: 'close' }).then(terminate, terminate);
    return this.#closing;
  }
}
