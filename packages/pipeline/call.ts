import type { EventEmitter } from 'node:events';
import type { Dispatcher } from 'undici';
import type { CallError } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import type { Cells } from '../cell-client/cells.ts';
import type { CallLabels, Ending, MeteredUsage } from '../contracts/calls.ts';
import type { CommandOf } from '../contracts/commands.ts';
import type { Bytes, CallerRequest, DialectName, HeaderMap } from '../dialects/wire.ts';
import type { Ledger } from '../ledger/index.ts';
import type { Caller } from './callers/caller.ts';
import type { Cancellation } from './cancellation.ts';
import type { Alias, Routes, Target } from './resolve/routes.ts';

/** A request as HTTP or Kafka brings it, with its caller already known. */
export interface Incoming {
  requestId: string;
  dialect: DialectName;
  caller: Caller;
  body: Buffer;
  /** Names are in lower case. */
  headers: HeaderMap;
  cancellation: Cancellation;
}

/** What all the model calls of one request add up to. */
export interface Tally {
  /** For the response. */
  headers: Record<string, string>;
  trail: string[];
  modelCalls: number;
  costMicros: number;
  /** The ledger has, or will have, a row that explains the request. */
  isRecorded: boolean;
  /** The time of its one attempt. NaN after a second, since pauses and tools lie between them. */
  providerMs: number | undefined;
  /** Sent to every provider, on top of the dialect's own. */
  upstreamHeaders?: Record<string, string>;
}

/** One model call. A stage passes a changed copy on; `tally` is shared by all copies. */
export interface ModelCall {
  incoming: Incoming;
  request: CallerRequest;
  routes: Routes;
  alias: Alias;
  /** Those that may serve it, in the order to try them. */
  targets: Target[];
  labels: CallLabels;
  /** Set by a stage that may make several calls for the request. */
  caps?: CommandOf<'Reserve'>['caps'];
  tally: Tally;
}

/** A stream that ends in an error event also throws nothing: `failed` says so once it has ended. */
export interface AnswerStream extends AsyncIterable<Bytes> {
  readonly failed: boolean;
}

/** A provider's answer in the caller's dialect. A whole one is already settled. */
export type Answer = { target?: Target } & ({ body: Bytes } | { stream: AnswerStream });

/** Rejects with `CallError`, or with `CancelledError` once the caller has gone. */
export type Handler = (call: ModelCall) => Promise<Answer>;

/** A capability that sits above one model call. It may call `next` once, several times or not at all. */
export type Stage = (services: Services, next: Handler) => Handler;

export interface AttemptReport {
  call: ModelCall;
  target: Target;
  /** By `performance.now()`. */
  startedAt: number;
  firstContentAt?: number;
  endedAt: number;
  ending: Ending;
  meter?: MeteredUsage;
  costMicros: number;
  estimated: boolean;
}

export interface RequestReport {
  incoming: Incoming;
  /** Absent when the request was refused before its alias was known. */
  call?: ModelCall;
  startedAt: number;
  /** For a stream, its end. */
  endedAt: number;
  status: number;
  errorCode?: string;
}

export interface PipelineEvents {
  request: [ModelCall];
  attemptEnded: [AttemptReport];
  requestEnded: [RequestReport];
  /** Refused before it reached the pipeline: for its key, its size or the load. */
  turnedAway: [requestId: string, error: CallError, tenant?: string];
}

export interface Services extends Cells {
  ledger: Ledger;
  logger: Logger;
  dispatcher: Dispatcher;
  /** For metrics and traces. */
  events: EventEmitter<PipelineEvents>;
}
