import { createRequire } from 'node:module';
import { parentPort, Worker } from 'node:worker_threads';
import { messageOf } from './errors.ts';

export interface Failure {
  message: string;
  code?: string;
}

type Answer<Result> = { id: number; result: Result } | { id: number; failure: Failure };

type Message<Result> = Answer<Result> | { crash: Failure };

export interface ThreadOptions {
  /** Starts the message of the error that reports the thread's end. */
  name: string;
  /** The thread's entry point, as a `#dist/…` path. */
  module: string;
  /** The thread reads this as `workerData`. */
  data?: unknown;
  youngGenerationMb?: number;
  /** The thread ends if its heap grows past this. */
  oldGenerationMb?: number;
  /** A background thread does not keep the process alive, so whoever asks it must wait with a timer. */
  isBackground?: boolean;
}

function errorOf({ message, code }: Failure): Error {
  return Object.assign(new Error(message), { code });
}

/** A worker thread that answers requests with `serveRequests`. An error keeps its message and its `code`. */
export class Thread<Request, Result> {
  readonly #worker: Worker;
  readonly #waiting = new Map<number, { resolve(result: Result): void; reject(error: Error): void }>();
  #nextId = 0;
  #ended: Error | undefined;

  constructor({ name, module, data, youngGenerationMb, oldGenerationMb, isBackground }: ThreadOptions) {
    this.#worker = new Worker(createRequire(import.meta.url).resolve(module), {
      execArgv: [],
      workerData: data,
      resourceLimits: { maxYoungGenerationSizeMb: youngGenerationMb, maxOldGenerationSizeMb: oldGenerationMb },
    });
    this.#worker.on('message', (message: Message<Result>) => {
      if ('crash' in message) this.#end(errorOf(message.crash));
      else this.#deliver(message);
    });
    this.#worker.on('error', (error) => this.#end(new Error(`${name} failed: ${messageOf(error)}`)));
    this.#worker.on('exit', () => this.#end(new Error(`${name} stopped`)));
    if (isBackground) this.#worker.unref();
  }

  /** Why the thread no longer answers. */
  get ended(): Error | undefined {
    return this.#ended;
  }

  ask(request: Request): Promise<Result> {
    if (this.#ended) return Promise.reject(this.#ended);
    return new Promise((resolve, reject) => {
      const id = this.#nextId++;
      this.#worker.postMessage({ id, request });
      this.#waiting.set(id, { resolve, reject });
    });
  }

  /** Ends the thread at once, and rejects the requests that it has not answered. */
  async terminate(): Promise<void> {
    await this.#worker.terminate();
  }

  #deliver(answer: Answer<Result>): void {
    const waiter = this.#waiting.get(answer.id);
    this.#waiting.delete(answer.id);
    if ('result' in answer) waiter?.resolve(answer.result);
    else waiter?.reject(errorOf(answer.failure));
  }

  #end(error: Error): void {
    this.#ended ??= error;
    for (const waiter of this.#waiting.values()) waiter.reject(this.#ended);
    this.#waiting.clear();
  }
}

/** Answers a `Thread`'s requests. They start in order, and an asynchronous handler may finish them in any order. */
export function serveRequests<Request, Result>(handle: (request: Request) => Result | Promise<Result>): void {
  parentPort?.on('message', async ({ id, request }: { id: number; request: Request }) => {
    try {
      parentPort?.postMessage({ id, result: await handle(request) });
    } catch (error) {
      parentPort?.postMessage({ id, failure: { message: messageOf(error), code: (error as Failure)?.code } });
    }
  });
}

/** Ends the calling thread from within code that would catch an exception. Its unanswered requests get the failure. */
export function crashThread(crash: Failure): never {
  parentPort?.postMessage({ crash });
  process.exit(1);
}
