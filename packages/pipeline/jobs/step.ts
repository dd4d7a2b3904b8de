import type { Clock } from '../../base/clock.ts';
import { CallError } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import type { ClaimedJob } from './claimed-job.ts';
import type { JobKind } from './job.ts';

const FIRST_RETRY_MS = 500;
const MAX_RETRY_MS = 60_000;
const MAX_PAUSE_MS = 86_400_000;
const REPORT_INTERVAL_MS = 30_000;

/** Every kind has ended its work by this age. An older job whose step keeps failing would keep its money held for ever. */
const GIVE_UP_AGE_MS = 4 * 86_400_000;
/** This many take some minutes, so a process that has just come back does not give up at its first error. */
const GIVE_UP_FAILURES = 10;

/** A job that another process closes stays in the count of failures, so that has a bound. */
const MAX_FAILING_JOBS = 10_000;

/** Any other error's message is left out, since a parser's may quote a prompt or an answer. */
function causeOf(error: unknown): object {
  if (error instanceof CallError) return { code: error.code, cause: error.message };
  const stack = error instanceof Error ? error.stack?.split('\n').filter((line) => line.startsWith('    at ')) : [];
  return { cause: (error as Error | undefined)?.name, stack };
}

/** The gateway's own outage says nothing of a job, however long it lasts. */
export function isOwnOutage(error: unknown): boolean {
  return error instanceof CallError && ['ledger_unavailable', 'budget_unavailable'].includes(error.code);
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
  readonly #clock: Clock;
  /** For each job, how many of its steps have failed in a row, and how many of the last were not in an outage. */
  readonly #failures = new Map<string, { failures: number; faults: number }>();
  #reportedAt = -Infinity;

  constructor(kind: JobKind<unknown>, logger: Logger, clock: Clock) {
    this.#kind = kind;
    this.#clock = clock;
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

  async #fail(job: ClaimedJob<unknown>, error: unknown): Promise<number> {
    const { id, tenant, kind } = job;
    if (this.#failures.size >= MAX_FAILING_JOBS) this.#failures.clear();
    const before = this.#failures.get(id) ?? { failures: 0, faults: 0 };
    const failures = before.failures + 1;
    const faults = isOwnOutage(error) ? 0 : before.faults + 1;
    this.#failures.set(id, { failures, faults });
    if (faults >= GIVE_UP_FAILURES && this.#clock() - job.openedAt >= GIVE_UP_AGE_MS) await this.#giveUp(job, error);
    if (!job.isClosed && performance.now() - this.#reportedAt >= REPORT_INTERVAL_MS) {
      this.#reportedAt = performance.now();
      this.#logger.warn({ job: id, tenant, kind, failures, ...causeOf(error) }, 'a job failed and will be retried');
    }
    return Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), MAX_RETRY_MS);
  }

  /** If the log is down, the job's next failure leads here again. */
  async #giveUp(job: ClaimedJob<unknown>, error: unknown): Promise<void> {
    const { id, tenant, kind } = job;
    const { restOnGivingUp: rest = 'unconfirmed' } = this.#kind;
    await this.#kind.giveUp?.(job).catch(() => {});
    const status = rest === 'release' ? 'failed' : 'unconfirmed';
    await job.close(rest, { status, errorCode: 'job_failed' }).catch(() => {});
    if (!job.isClosed) return;
    this.#failures.delete(id);
    this.#logger.error({ job: id, tenant, kind, rest, ...causeOf(error) }, 'a job kept failing, and was given up');
  }
}
