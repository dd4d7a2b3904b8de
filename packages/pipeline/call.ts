import type { EventEmitter } from 'node:events';
import type { Dispatcher } from 'undici';
import type { CallError } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import type { Cells } from '../cell-client/cells.ts';
import type { CallLabels } from '../contracts/calls.ts';
import type { Form } from '../dialects/form/form.ts';
import type { CallerRequest, HeaderMap } from '../dialects/wire.ts';
import type { Ledger } from '../ledger/index.ts';
import type { Caller } from './callers/caller.ts';
import type { Cancellation } from './cancellation.ts';
import type { Jobs } from './jobs/job.ts';
import type { AttemptResult, Caps } from './meter/hold.ts';
import type { Meter } from './meter/meter.ts';
import type { Objects } from './objects/objects.ts';
import type { Operation } from './operations/operation.ts';
import type { Outcome, PendingAttempt } from './outcome.ts';
import type { LiveConfig } from './resolve/live-config.ts';
import type { Alias, Routes, Target } from './resolve/routes.ts';

/** Follows a request for a stream from before it has an outcome, which may take minutes. */
export interface StreamWatcher {
  expect(request: CallerRequest): void;
  /** The latest attempt to be sent. */
  attempt: PendingAttempt | undefined;
}

/** A request as HTTP or Kafka brings it, with its caller already known. */
export interface Incoming {
  requestId: string;
  operation: Operation;
  caller: Caller;
  /** For a multipart request, its text fields as JSON. */
  body: Buffer;
  form?: Form;
  /** Names are in lower case. */
  headers: HeaderMap;
  cancellation: Cancellation;
  /** Its sender waits out refusals itself, as an intake does, so it never waits in the queue. */
  isRetriedBySender?: boolean;
  /** The id of a job's hold that has room set aside for this request. */
  draw?: string;
  watcher?: StreamWatcher;
  /** Takes the place of failover, for a call that goes over a connection of its own. It must keep the books itself. */
  inPlaceOfAttempts?: Handler;
  /** It is only checked and routed, as a batch's line is. No stage may call a model for it, or store it. */
  isPlanned?: boolean;
}

/** How long a request may wait in the queue, over all its calls and attempts. */
export interface Patience {
  readonly maxWaitMs: number;
  waitedMs: number;
  /** By `performance.now()`. */
  readonly arrivedAt: number;
}

export type WaitResult = 'admitted' | 'refused' | 'cancelled';

/** One model call. A stage passes a changed copy on, and all the copies share `incoming` and `meter`. */
export interface ModelCall {
  incoming: Incoming;
  meter: Meter;
  /** When the request arrived, by the gateway's clock. */
  arrivedAt: number;
  request: CallerRequest;
  routes: Routes;
  alias: Alias;
  /** The targets that may serve it, in the order to try them. */
  targets: Target[];
  labels: CallLabels;
  /** Without it, a call that finds no room is refused at once. */
  patience?: Patience;
  /** A stage that may make several calls for the request sets this. */
  caps?: Caps;
  /** The known size of the stored conversation that the request continues, which the provider bills as input again. */
  storedTokens?: number;
  /** The caller named one target, so no stage may choose another or answer in its place. */
  isPinned?: boolean;
  /** Headers for every provider, on top of the dialect's own. */
  providerHeaders?: Record<string, string>;
  /** Puts the values that redaction swapped out back into a tool call's JSON. */
  restoreArguments?(json: string): string;
  /** Those values, by their placeholders. */
  swapped?: ReadonlyMap<string, string>;
}

/** It never rejects: an error is an outcome too. */
export type Handler = (call: ModelCall) => Promise<Outcome>;

/** A step above the model call. It may call `next` once, several times or not at all, and may throw to refuse. */
export type Stage = (call: ModelCall, next: Handler) => Promise<Outcome>;

export interface AttemptReport extends AttemptResult {
  call: ModelCall;
  target: Target;
  /** Times are by `performance.now()`. */
  startedAt: number;
  firstContentAt?: number;
  endedAt: number;
  costMicros: number;
  estimated: boolean;
}

/** A call that a job has charged, long after its request and perhaps in another process. */
export interface JobChargeReport extends Pick<AttemptReport, 'ending' | 'costMicros' | 'estimated'> {
  used: Pick<NonNullable<AttemptReport['used']>, 'usage'> | undefined;
  /** Present if it is the sum of this many of a batch's lines. */
  calls?: number;
  labels: Record<'tenant' | 'model' | 'provider' | 'providerModel', string>;
}

export interface RequestReport {
  incoming: Incoming;
  /** Absent when the request was refused before its alias was known. */
  call?: ModelCall;
  outcome: Outcome;
  startedAt: number;
  /** For a stream, this is its end. */
  endedAt: number;
  status: number;
  errorCode?: string;
}

export interface PipelineEvents {
  attemptEnded: [AttemptReport];
  jobCharged: [JobChargeReport];
  requestEnded: [RequestReport];
  /** A request was refused before it reached the pipeline: for its key, its size or the load. */
  turnedAway: [requestId: string, error: CallError, tenant?: string];
  waitStarted: [ModelCall];
  waitEnded: [call: ModelCall, result: WaitResult, waitedMs: number];
  /** A call would have waited, but the queue had no room for it. */
  queueFull: [ModelCall];
  /** A user's id went into the log as a digest. */
  userDigested: [tenant: string, id: string, digest: string];
}

/** What one gateway's parts share. */
export interface Services extends Cells {
  current: LiveConfig;
  ledger: Ledger;
  jobs: Jobs;
  objects: Objects;
  logger: Logger;
  dispatcher: Dispatcher;
  events: EventEmitter<PipelineEvents>;
}
