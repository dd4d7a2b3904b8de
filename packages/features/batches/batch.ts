/** What intake writes down of a batch, and what it asks of the backend that runs it. */
import type { TargetConfig } from '../../config/schema/models.ts';
import type { CallLabels } from '../../contracts/calls.ts';
import type { LineDemand } from '../../contracts/jobs.ts';
import type { Job, JobKind } from '../../pipeline/jobs/job.ts';
import type { OPERATIONS } from '../../pipeline/operations/index.ts';
import type { Outgoing } from '../../pipeline/outgoing.ts';
import type { AccountApi } from '../../providers/accounts.ts';
import type { RouteCall } from '../caller-api.ts';

export type Endpoint = keyof typeof OPERATIONS;

/** A vendor's batch API runs it at the batch price, or the gateway runs each line at the ordinary price. */
export type Runner = 'vendor' | 'local';

/** The lines that share one of the job's holds. */
export interface BatchHold {
  /** The alias is in `model`. A `user` is here only if all the lines have it. */
  labels: CallLabels;
  provider: string;
  /** The target's id in its alias, and its settings when the batch was admitted. A local line may go to another. */
  targetId: string;
  target: TargetConfig;
  lineCount: number;
}

/** What the caller of OpenAI's route asked for. */
export interface BatchOptions {
  inputFileId?: string;
  metadata?: Record<string, string>;
  outputExpiresAfterSeconds?: number;
}

/** The part of a batch that never changes. */
export interface Plan extends BatchOptions {
  runner: Runner;
  endpoint: Endpoint;
  lineCount: number;
  /** By the hold's number. A vendor batch has one provider in all of them. */
  holds: BatchHold[];
  /** Enough to sign the caller in again. */
  caller: { key: string; proof: string; user?: string };
  /** Those of the caller's headers that bear on a line. None is a credential. */
  headers: Record<string, string>;
  /** What the create call must add for the vendor, such as `anthropic-beta`. Empty for a local batch. */
  vendorHeaders: Record<string, string>;
  /** Present if the database lost a vendor batch, and its job put it back. It then has no holds and no lines. */
  restored?: { provider: string };
}

export interface Batch<View = unknown> extends Plan {
  /** The gateway's own id, in the form of the API's. */
  id: string;
  tenant: string;
  /** Whose routes it was made through. */
  api: AccountApi;
  jobId: string;
  /** In milliseconds. */
  createdAt: number;
  /** What callers know it by: `id` for a local batch, and the vendor's for a vendor batch, once that is known. */
  publicId: string | undefined;
  /** What its backend last stored with `saveView`. */
  view: View | undefined;
}

export interface PlannedLine {
  /** Its place in the batch, from 0. */
  index: number;
  /** As the caller wrote it. */
  customId: string;
  hold: number;
  /** Its place among the lines of that hold, from 0. */
  indexInHold: number;
  /** As the log may know them. */
  user: string | undefined;
  /**
   * One line of JSON: the request as the vendor gets it, or for a local batch as the caller wrote it. It is empty once
   * its user has been erased, or the batch has ended.
   */
  body: Buffer;
  /** A bound on its input, and the most output that each of its choices was held for. */
  inputTokens: number;
  outputLimit: number;
  /** The caller set no limit, so the gateway may lower it to fit a budget. */
  isLimitChosen: boolean;
  /** Its part of its hold, to be passed on when it is settled. */
  held: LineDemand;
  /** The values that redaction swapped out of a vendor batch's line. See `restoreAnswer`. */
  swapped: string | undefined;
}

export interface BatchJobData {
  batchId: string;
}

/** A batch as its API shows it: OpenAI's `batch` or Anthropic's `message_batch`. */
export type BatchObject = { id: string } & Record<string, unknown>;

/** Runs batches of one kind. The routes have checked that each batch is the caller's. All may throw `CallError`. */
export interface BatchBackend {
  readonly kind: JobKind<BatchJobData>;
  /**
   * Takes a stored batch whose job has all its holds and is still `holding`. Before it resolves, the batch has its
   * public id, and that is on record as the tenant's. If it throws, it has closed the job or left it to carry on.
   * The route hands the job over afterwards.
   */
  start(job: Job<BatchJobData>, batch: Batch, call: RouteCall): Promise<BatchObject>;
  view(batch: Batch, call: RouteCall): Promise<BatchObject>;
  /** As `view`, for a list, so it does not ask the vendor. */
  listed(batch: Batch, call: RouteCall): Promise<BatchObject> | BatchObject;
  cancel(batch: Batch, call: RouteCall): Promise<BatchObject>;
  /** Anthropic's results, as JSONL. */
  results(batch: Batch, call: RouteCall): Promise<Outgoing>;
  /** Refuses a batch that has not ended and been settled. The route then deletes the plan. */
  remove(batch: Batch, call: RouteCall): Promise<void>;
}
