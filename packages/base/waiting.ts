export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Whether the work succeeded in time. It carries on either way. */
export function succeedsWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms, false);
    const finish = (succeeded: boolean): void => {
      clearTimeout(timer);
      resolve(succeeded);
    };
    work.then(
      () => finish(true),
      () => finish(false),
    );
  });
}

let turnEnd: Promise<void> | undefined;

/**
 * Resolves after this turn's I/O. Calls that wait for it then take their next steps together, so each step's code is
 * still in the processor's caches for the next call.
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
