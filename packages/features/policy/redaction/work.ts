import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Cancellation, CancelledError } from '../../../pipeline/cancellation.ts';

/** How long work runs before other calls get a turn. */
const SLICE_MS = 4;

/** A long computation that yields wherever it can be paused. */
export type Work<Result> = Generator<void, Result, void>;

export async function inSlices<Result>(work: Work<Result>, cancellation?: Cancellation): Promise<Result> {
  for (let pauseAt = performance.now() + SLICE_MS; ; ) {
    const step = work.next();
    if (step.done) return step.value;
    if (performance.now() < pauseAt) continue;
    await nextTurn();
    if (cancellation?.isCancelled) throw new CancelledError();
    pauseAt = performance.now() + SLICE_MS;
  }
}
