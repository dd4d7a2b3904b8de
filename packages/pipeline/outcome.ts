import type { CallError } from '../base/errors.ts';
import type { Bytes } from '../dialects/wire.ts';
import type { Allowances, Charge } from './meter/hold.ts';
import type { Meter } from './meter/meter.ts';
import type { Target } from './resolve/routes.ts';

/** A stream that ends in an error event throws nothing: `failed` says so once it has ended. */
export interface AnswerStream extends AsyncIterable<Bytes> {
  readonly failed: boolean;
  /** The gateway ended it at a budget. It has not failed, and looks like an answer that reached its output limit. */
  readonly wasCut?: boolean;
}

/** An answer in the caller's dialect. A whole one is already settled. */
export type Answer = { body: Bytes } | { stream: AnswerStream };

/** The target that answered, or whose error is final. */
export interface ServedBy {
  target: Target;
  /** What was left out or changed to suit the target. */
  adjustments?: readonly string[];
  /** The output limit that the target was sent, if it is not the caller's own. */
  outputLimit?: number;
  /** The type of an answer that is neither JSON nor events. It is here since stages make new answers. */
  contentType?: string;
  /** What the attempt costs, if that is known before its answer. */
  fixedCostMicros?: number;
  /** The most input and output that the attempt can use. */
  heldTokens?: number;
}

export interface PendingAttempt {
  servedBy: ServedBy;
  /** The call's trail, which gets this attempt's step at `place` when it has a result. */
  trail: readonly string[];
  place: number;
}

export interface CacheResult {
  status: 'miss' | 'hit' | 'semantic-hit';
  entry?: string;
  ageSeconds?: number;
  similarity?: number;
}

/** How a call ended. A stage never changes the one that it is given: it returns a copy. */
export interface Outcome {
  readonly answer: Answer | { error: CallError };
  /** Each target that was tried, with its result. While a stream runs, this list and the charges can still grow. */
  readonly trail: readonly string[];
  /** The charges of the whole request so far. */
  readonly charges: readonly Charge[];
  readonly allowances: Allowances;
  readonly servedBy: ServedBy | undefined;
  readonly cache: CacheResult | undefined;
  /** What features tell the caller, by the name of its response header. Nothing reads it but the edge. */
  readonly notes: Readonly<Record<string, string>> | undefined;
}

export function newOutcome(
  meter: Meter,
  answer: Outcome['answer'],
  trail: readonly string[] = [],
  servedBy?: ServedBy,
): Outcome {
  const { charges, allowances } = meter;
  return { answer, trail, charges, allowances, servedBy, cache: undefined, notes: undefined };
}

export function withNotes(outcome: Outcome, notes: Outcome['notes']): Outcome {
  return { ...outcome, notes: { ...outcome.notes, ...notes } };
}

type StreamResult = Pick<AnswerStream, 'failed' | 'wasCut'>;

/** A stream of other chunks, which ends in the way that `source` does. */
export function derivedStream(source: StreamResult, chunks: () => AsyncIterator<Bytes>): AnswerStream {
  return {
    get failed(): boolean {
      return source.failed;
    },
    get wasCut(): boolean | undefined {
      return source.wasCut;
    },
    [Symbol.asyncIterator]: chunks,
  };
}

/** A whole stream whose chunks are already known. */
export function streamOf(chunks: Bytes[], source: StreamResult = { failed: false }): AnswerStream {
  return derivedStream(source, async function* () {
    yield* chunks;
  });
}
