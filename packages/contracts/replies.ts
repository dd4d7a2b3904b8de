import type { BreakerView } from './breakers.ts';
import type { DirectoryEntry } from './directory.ts';
import type { DueJob, JobView } from './jobs.ts';
import type { BudgetRow, LimitRow } from './limits.ts';
import type { FoundObjects } from './objects.ts';

export type RefusalCode =
  | 'invalid_api_key'
  | 'model_not_allowed'
  | 'tenant_suspended'
  | 'budget_exceeded'
  | 'rate_limited'
  | 'exceeds_limit'
  | 'overloaded'
  /** The command came too late to be told from a repeat, or after its own Release. */
  | 'stale'
  | 'stale_revision'
  | 'managed_by_file'
  | 'conflict'
  | 'not_found';

export interface Refusal {
  code: RefusalCode;
  limit?: LimitRow;
  /** The limit counts only this provider, so another may still serve the call. */
  provider?: string;
  /** What the call may use, in the limit's unit. */
  needed?: number;
  retryAfterMs?: number;
  /** With `stale`, the cell's time, so that a sender whose clock is behind can catch up. */
  now?: number;
}

/** The tightest limit of one unit, for `x-ratelimit-*`. */
export interface Allowance {
  limit: number;
  remaining: number;
  resetMs?: number;
}

export interface Grant {
  outcome: 'granted';
  outputLimit: number;
  heldMicros: number;
  /** The output that is held, for all choices together. A decider that knows only rules 1 does not say. */
  heldOutputTokens?: number;
  /** The observed limit that would have refused. */
  wouldRefuse?: string;
  calls?: Allowance;
  tokens?: Allowance;
}

/** A stream's hold after an Extend. Each figure is for all choices together. */
export interface Extension {
  outcome: 'extended';
  heldMicros: number;
  heldOutputTokens: number;
  /** The most output that any Extend has reported. */
  usedOutputTokens: number;
}

export interface Refused {
  outcome: 'refused';
  refusal: Refusal;
}

export interface Done {
  outcome: 'done';
  /** Directory entries that the asker can use at once. */
  entries?: DirectoryEntry[];
}

/** The job as the command left it. */
export interface JobReply {
  outcome: 'job';
  job: JobView;
}

/** One record had no room for all that the command asks. Sending it again does the next part. */
export interface Unfinished {
  outcome: 'unfinished';
}

/** A partition's newest record, and what is still open after it. */
export interface PartitionHead {
  seq: number;
  hash: string;
  now: number;
  /** The time of the newest record. No later record has an earlier one, unless the clock is set back. */
  recordedAt?: number;
  /** The admission of the oldest call that has not ended. */
  openSince: number | null;
  holds: number;
  /** Present while the partition has jobs. `callsOpenSince` is as `openSince`, but leaves out their holds. */
  jobs?: { count: number; openSince: number; heldMicros: number; callsOpenSince: number | null };
  /** The rules in force, and the newest that the decider knows. One that knows only rules 1 gives neither. */
  rules?: number;
  knownRules?: number;
}

export interface QueryResults {
  limits: LimitRow[];
  budgets: BudgetRow[];
  breaker: BreakerView;
  head: PartitionHead;
  /** A call that has no room gets a refusal instead. */
  room: true;
  /** Null once it has closed. */
  job: JobView | null;
  jobs: DueJob[];
  objects: FoundObjects;
}

export interface Figures<Kind extends keyof QueryResults = keyof QueryResults> {
  outcome: 'figures';
  figures: QueryResults[Kind];
}

/** A command that was malformed, or sent to the wrong kind of cell. */
export interface Rejection {
  outcome: 'rejected';
  reason: string;
}

export interface Replies {
  Reserve: Grant | Refused | { outcome: 'recount' };
  Settle: Done;
  Release: Done;
  /** `done` means that the hold has ended, unless the command reported no usage. */
  Extend: Extension | Done;
  Record: Done | Refused;
  Configure: Done | Refused;
  Adjust: Done | Refused;
  Note: Done;
  Report: Done;
  Probe: Done | Refused;
  Tick: Done;
  SwitchRules: Done;
  SetClock: Done;
  /** `finish` gives `done` or `unfinished`, and `adopt` gives `done` in the organisation's cell. */
  Job: JobReply | Done | Unfinished | Refused;
  SettleLines: Done | Unfinished;
  Read: Figures | Refused;
}

export type Reply = Replies[keyof Replies] | Rejection;

/** The value of a record in `replies`: a batch for one process, each reply with its command's type and id. */
export type ReplyBatch = [type: string, id: string, reply: Reply][];
