import { gatewayError } from '../../base/errors.ts';
import type { Bytes, StreamRelay } from '../../dialects/wire.ts';
import type { Cancellation } from '../cancellation.ts';
import type { AnswerStream } from '../outcome.ts';
import { logUnavailable } from '../refusals.ts';
import type { Target } from '../resolve/routes.ts';
import type { UpstreamBreak, UpstreamResponse } from '../upstream/response.ts';
import { failureOf } from './failure.ts';
import type { Settlement } from './settlement.ts';

/** After its last event, a provider has this long to end the response, so that its connection can be used again. */
const CLOSE_WAIT_MS = 1_000;

const DONE = { done: true, value: undefined } as const;

interface StreamParts {
  relay: StreamRelay;
  response: UpstreamResponse;
  settlement: Settlement;
  target: Target;
  /** What the relay has already handed out. */
  first: Bytes;
  cancellation: Cancellation;
  onLateFailure(): void;
}

/** A stream from its first content on. It is no generator, since it must settle even if nobody ever reads it. */
export class RelayedStream implements AnswerStream, AsyncIterator<Bytes> {
  failed = false;
  readonly #parts: StreamParts;
  #hasEnded = false;

  constructor(parts: StreamParts) {
    this.#parts = parts;
    parts.cancellation.onCancel(() => void this.return());
  }

  [Symbol.asyncIterator](): AsyncIterator<Bytes> {
    return this;
  }

  async next(): Promise<IteratorResult<Bytes>> {
    if (this.#hasEnded) return DONE;
    const { relay, response, target } = this.#parts;
    let value = this.#parts.first;
    this.#parts.first = '';
    try {
      while (value.length === 0 && !relay.complete && relay.failure === undefined) {
        const chunk = await response.read(target.provider.timeouts.betweenTokens);
        value = chunk === undefined ? relay.end() : relay.push(chunk);
        if (chunk === undefined) break;
      }
    } catch (error) {
      const { reason } = error as UpstreamBreak;
      return reason === 'cancelled' ? this.return() : { done: false, value: await this.#fail(reason, reason) };
    }
    if (value.length > 0) return { done: false, value };
    if (relay.complete && relay.failure === undefined) return { done: false, value: await this.#complete() };
    const { code = 'stream_failed', message = 'it ended early' } = relay.failure?.failure ?? {};
    return { done: false, value: await this.#fail(code, message) };
  }

  /** The reader has gone. */
  async return(): Promise<IteratorResult<Bytes>> {
    if (this.#hasEnded) return DONE;
    const { relay, response, settlement } = this.#parts;
    this.#hasEnded = true;
    this.failed = true;
    response.abort('cancelled');
    const verdict = {
      status: 'aborted',
      errorCode: 'cancelled',
      facts: relay.facts,
      headers: response.headers,
    } as const;
    await (relay.complete ? settlement.settle(verdict) : settlement.settlePartial(verdict, relay));
    return DONE;
  }

  async #complete(): Promise<Bytes> {
    const { relay, response, settlement } = this.#parts;
    this.#hasEnded = true;
    response.setDeadline(CLOSE_WAIT_MS);
    this.failed = !(await settlement.settle({ status: 'ok', facts: relay.facts, headers: response.headers }));
    return this.failed ? relay.errorEvent(logUnavailable()) : relay.finish();
  }

  async #fail(errorCode: string, cause: string): Promise<Bytes> {
    const { relay, response, settlement, target, onLateFailure } = this.#parts;
    this.#hasEnded = true;
    this.failed = true;
    response.abort('cancelled');
    // An error about the request itself is not held against the provider.
    const isCallersFault = relay.failure?.reported && failureOf(target.providerName, relay.failure.failure).final;
    if (!isCallersFault) onLateFailure();
    await settlement.settlePartial({ status: 'failed', errorCode, headers: response.headers }, relay);
    const message = `The stream from "${target.providerName}" failed part-way: ${cause}`;
    return relay.errorEvent(gatewayError('provider_stream_failed', message));
  }
}
