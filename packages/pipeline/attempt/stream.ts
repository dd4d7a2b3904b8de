import type { Bytes } from '../../dialects/wire.ts';
import type { AnswerStream } from '../outcome.ts';
import { logUnavailable } from '../refusals.ts';
import type { UpstreamBreak } from '../upstream/response.ts';
import { type Failure, failureOf, failureOfBreak, lateError } from './failure.ts';
import type { MeteredStream } from './metered-stream.ts';
import type { AttemptPlan } from './plan.ts';

/** After its last event, a provider has this long to end the response, so that its connection can be used again. */
const CLOSE_WAIT_MS = 1_000;

/** How long a finished answer is read on for its usage, once its caller has left. */
const READ_ON_MS = 2_000;

const DONE = { done: true, value: undefined } as const;

/** A stream from its first content on. It is no generator, since it must settle even if nobody ever reads it. */
export class RelayedStream implements AnswerStream, AsyncIterator<Bytes> {
  failed = false;
  wasCut = false;
  readonly #plan: AttemptPlan;
  readonly #source: MeteredStream;
  /** What the relay has already handed out. */
  #first: Bytes;
  #reading: Promise<Bytes> | undefined;
  #leaving: Promise<typeof DONE> | undefined;
  #hasEnded = false;

  constructor(plan: AttemptPlan, source: MeteredStream, first: Bytes) {
    this.#plan = plan;
    this.#source = source;
    this.#first = first;
    plan.call.incoming.cancellation.onCancel(() => void this.return());
  }

  [Symbol.asyncIterator](): AsyncIterator<Bytes> {
    return this;
  }

  async next(): Promise<IteratorResult<Bytes>> {
    const source = this.#source;
    let value = this.#first;
    let broken: UpstreamBreak | undefined;
    this.#first = '';
    try {
      while (value.length === 0 && !source.isOver && !this.#hasEnded) {
        this.#reading = source.read(this.#plan.target.provider.timeouts.betweenTokens);
        value = await this.#reading;
      }
    } catch (error) {
      broken = error as UpstreamBreak;
    }
    if (this.#hasEnded || broken?.reason === 'cancelled') return this.return();
    if (value.length > 0) return { done: false, value };
    this.#hasEnded = true;
    return { done: false, value: await this.#end(broken) };
  }

  /** The reader has gone. */
  return(): Promise<IteratorResult<Bytes>> {
    if (!this.#hasEnded) this.#leaving = this.#leave();
    return this.#leaving ?? Promise.resolve(DONE);
  }

  async #leave(): Promise<typeof DONE> {
    const source = this.#source;
    const { relay, response } = source;
    this.#hasEnded = true;
    this.failed = true;
    const close = (): void => response.abort('cancelled');
    const timer = setTimeout(close, READ_ON_MS);
    if (!relay.hasFinished || this.#plan.target.target.readOn === false) close();
    try {
      // What has arrived already is read even from a connection that is closed.
      await this.#reading;
      while (!source.isOver) await source.read();
    } catch {
      // The estimate then stands in for the usage.
    }
    clearTimeout(timer);
    close();
    await source.settle('aborted', 'cancelled');
    return DONE;
  }

  #end(broken: UpstreamBreak | undefined): Promise<Bytes> {
    const { complete, failure } = this.#source.relay;
    if (broken?.reason === 'spent') return this.#cut();
    if (broken?.reason === 'unleased') return this.#endUnleased();
    if (broken !== undefined) return this.#fail(broken.reason, failureOfBreak(broken, broken.reason, true));
    if (failure !== undefined) {
      const { code = 'stream_failed' } = failure.failure;
      return this.#fail(code, failureOf(this.#plan.target.providerName, failure.failure));
    }
    return complete ? this.#complete() : this.#fail('stream_failed', { outcome: 'it ended early', cause: 'outage' });
  }

  async #complete(): Promise<Bytes> {
    const { relay, response } = this.#source;
    response.setDeadline(CLOSE_WAIT_MS);
    this.failed = !(await this.#source.settle('ok')).mayComplete;
    return this.failed ? relay.errorEvent(logUnavailable()) : relay.finish();
  }

  /** The budget gives no more, so the answer ends as it would at an output limit. */
  async #cut(): Promise<Bytes> {
    const { relay } = this.#source;
    const { mayComplete, usage } = await this.#source.settle('ok', 'budget_exceeded');
    this.failed = !mayComplete;
    this.wasCut = mayComplete;
    return mayComplete ? relay.cut(usage) : relay.errorEvent(logUnavailable());
  }

  async #endUnleased(): Promise<Bytes> {
    this.failed = true;
    await this.#source.settle('aborted', 'budget_unavailable');
    return this.#source.relay.errorEvent(logUnavailable());
  }

  async #fail(errorCode: string, failure: Failure): Promise<Bytes> {
    const { relay, response } = this.#source;
    const { target, onLateFailure } = this.#plan;
    this.failed = true;
    response.abort('cancelled');
    onLateFailure(failure);
    await this.#source.settle('failed', errorCode);
    return relay.errorEvent(lateError(target.providerName, failure));
  }
}
