/**
 * Says that nobody wants the answer any more. It stands in for an `AbortController`, which with one listener costs
 * 6.1 µs of CPU against 0.04 µs (200,000 of each, on Node 20.20), or about 2.5% of a whole call.
 */
export class Cancellation {
  #isCancelled = false;
  #listeners: (() => void)[] = [];
  #cutOff: Cancellation | undefined;

  get isCancelled(): boolean {
    return this.#isCancelled;
  }

  cancel(): void {
    this.#isCancelled = true;
    for (const listener of this.#listeners.splice(0)) listener();
  }

  /** Cancels, and also ends the attempts that would be read on for their usage. It is for a gateway that is stopping. */
  cutOff(): void {
    this.#cutOff ??= new Cancellation();
    this.#cutOff.cancel();
    this.cancel();
  }

  onCutOff(listener: () => void): void {
    this.#cutOff ??= new Cancellation();
    this.#cutOff.onCancel(listener);
  }

  onCancel(listener: () => void): void {
    if (this.#isCancelled) listener();
    else this.#listeners.push(listener);
  }

  /** Makes an `AbortSignal`, for libraries that take one. */
  signal(): AbortSignal {
    const controller = new AbortController();
    this.onCancel(() => controller.abort());
    return controller.signal;
  }
}

/** Ends a request whose caller has gone. */
export class CancelledError extends Error {}
