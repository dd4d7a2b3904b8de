import { gatewayError } from '../../../base/errors.ts';
import type { Sql } from '../../../database/sql.ts';
import type { Job, JobKind } from '../../../pipeline/jobs/job.ts';
import { KEPT_BY_GATEWAY, objectNotFound } from '../../../pipeline/objects/objects.ts';
import { type Outgoing, outgoingDownload } from '../../../pipeline/outgoing.ts';
import type { RouteCall } from '../../caller-api.ts';
import type { FeatureContext } from '../../feature.ts';
import type { Batch, BatchBackend, BatchJobData, BatchObject } from '../batch.ts';
import type { StoredFiles } from '../files/store.ts';
import type { BatchStore } from '../store.ts';
import { BATCH_TABLES } from '../tables.ts';
import { FORMS } from './forms.ts';
import { LocalBatchKind } from './kind.ts';
import { type Progress, ProgressStore } from './progress.ts';
import { eraseResults } from './results.ts';
import { LOCAL_TABLES } from './tables.ts';

/** How long a caller who sees the end of a batch waits for its hold to be freed. */
const CLOSE_WAIT_MS = 5_000;

/** Serves a batch that no vendor's batch API can take, by running each line as an ordinary call. */
export class LocalBatches implements BatchBackend {
  readonly kind: JobKind<BatchJobData>;
  readonly #services: FeatureContext['services'];
  readonly #store: BatchStore;
  readonly #files: StoredFiles;
  readonly #sql: Sql;
  readonly #progress: ProgressStore;

  constructor(context: FeatureContext, store: BatchStore, files: StoredFiles) {
    const { services } = context;
    this.#services = services;
    this.#store = store;
    this.#files = files;
    this.#sql = services.ledger.withMigrations([...BATCH_TABLES, LOCAL_TABLES]);
    this.#progress = new ProgressStore(this.#sql, services.clock);
    this.kind = new LocalBatchKind({ context, store, files, sql: this.#sql, progress: this.#progress });
  }

  /** If it throws, the job is still `holding`, so the runner frees its holds and removes the plan. */
  async start(job: Job<BatchJobData>, batch: Batch, call: RouteCall): Promise<BatchObject> {
    const { id, tenant } = batch;
    const progress = await this.#progress.create(id);
    await this.#services.objects.record(tenant, KEPT_BY_GATEWAY, [{ kind: 'batch', id }]);
    await this.#store.saveView(id, id, undefined);
    if (await job.move('running')) return FORMS[batch.api].view(batch, progress, call);
    throw gatewayError('overloaded', 'The batch took too long to start, and was not run.', { retryAfterSeconds: 1 });
  }

  async view(batch: Batch, call: RouteCall): Promise<BatchObject> {
    const progress = await this.#progressOf(batch);
    if (progress.endedAt !== null) await this.#services.jobs.hurry(batch.tenant, batch.jobId, CLOSE_WAIT_MS);
    return FORMS[batch.api].view(batch, progress, call);
  }

  async listed(batch: Batch, call: RouteCall): Promise<BatchObject> {
    return FORMS[batch.api].view(batch, await this.#progressOf(batch), call);
  }

  /** No line starts after this. Those that are running finish, and are charged. */
  async cancel(batch: Batch, call: RouteCall): Promise<BatchObject> {
    await this.#progress.stop(batch.id, 'cancelled');
    const progress = await this.#progressOf(batch);
    if (progress.stopReason !== 'cancelled')
      throw gatewayError('conflict', `The batch "${batch.id}" has no requests left to cancel.`, { shouldRetry: false });
    // A batch that waits for its turn need not wait to end.
    void this.#services.jobs.hurry(batch.tenant, batch.jobId, 0);
    return FORMS[batch.api].view(batch, progress, call);
  }

  async results(batch: Batch): Promise<Outgoing> {
    const { outputFileId } = await this.#ended(batch, 'It has no results yet.');
    const file = await this.#files.find(batch.tenant, outputFileId);
    if (file !== undefined) return outgoingDownload(this.#files.read(file), 'application/x-jsonl');
    throw gatewayError('not_found', `The results of the batch "${batch.id}" have expired, or have been erased.`);
  }

  async remove(batch: Batch): Promise<void> {
    const { outputFileId } = await this.#ended(batch, 'Cancel it, or wait, before you delete it.');
    await this.#files.remove(batch.tenant, outputFileId);
  }

  /** A result file cannot lose one line, so it goes whole. Gives the number of files that were removed. */
  async eraseUser(tenant: string, labels: string[]): Promise<number> {
    const [tables] = await this.#services.ledger.sql.query(`SELECT to_regclass('local_batches') IS NOT NULL AS exist`);
    if (tables?.exist !== true) return 0;
    await eraseResults(this.#sql, tenant, labels);
    let count = 0;
    for (const id of await this.#progress.filesOfUsers(tenant, labels)) {
      if ((await this.#files.find(tenant, id)) !== undefined) count += 1;
      await this.#files.remove(tenant, id);
    }
    return count;
  }

  async #progressOf({ id }: Batch): Promise<Progress> {
    const progress = await this.#progress.get(id);
    if (progress === undefined) throw objectNotFound('batch', id);
    return progress;
  }

  async #ended(batch: Batch, advice: string): Promise<Progress> {
    const progress = await this.#progressOf(batch);
    if (progress.endedAt !== null) return progress;
    throw gatewayError('invalid_request', `The batch "${batch.id}" has not ended. ${advice}`);
  }
}
