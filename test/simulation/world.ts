import { START } from './samples.ts';

/** A simulated process. Nothing of it runs once it is dead, or while it is frozen. */
export class Process {
  readonly name: string;
  diedAt = Infinity;
  frozenUntil = 0;
  skewMs = 0;
  /** A jump belongs to the machine, so it outlasts the process. */
  jumpMs = 0;

  constructor(name: string) {
    this.name = name;
  }

  get isDead(): boolean {
    return this.diedAt !== Infinity;
  }
}

interface Task {
  at: number;
  order: number;
  process: Process;
  run: (() => void) | undefined;
  everyMs: number | undefined;
  unref(): Task;
}

function itself(this: Task): Task {
  return this;
}

function isBefore(one: Task, other: Task): boolean {
  return one.at < other.at || (one.at === other.at && one.order < other.order);
}

/**
 * Time, and the order of everything in it. Each task belongs to one process, and all promises that it sets off have
 * run before the next task begins, so a timer or a clock reading always knows whose it is.
 */
export class World {
  static #active: World;
  /** Milliseconds since the start. */
  time = 0;
  /** The log, the callers, the providers and the faults. */
  readonly outside = new Process('outside');
  #current = this.outside;
  #lastOrder = 0;
  readonly #heap: Task[] = [];

  /** Nothing is waiting to happen but the timers that repeat. */
  get isIdle(): boolean {
    return this.#heap.every(
      ({ run, process, everyMs }) => run === undefined || process.isDead || everyMs !== undefined,
    );
  }

  after(delayMs: number, process: Process, run: () => void, everyMs?: number): Task {
    const task = { at: this.time + delayMs, order: ++this.#lastOrder, process, run, everyMs, unref: itself };
    this.#push(task);
    return task;
  }

  /** Runs the story to its end. From then on, this process's clocks and timers are simulated ones. */
  run(story: () => Promise<void>, limitMs: number): Promise<void> {
    if (World.#active === undefined) World.#replaceGlobals();
    World.#active = this;
    return new Promise((resolve, reject) => {
      let isOver = false;
      const told = story().finally(() => {
        isOver = true;
      });
      told.then(resolve, reject);
      // A tick that is asked for from a microtask comes once all microtasks have run.
      const afterPromises = (): void => process.nextTick(step);
      const settled = Promise.resolve();
      const step = (): void => {
        try {
          if (isOver) return;
          if (this.time > limitMs || this.#heap.length === 0) throw new Error('the simulation never came to rest');
          this.#runNext();
          settled.then(afterPromises);
        } catch (error) {
          reject(error);
        }
      };
      settled.then(afterPromises);
    });
  }

  #runNext(): void {
    const task = this.#pop();
    const { process, run, everyMs } = task;
    if (run === undefined || process.isDead) return;
    this.time = task.at;
    if (process.frozenUntil > this.time) {
      task.at = process.frozenUntil;
      this.#push(task);
      return;
    }
    if (everyMs !== undefined) {
      task.at += everyMs;
      this.#push(task);
    }
    this.#current = process;
    run();
  }

  /** Only once, since each replacement throws optimised code away. */
  static #replaceGlobals(): void {
    const schedule = (run: () => void, ms: number, everyMs?: number): Task =>
      World.#active.after(Math.ceil(ms) || 1, World.#active.#current, run, everyMs);
    const clear = (task?: Task): void => {
      if (task !== undefined) task.run = undefined;
    };
    Object.assign(globalThis, {
      setTimeout: (run, ms, value) => schedule(() => run(value), ms),
      setInterval: (run, ms) => schedule(run, ms, Math.ceil(ms)),
      clearTimeout: clear,
      clearInterval: clear,
    });
    performance.now = () => World.#active.time;
    Date.now = () => START + World.#active.time + World.#active.#current.skewMs + World.#active.#current.jumpMs;
  }

  #push(task: Task): void {
    const heap = this.#heap;
    let index = heap.length;
    for (; index > 0 && isBefore(task, heap[(index - 1) >> 1]); index = (index - 1) >> 1) {
      heap[index] = heap[(index - 1) >> 1];
    }
    heap[index] = task;
  }

  #pop(): Task {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop() as Task;
    if (heap.length === 0) return first;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child += 1;
      if (!isBefore(heap[child], last)) break;
      heap[index] = heap[child];
      index = child;
    }
    heap[index] = last;
    return first;
  }
}
