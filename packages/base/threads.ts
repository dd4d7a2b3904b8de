import { createRequire } from 'node:module';
import { parentPort, Worker } from 'node:worker_threads';
import { messageOf } from './errors.ts';

/** Room for a whole batch of rows, which would otherwise be copied at each collection while it is built. */
const YOUNG_GENERATION_MB = 96;

interface Failure {
  message: string;
  code?: string;
}

type Answer<Result> = { id: number; result: Result } | { id: number; failure: Failure };

/** A worker thread that answers requests with `serveRequests`. An error keeps its message and its `code`. */
export class Thread<Request, Result> {
  readonly #worker: Worker;
  readonly #waiting = new Map<number, { resolve(result: Result): void; reject(error: Error): void }>();
  #nextId = 0;
  #ended: Error | undefined;

  /** `module` is a `#dist/…` path. */
  constructor(module: string) {
    this.#worker = new Worker(createRequire(import.meta.url).resolve(module), {
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
    });
    this.#worker.on('message', (answer: Answer<Result>) => this.#deliver(answer));
    this.#worker.on('error', (error) => this.#end(new Error(messageOf(error))));
    this.#worker.on('exit', (code) => this.#end(new Error(`a worker thread ended with code ${code}`)));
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

  async terminate(): Promise<void> {
    await this.#worker.terminate();
  }

  #deliver(answer: Answer<Result>): void {
    const waiter = this.#waiting.get(answer.id);
    this.#waiting.delete(answer.id);
    if ('result' in answer) waiter?.resolve(answer.result);
    else waiter?.reject(Object.assign(new Error(answer.failure.message), { code: answer.failure.code }));
  }

  #end(error: Error): void {
    this.#ended ??= error;
    for (const waiter of this.#waiting.values()) waiter.reject(this.#ended);
    this.#waiting.clear();
  }
}

export function serveRequests<Request, Result>(handle: (request: Request) => Result | Promise<Result>): void {
  parentPort?.on('message', async ({ id, request }: { id: number; request: Request }) => {
    try {
      parentPort?.postMessage({ id, result: await handle(request) });
    } catch (error) {
      parentPort?.postMessage({ id, failure: { message: messageOf(error), code: (error as Failure)?.code } });
    }
  });
}
