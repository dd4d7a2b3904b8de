/** A job is work that outlives its request, with the money that is held for it. This is what a feature sees of one. */
import type { CallLabels, Ending, MeteredUsage } from '../../contracts/calls.ts';
import type { Demand } from '../../contracts/commands.ts';
import type { JobHoldView, JobState, LineDemand, SettledLine, WorkingState } from '../../contracts/jobs.ts';
import type { Caller } from '../callers/caller.ts';
import type { Hold } from '../meter/hold.ts';

export type { SettledLine };

export interface JobView<Data> {
  readonly id: string;
  readonly tenant: string;
  readonly kind: string;
  /** A job only goes forward. One that is taken over in `holding` is released and closed. */
  readonly state: JobState;
  /** JSON of at most 7 KB. It enters the log, so it never has a prompt or an answer. */
  readonly data: Data;
  /** By the gateway's clock, in milliseconds. */
  readonly openedAt: number;
  /** Those that have not ended, as of the latest claim or move. They are numbered from 0. */
  readonly holds: readonly JobHoldView[];
}

export interface JobHoldRequest {
  labels: CallLabels;
  /** The sum over the lines. */
  demand: Demand;
  /** The number of lines. */
  calls: number;
  /** A limit on each request is checked against this. */
  largestLine?: LineDemand;
}

/** A job that this process has claimed. Every method throws `CallError` while the log is down. */
export interface Job<Data> extends JobView<Data> {
  /** Aborts when the claim is lost. In a step it also aborts when the process stops, or the step's turn is over. */
  readonly signal: AbortSignal;
  /**
   * Takes a hold in the tenant's cell and the organisation's, and gives its number. Only the opener may, one at a time. A
   * refusal releases every hold and closes the job, and is then thrown.
   */
  hold(request: JobHoldRequest): Promise<number>;
  /** Makes a running attempt's hold the job's. It then has no lease, and only the job may end it. */
  adopt(hold: Hold): Promise<number>;
  /** Stores a state, which may be the same, and data. False means that another process has the job, so stop. */
  move(state: WorkingState, data?: Data): Promise<boolean>;
  /** Charges any number of lines. They are durable when it resolves, and a repeat is harmless. `requestId` names their rows. */
  settleLines(hold: number, lines: readonly SettledLine[], requestId?: string): Promise<void>;
  /** Ends a hold of one call. Without a meter it costs nothing. A repeat is harmless. */
  settle(hold: number, ending: Ending, meter: MeteredUsage | undefined): Promise<void>;
  /**
   * Frees what is still held, or charges it as unconfirmed, and ends the job. A release with no `ending` leaves no row. It
   * does nothing if another process has taken the job.
   */
  close(rest: 'release' | 'unconfirmed', ending?: Ending, requestId?: string): Promise<void>;
  /** The opener is done with the job, and the runner carries on. Call it in a `finally`: after `close` it does nothing. */
  handOver(): void;
}

export interface JobKind<Data> {
  readonly name: string;
  /** The most steps of this kind that a process runs at once. */
  readonly maxSteps?: number;
  /** A step that has run this long gets its signal if other jobs wait. Without it, a step runs to its end. */
  readonly turnMs?: number;
  /** This process leaves a job to others until it has been due for this long. */
  readonly standbyMs?: number;
  /** What becomes of the holds of a job whose steps have failed for days. By default they are charged. */
  readonly restOnGivingUp?: 'release' | 'unconfirmed';
  /**
   * Does the next part of the work, which must be safe to repeat. It says when to be called again, or gives undefined after
   * it has closed the job. If it throws, it is called again after a pause. It must end soon after the signal.
   */
  step(job: Job<Data>, signal: AbortSignal): Promise<{ againInMs: number } | undefined>;
  /** Removes what the opener stored for a job that never left `holding`. The runner then closes it. */
  abandon?(job: JobView<Data>): Promise<void>;
  /** Tells the tenant, if it still can, that such a job has ended. The runner then closes it. */
  giveUp?(job: JobView<Data>): Promise<void>;
  /** Ends what its steps still wait for, when a stopping process has no more time for them. */
  cutOff?(): void;
}

export interface Jobs {
  /** Throws what `open` would under rules 1, for a caller that must know before it begins. */
  checkRules(caller: Caller): void;
  /**
   * Opens a job in `holding`, claimed by this process. The id has at most 56 letters, digits, `_` and `-`. Throws `CallError`
   * under rules 1, at the bound on jobs, and while the log is down.
   */
  open<Data>(caller: Caller, kind: string, id: string, data: Data): Promise<Job<Data>>;
  /** Undefined once the job has closed. */
  find<Data>(tenant: string, id: string): Promise<JobView<Data> | undefined>;
  /** Has the job stepped at once if this process can claim it, and says whether it closed in time. It never throws. */
  hurry(tenant: string, id: string, waitMs: number): Promise<boolean>;
}
