import { CallError } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import type { ClaimedJob } from './claimed-job.ts';
import type { JobKind } from './job.ts';

const FIRST_RETRY_MS = 500;
const MAX_RETRY_MS = 60_000;
const MAX_PAUSE_MS = 86_400_000;
const REPORT_INTERVAL_MS = 30_000;

/** A job that another process closes stays in the count of failures, so that has a bound. */
const MAX_FAILING_JOBS = 10_000;

/** Any other error's message is left out, since a parser's may quote a prompt or an answer. */
function causeOf(error: unknown): object {
  if (error instanceof CallError) return { code: error.code, cause: error.message };
  const stack = error instanceof Error ? error.stack?.split('\n').filter((line) => line.startsWith('    at ')) : [];
  return { cause: (error as Error | undefined)?.name, stack };
}

async function stepOnce(kind: JobKind<unknown>, job: ClaimedJob<unknown>): Promise<number | undefined> {
  if (job.state !== 'holding' && job.state !== 'closing') return (await kind.step(job, job.signal))?.againInMs;
  // The money must not wait for whatever else the opener stored, which is swept in the end.
  if (job.state === 'holding') await kind.abandon?.(job).catch(() => {});
  await job.close('release');
  return undefined;
}

/** Runs the steps of one kind, and backs off from the jobs whose steps fail. */
export class Stepper {
  readonly #kind: JobKind<unknown>;
  readonly #logger: Logger;
  readonly #failures = new Map<string, number>();
  #reportedAt = -Infinity;

  constructor(kind: JobKind<unknown>, logger: Logger) {
    this.#kind = kind;
    this.#logger = logger;
  }

  /** Gives the pause before the job's next step, if it is still open. It never rejects. */
  async step(job: ClaimedJob<unknown>): Promise<number> {
    try {
      const againInMs = await stepOnce(this.#kind, job);
      this.#failures.delete(job.id);
      return Math.ceil(Math.min(Math.max(againInMs ?? (job.signal.aborted ? 0 : FIRST_RETRY_MS), 0), MAX_PAUSE_MS));
    } catch (error) {
      return job.signal.aborted ? 0 : this.#fail(job, error);
    }
  }

  #fail({ id, tenant, kind }: ClaimedJob<unknown>, error: unknown): number {
    if (this.#failures.size >= MAX_FAILING_JOBS) this.#failures.clear();
    const failures = (this.#failures.get(id) ?? 0) + 1;
    this.#failures.set(id, failures);
    if (performance.now() - this.#reportedAt >= REPORT_INTERVAL_MS) {
      this.#reportedAt = performance.now();
      this.#logger.warn({ job: id, tenant, kind, failures, ...causeOf(error) }, 'a job failed and will be retried');
    }
    return Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), MAX_RETRY_MS);
  }
}
