import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { messageOf } from '../../base/errors.ts';
import { LogUnavailableError } from '../log.ts';
import type { Store, StoreOptions } from './store.ts';
import type { StoreAnswer, StoreRequest } from './store-worker.ts';

/**
 * Calls a `Store` in its own thread, in order. lmdb's asynchronous writes would share libuv's four threads with name
 * look-ups and decompression, and would encode on the main thread.
 */
export class StoreThread {
  readonly #worker: Worker;
  readonly #exited: Promise<void>;
  readonly #callers: ((answer: StoreAnswer) => void)[] = [];
  #stopped: string | undefined;

  constructor(options: StoreOptions) {
    const file = createRequire(import.meta.url).resolve('#dist/packages/log/embedded/store-worker.js');
    this.#worker = new Worker(file, { workerData: options, execArgv: [] });
    this.#worker.on('message', (answer: StoreAnswer) => this.#callers.shift()?.(answer));
    this.#worker.on('error', (error) => {
      this.#stopped = `The log's thread failed: ${messageOf(error)}`;
    });
    this.#exited = new Promise((resolve) => {
      this.#worker.on('exit', () => {
        this.#stopped ??= "The log's thread stopped";
        for (const caller of this.#callers.splice(0)) caller({ failure: this.#stopped });
        resolve();
      });
    });
  }

  call<Method extends Exclude<keyof Store, 'close'>>(
    method: Method,
    argument: Parameters<Store[Method]>[0],
  ): Promise<ReturnType<Store[Method]>> {
    return new Promise((resolve, reject) => {
      if (this.#stopped !== undefined) throw new LogUnavailableError(this.#stopped);
      this.#worker.postMessage({ method, argument } satisfies StoreRequest);
      this.#callers.push((answer) => {
        if ('failure' in answer) reject(new LogUnavailableError(answer.failure));
        else resolve(answer.result as ReturnType<Store[Method]>);
      });
    });
  }

  close(): Promise<void> {
    if (this.#stopped === undefined) this.#worker.postMessage({ method: 'close' });
    this.#stopped ??= 'The log is closed';
    return this.#exited;
  }
}
