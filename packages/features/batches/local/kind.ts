import type { Sql } from '../../../database/sql.ts';
import type { Job, JobKind, JobView } from '../../../pipeline/jobs/job.ts';
import type { FeatureContext } from '../../feature.ts';
import type { Batch, BatchJobData } from '../batch.ts';
import type { StoredFiles } from '../files/store.ts';
import type { BatchStore } from '../store.ts';
import { BATCH_WINDOW_MS } from './form.ts';
import { FORMS } from './forms.ts';
import type { ProgressStore } from './progress.ts';
import { writeResultFiles } from './result-files.ts';
import { Results } from './results.ts';
import { Run } from './run.ts';

const MAX_BATCHES_AT_ONCE = 8;
const TURN_MS = 10_000;

/** A process without the worker role runs a batch only if no worker has taken it in `holdLease`, or this if less. */
const MAX_STANDBY_MS = 15_000;

/** A pass can miss a line that a process which had lost its claim marked, and then freed. */
const NEXT_PASS_MS = 1_000;

const OTHER_LEDGER_WAIT_MS = 10_000;

export interface KindParts {
  context: FeatureContext;
  store: BatchStore;
  files: StoredFiles;
  sql: Sql;
  progress: ProgressStore;
}

type NextStep = { againInMs: number } | undefined;

/** Takes a local batch from wherever its last process left it, to its files and the release of its hold. */
export class LocalBatchKind implements JobKind<BatchJobData> {
  readonly name = 'local-batch';
  readonly maxSteps = MAX_BATCHES_AT_ONCE;
  readonly turnMs = TURN_MS;
  /** The lines that ran have been charged as calls. */
  readonly restOnGivingUp = 'release';
  readonly #parts: KindParts;
  readonly #runs = new Set<Run>();

  constructor(parts: KindParts) {
    this.#parts = parts;
  }

  get standbyMs(): number {
    const { roles, env, services } = this.#parts.context;
    // The embedded log has one process, so there is no worker to wait for.
    if (roles.has('worker') || !env.TOLLGATE_KAFKA_BROKERS) return 0;
    return Math.min(services.current.config.holdLease, MAX_STANDBY_MS);
  }

  async step(job: Job<BatchJobData>, signal: AbortSignal): Promise<NextStep> {
    const { context, store, files, sql } = this.#parts;
    const batch = await store.get(job.data.batchId);
    const before = batch && (await this.#parts.progress.get(batch.id));
    if (batch === undefined || before === undefined) return this.#withoutPlan(job);
    const results = new Results(sql, context.services.digests, batch);
    if (before.stopReason === null && before.finalizingAt === null) await this.#run(batch, results, signal);
    const progress = signal.aborted ? undefined : await this.#parts.progress.finalize(batch.id, batch.lineCount);
    if (!progress?.finalizingAt) return { againInMs: signal.aborted ? 0 : NEXT_PASS_MS };
    if (progress.endedAt === null) await writeResultFiles(files, { batch, form: FORMS[batch.api], progress, results });
    await this.#parts.progress.end(batch.id);
    await results.remove();
    await store.lines.dropBodies(batch.id);
    await job.close('release');
    return undefined;
  }

  abandon(job: JobView<BatchJobData>): Promise<void> {
    return this.#parts.store.remove(job.data.batchId);
  }

  /** A batch whose results could not be written is removed, or its tenant would wait for them for ever. */
  async giveUp(job: JobView<BatchJobData>): Promise<void> {
    const progress = await this.#parts.progress.get(job.data.batchId).catch(() => undefined);
    if (!progress?.endedAt) await this.abandon(job);
  }

  cutOff(): void {
    for (const run of this.#runs) run.cutOff();
  }

  async #run(batch: Batch, results: Results, signal: AbortSignal): Promise<void> {
    const { context, store, progress } = this.#parts;
    const { services, pipeline } = context;
    const parts = { services, pipeline: pipeline(), lines: store.lines, progress, results, form: FORMS[batch.api] };
    const run = new Run(parts, batch);
    this.#runs.add(run);
    await run.run(signal).finally(() => this.#runs.delete(run));
  }

  /** The lines that ran have been charged as calls, so the rest is released. */
  async #withoutPlan(job: Job<BatchJobData>): Promise<NextStep> {
    const { env, services } = this.#parts.context;
    const mayBeInOtherLedger = env.TOLLGATE_KAFKA_BROKERS && !env.TOLLGATE_DATABASE_URL;
    if (mayBeInOtherLedger && services.clock() < job.openedAt + BATCH_WINDOW_MS)
      return { againInMs: OTHER_LEDGER_WAIT_MS };
    await job.close('release');
    return undefined;
  }
}
