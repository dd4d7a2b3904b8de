/* These waits use the global timers, which the simulation replaces. */

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Resolves after the time, or sooner on the signal. It never rejects. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const finish = (): void => {
      clearTimeout(timer);
      signal.removeEventListener('abort', finish);
      resolve();
    };
    const timer = setTimeout(finish, ms);
    signal.addEventListener('abort', finish);
  });
}

/** Waits for the work, but no longer than `ms`; then the result is undefined. The work carries on either way. */
export function within<Result>(work: Promise<Result>, ms: number): Promise<Result | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms, undefined);
    work.then(resolve, reject).then(() => clearTimeout(timer));
  });
}

/** Says whether the work succeeded in time, and never rejects. */
export function succeedsWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  const succeeded = work.then(() => true);
  return within(succeeded, ms).then(Boolean, () => false);
}

/** A sleep that can be cut short. A ring while nobody sleeps ends the next sleep at once. */
export class Alarm {
  #isRung = false;
  #wake: (() => void) | undefined;

  ring(): void {
    this.#isRung = true;
    this.#wake?.();
  }

  async sleep(ms: number): Promise<void> {
    if (!this.#isRung) {
      const rung = new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      await within(rung, ms);
    }
    this.#wake = undefined;
    this.#isRung = false;
  }
}

let turnEnd: Promise<void> | undefined;

/**
 * Resolves after this turn's I/O. Calls that wait for it then take their next steps together, so each step's code is
 * still in the processor's caches for the next call. Without it, a call took 15% more CPU (9% to 25% in 7 rounds of the
 * benchmark's `small` workload, embedded, with both builds under load at the same time).
 */
export function endOfTurn(): Promise<void> {
  turnEnd ??= new Promise((resolve) => {
    setImmediate(() => {
      turnEnd = undefined;
      resolve();
    });
  });
  return turnEnd;
}
