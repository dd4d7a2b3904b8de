/** A job is work that outlives its request, with the money that is held for it. This is what a feature sees of one. */
import type { CallLabels, Ending, MeteredUsage } from '../../contracts/calls.ts';
import type { Demand } from '../../contracts/commands.ts';
import type { Caller } from '../callers/caller.ts';
import type { Hold } from '../meter/hold.ts';

/** A job only moves forward, and may skip states. One that is taken over in `holding` is released and closed. */
export type JobState = 'holding' | 'submitting' | 'running' | 'settling';

export interface JobHoldView {
  /** Holds are numbered from 0, in the order in which they were taken. */
  number: number;
  heldMicros: number;
}

export interface JobView<Data> {
  readonly id: string;
  readonly tenant: string;
  readonly kind: string;
  readonly state: JobState;
  /** JSON of at most 7 KB. It enters the log, so it never has a prompt or an answer. */
  readonly data: Data;
  /** By the gateway's clock, in milliseconds. */
  readonly openedAt: number;
  readonly holds: readonly JobHoldView[];
}

export interface JobHoldRequest {
  labels: CallLabels;
  /** The sum over the lines. */
  demand: Demand;
  /** The number of lines. */
  calls: number;
}

export interface SettledLine {
  /** The line's place in its hold, from 0. */
  line: number;
  ending: Ending;
  /** Without it, the line costs nothing. */
  meter?: MeteredUsage;
  /** The line's user, as a label, where the hold's labels name none. */
  user?: string;
}

/** A job that this process has claimed. Every method throws `CallError` while the log is down. */
export interface Job<Data> extends JobView<Data> {
  /** Aborts when another process has taken the job, or this one is stopping. */
  readonly signal: AbortSignal;
  /**
   * Takes a hold in the tenant's cell and the organisation's, and gives its number. Only the opener may, one at a time. A
   * refusal releases every hold and closes the job, and is then thrown.
   */
  hold(request: JobHoldRequest): Promise<number>;
  /** Makes a running attempt's hold the job's. It then has no lease, and only the job may end it. */
  adopt(hold: Hold): Promise<number>;
  /** Stores a state, which may be the same, and data. False means that another process has the job, so stop. */
  move(state: JobState, data?: Data): Promise<boolean>;
  /** Charges any number of lines. They are durable when it resolves, and a repeat is harmless. */
  settleLines(hold: number, lines: readonly SettledLine[]): Promise<void>;
  /** Ends a hold of one call with its usage, as an attempt would. A repeat is harmless. */
  settle(hold: number, ending: Ending, meter: MeteredUsage | undefined): Promise<void>;
  /** Frees what is still held, or charges it as unconfirmed, and ends the job. */
  close(rest: 'release' | 'unconfirmed', ending?: Ending): Promise<void>;
  /** The opener is done with the job, and the runner carries on. Call it in a `finally`: after `close` it does nothing. */
  handOver(): void;
}

export interface JobKind<Data> {
  readonly name: string;
  /**
   * Does the next part of the work, which must be safe to repeat. It says when to be called again, or gives undefined after
   * it has closed the job. If it throws, it is called again after a pause. It must end soon after the signal.
   */
  step(job: Job<Data>, signal: AbortSignal): Promise<{ againInMs: number } | undefined>;
  /** Removes what the opener stored for a job that never left `holding`. The runner then closes it. */
  abandon?(job: JobView<Data>): Promise<void>;
}

export interface Jobs {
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
