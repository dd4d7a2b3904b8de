/** Bounds the intakes that run at once, since each has a page of lines in memory. Others wait with their input on disk. */
import { Shares } from '../../../base/shares.ts';
import { type Cancellation, CancelledError } from '../../../pipeline/cancellation.ts';

const MAX_RUNNING = 8;
const MAX_RUNNING_OF_A_TENANT = 2;

export class Lanes {
  readonly #running = new Shares();
  /** In the order of their arrival. The ingress's bound on running calls bounds them. */
  readonly #waiting = new Set<{ tenant: string; start(): void }>();
  #count = 0;

  async run<Result>(tenant: string, cancellation: Cancellation, work: () => Promise<Result>): Promise<Result> {
    await new Promise<void>((start, reject) => {
      const waiter = { tenant, start };
      this.#waiting.add(waiter);
      cancellation.onCancel(() => this.#waiting.delete(waiter) && reject(new CancelledError()));
      this.#startWaiters();
    });
    try {
      return await work();
    } finally {
      this.#count -= 1;
      this.#running.add(tenant, -1);
      this.#startWaiters();
    }
  }

  #startWaiters(): void {
    for (const waiter of this.#waiting) {
      if (this.#count === MAX_RUNNING) return;
      if (this.#running.heldBy(waiter.tenant) === MAX_RUNNING_OF_A_TENANT) continue;
      this.#waiting.delete(waiter);
      this.#count += 1;
      this.#running.add(waiter.tenant, 1);
      waiter.start();
    }
  }
}
