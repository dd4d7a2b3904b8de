import type { DueJob } from '../../contracts/jobs.ts';
import type { JobKind } from './job.ts';

const DEFAULT_MAX_STEPS = 16;

export interface RunningStep {
  tenant: string;
  /** By `performance.now()`, as are the other times here. */
  startedAt: number;
  /** It has been asked to end. */
  isEnding: boolean;
  interrupt(): void;
}

/** Says which jobs of one kind a process steps next. Each kind has its own places, so slow work delays no other kind. */
export class Lane {
  readonly kind: JobKind<unknown>;
  readonly running = new Map<string, RunningStep>();
  readonly #maxSteps: number;
  /** Those that have waited longest come first. */
  #due = new Map<string, { job: DueJob; since: number }>();

  constructor(kind: JobKind<unknown>) {
    this.kind = kind;
    this.#maxSteps = kind.maxSteps ?? DEFAULT_MAX_STEPS;
  }

  /** A caller who waits for a job gets a place beyond the bound, up to as many again. */
  get canHurry(): boolean {
    return this.running.size < 2 * this.#maxSteps;
  }

  /** Replaces the jobs that are known to be due. */
  setDue(jobs: DueJob[], now: number): void {
    const entries = jobs
      .filter(({ id }) => !this.running.has(id))
      .map((job) => ({ job, since: this.#due.get(job.id)?.since ?? now }));
    this.#due = new Map(entries.sort((a, b) => a.since - b.since).map((entry) => [entry.job.id, entry]));
  }

  addDue(job: DueJob, now: number): void {
    if (!this.#due.has(job.id)) this.#due.set(job.id, { job, since: now });
  }

  start(id: string, step: RunningStep): void {
    this.#due.delete(id);
    this.running.set(id, step);
  }

  /** If there is a place, the longest waiting job of the tenants that have the fewest steps running. */
  next(now: number): DueJob | undefined {
    if (this.running.size >= this.#maxSteps) return undefined;
    const stepsOf = this.#stepCounts();
    let best: DueJob | undefined;
    for (const job of this.#waiting(now)) {
      if (best === undefined || stepsOf(job.tenant) < stepsOf(best.tenant)) best = job;
    }
    return best;
  }

  /** Interrupts a step for each job that waits, starting with the tenants that have the most. */
  endTurns(now: number): void {
    const { turnMs = Infinity } = this.kind;
    const steps = [...this.running.values()];
    const wanted = this.#waiting(now).length - steps.filter(({ isEnding }) => isEnding).length;
    const stepsOf = this.#stepCounts();
    const over = steps.filter(({ isEnding, startedAt }) => !isEnding && now - startedAt >= turnMs);
    over.sort((a, b) => stepsOf(b.tenant) - stepsOf(a.tenant) || a.startedAt - b.startedAt);
    for (const step of over.slice(0, Math.max(0, wanted))) step.interrupt();
  }

  #waiting(now: number): DueJob[] {
    const { standbyMs = 0 } = this.kind;
    const entries = [...this.#due.values()];
    return entries
      .filter(({ job, since }) => now - since >= standbyMs && !this.running.has(job.id))
      .map(({ job }) => job);
  }

  #stepCounts(): (tenant: string) => number {
    const counts = new Map<string, number>();
    for (const { tenant } of this.running.values()) counts.set(tenant, (counts.get(tenant) ?? 0) + 1);
    return (tenant) => counts.get(tenant) ?? 0;
  }
}
