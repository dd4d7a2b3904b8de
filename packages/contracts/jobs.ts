/** A job is work that outlives its request, such as a vendor's batch. Its tenant's cell keeps it, with its holds. */
import { z } from 'zod';
import { labelSchema } from '../base/text.ts';
import { callLabelsSchemaOf, endingSchemaOf, meterSchemaOf } from './calls.ts';
import { idSchema, leaseMsSchema, proofSchema } from './fields.ts';
import { microsSchema, tokensSchema } from './usage.ts';

/** The first version of commands that has jobs. */
const VERSION = 2;

export const MAX_JOB_DATA_LENGTH = 8_192;
export const MAX_JOB_HOLDS = 2_000;
export const MAX_JOB_LINES = 100_000;
export const MAX_LINES_PER_COMMAND = 500;
export const MAX_DUE_JOBS = 1_000;

/** A job only goes forward, and may skip a state. It then becomes `closing`, and is gone once its holds have ended. */
export const WORKING_STATES = ['holding', 'submitting', 'running', 'settling'] as const;
export type WorkingState = (typeof WORKING_STATES)[number];
export type JobState = WorkingState | 'closing';

/** It is unique among all tenants, and leaves room for a hold's number in a command's id. */
export const jobIdSchema = z.string().regex(/^[\w-]{1,56}$/);

/** JSON text that only the job's own kind reads. It goes into the log, so it never holds a prompt or an answer. */
const dataSchema = z.string().max(MAX_JOB_DATA_LENGTH);

/** The id of a hold that a job reserves in its tenant's cell. */
export function jobHoldId(job: string, number: number): string {
  return `${job}.${number}`;
}

/** That hold's id in the organisation's cell. With one id for both, a repeated grant of the tenant's could pass for its reply. */
export function organisationHoldId(hold: string): string {
  return hold.replace('.', '.o');
}

/** The most that one line can use. Its price follows from the rates of its hold. */
const lineDemandSchema = z.strictObject({
  inputTokens: tokensSchema,
  outputTokens: tokensSchema,
  feeMicros: microsSchema.optional(),
});
export type LineDemand = z.infer<typeof lineDemandSchema>;

const holdFields = {
  /** What the job calls this hold. */
  number: z.int().min(0).max(999_999),
  /** For the tenant's cell: the id that the hold has, or is about to get, in the organisation's. */
  organisationId: idSchema.optional(),
};

/** Makes a Reserve's hold a job's, so that no lease ends it. */
export const holdForJobSchema = z.strictObject({
  id: jobIdSchema,
  ...holdFields,
  /** A limit on each request is checked against this. Without it, the average line is taken. */
  largestLine: lineDemandSchema.optional(),
});

/** What becomes of whatever a job still holds. */
const jobEndSchema = z.strictObject({
  rest: z.enum(['release', 'unconfirmed']),
  /** For the row of each hold that has lines left. A release with the status `ok` leaves no row. */
  ending: endingSchemaOf(VERSION),
  /** Replaces the holds' own in those rows. */
  requestId: labelSchema.optional(),
});
export type JobEnd = z.infer<typeof jobEndSchema>;

const claimFields = { holder: idSchema, leaseMs: leaseMsSchema };

export const jobActionSchema = z.discriminatedUnion('kind', [
  z.strictObject({
    kind: z.literal('open'),
    jobKind: idSchema,
    data: dataSchema,
    /** With this, a bad key or a suspended tenant is refused. Work that has already begun leaves it out. */
    caller: z.strictObject({ key: labelSchema, proof: proofSchema }).optional(),
    ...claimFields,
  }),
  /** Takes a job on which nobody else has a running claim, or renews a claim. */
  z.strictObject({ kind: z.literal('claim'), ...claimFields }),
  /** Gives up a claim. The job is listed as due after this long, and can be claimed at any time. */
  z.strictObject({ kind: z.literal('leave'), holder: idSchema, dueInMs: z.int().min(0).max(86_400_000) }),
  /** Makes a running call's hold the job's. It goes to the tenant's cell, and then to the organisation's. */
  z.strictObject({ kind: z.literal('adopt'), hold: idSchema, ...holdFields }),
  /** This and `close` take effect only on a job that is still at `version`. */
  z.strictObject({
    kind: z.literal('move'),
    version: z.int().min(1),
    state: z.enum(WORKING_STATES),
    data: dataSchema.optional(),
  }),
  /** Fixes how the job ends, so that any process can finish it. It takes no more holds. */
  z.strictObject({ kind: z.literal('close'), version: z.int().min(1), end: jobEndSchema }),
  /** Ends a closing job's holds: in the organisation's cell first, and then in the tenant's, which drops the job. */
  z.strictObject({ kind: z.literal('finish'), end: jobEndSchema }),
]);
export type JobAction = z.infer<typeof jobActionSchema>;

const settledLineSchema = z.strictObject({
  /** Unique within its hold. The numbers need not be consecutive, so a line's place in its batch will do. */
  line: z
    .int()
    .min(0)
    .max(MAX_JOB_LINES - 1),
  ending: endingSchemaOf(VERSION),
  /** Without it, the line was not billed. */
  meter: meterSchemaOf(VERSION).optional(),
  /** The line's part of the hold, all of which is now freed. Without it, the hold shrinks only by what is charged. */
  held: lineDemandSchema.optional(),
  /** Replaces the hold's labels in the line's row. The hold's own still say which budgets pay. */
  labels: callLabelsSchemaOf(VERSION)
    .pick({ user: true, session: true, run: true, tags: true, serviceTierAsked: true })
    .optional(),
});
export type SettledLine = z.infer<typeof settledLineSchema>;

export const settleLinesFields = {
  /** The hold's id in this cell. The command has an id of its own, so that each chunk gets its own reply. */
  hold: idSchema,
  /** Replaces the hold's own in the rows, since a vendor names a batch only after it is held. */
  requestId: labelSchema.optional(),
  /** The organisation's observed limit that would have refused. */
  wouldRefuse: labelSchema.optional(),
  lines: z.array(settledLineSchema).min(1).max(MAX_LINES_PER_COMMAND),
};

/** What a hold of many lines still covers. */
export interface HoldRest {
  micros: number;
  inputTokens: number;
  outputTokens: number;
  calls: number;
}

export interface JobHoldView {
  number: number;
  id: string;
  organisationId?: string;
  /** The lines that have been neither settled nor drawn. */
  openCalls: number;
  heldMicros: number;
}

/** A job without its holds, as its cell stores it. */
export interface StoredJob {
  kind: string;
  state: JobState;
  /** It grows with each move, and whenever the job gets another holder. */
  version: number;
  data: string;
  openedAt: number;
  /** The process that claimed it last, unless that has left it. */
  holder?: string;
  /** The end of the claim, or of the pause that its last holder asked for. */
  dueAt: number;
  /** The organisation's cell may have holds of this job, and must be told to finish it. */
  isShared?: true;
  /** Present once it is closing. */
  end?: JobEnd;
}

export interface JobView extends StoredJob {
  id: string;
  tenant: string;
  /** Those that have not ended. */
  holds: JobHoldView[];
}

/** A job that waits for a process to claim it. */
export type DueJob = Pick<JobView, 'id' | 'tenant' | 'kind' | 'state'>;
