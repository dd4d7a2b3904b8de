import { endOfTurn } from '../../base/waiting.ts';
import { AnswerError, type Bytes, type ProviderFailure, type StreamRelay } from '../../dialects/wire.ts';
import { PROVIDERS } from '../../providers/registry.ts';
import type { Services } from '../call.ts';
import { CancelledError } from '../cancellation.ts';
import type { Answer } from '../outcome.ts';
import { logUnavailable } from '../refusals.ts';
import { post, UpstreamBreak, UpstreamResponse } from '../upstream/response.ts';
import { type Failure, failureOf } from './failure.ts';
import { type AttemptPlan, Settlement } from './settlement.ts';
import { RelayedStream } from './stream.ts';

/** One request to one provider, under a hold that it always ends. */
export class Attempt {
  readonly #services: Services;
  readonly #plan: AttemptPlan;
  readonly #settlement: Settlement;
  readonly #response = new UpstreamResponse();
  #relay: StreamRelay | undefined;

  constructor(services: Services, plan: AttemptPlan) {
    this.#services = services;
    this.#plan = plan;
    this.#settlement = new Settlement(services, plan);
  }

  async run(): Promise<Answer | Failure> {
    const response = this.#response;
    try {
      await this.#send();
      await response.started();
      await endOfTurn();
      if (response.status >= 300) return await this.#readFailure();
      return await (this.#plan.call.request.stream ? this.#openStream() : this.#readAnswer());
    } catch (error) {
      response.abort('cancelled');
      if (error instanceof AnswerError && error.reported) return this.#providerFailed(error.failure);
      if (error instanceof AnswerError) return this.#broke(new UpstreamBreak('dropped', error.message), 'bad_answer');
      if (error instanceof UpstreamBreak) return this.#broke(error, error.reason);
      await this.#closeBroken('failed', 'internal_error');
      throw error;
    }
  }

  async #send(): Promise<void> {
    const { call, target, exchange, hold } = this.#plan;
    const request = await exchange.request(hold.outputLimit);
    const { cancellation } = call.incoming;
    if (cancellation.isCancelled) throw new UpstreamBreak('cancelled');
    cancellation.onCancel(() => this.#response.abort('cancelled'));
    Object.assign(request.headers, call.providerHeaders);
    this.#response.setDeadline(target.provider.timeouts.firstToken);
    const local = PROVIDERS[target.provider.api].answerLocally?.(request);
    if (local === undefined) post(this.#services.dispatcher, request, this.#response);
    else this.#response.fill(local.status, local.body);
    void this.#settlement.takeDigest();
  }

  async #readFailure(): Promise<Failure> {
    const { status, headers } = this.#response;
    // The status alone shows that the provider did not bill it.
    const body = await this.#response.whole().catch(() => Buffer.alloc(0));
    return this.#providerFailed(this.#plan.exchange.readFailure(status, headers, body));
  }

  async #providerFailed(reported: ProviderFailure): Promise<Failure> {
    const failure = failureOf(this.#plan.target.providerName, reported);
    const errorCode = failure.final?.code ?? reported.code ?? `http_${reported.status}`;
    await this.#settlement.release({ status: 'failed', errorCode, headers: this.#response.headers });
    return failure;
  }

  async #readAnswer(): Promise<Answer> {
    const { body, facts } = this.#plan.exchange.readAnswer(await this.#response.whole());
    this.#settlement.sawContent();
    if (!(await this.#settlement.settle({ status: 'ok', facts, headers: this.#response.headers })))
      throw logUnavailable();
    return { body };
  }

  /** Reads up to the first content: until then, a failure can still move to another target. */
  async #openStream(): Promise<Answer> {
    const { exchange, target, call, onLateFailure } = this.#plan;
    const relay = exchange.relay();
    const response = this.#response;
    this.#relay = relay;
    let first: Bytes = '';
    while (!relay.started && !relay.complete) {
      const chunk = await response.read();
      first = chunk === undefined ? relay.end() : relay.push(chunk);
      if (relay.failure !== undefined && !relay.started) throw relay.failure;
      if (chunk === undefined) break;
    }
    response.setDeadline(undefined);
    this.#settlement.sawContent();
    const { cancellation } = call.incoming;
    const stream = new RelayedStream({
      relay,
      response,
      settlement: this.#settlement,
      target,
      first,
      cancellation,
      onLateFailure,
    });
    return { stream };
  }

  /** Once the provider was reached it may have billed the call, so the hold is charged. */
  #closeBroken(status: 'failed' | 'aborted', errorCode: string): Promise<unknown> {
    const verdict = { status, errorCode, headers: this.#response.headers };
    if (!this.#response.wasReached) return this.#settlement.release(verdict);
    if (this.#relay !== undefined && errorCode !== 'timeout')
      return this.#settlement.settlePartial(verdict, this.#relay);
    return this.#settlement.settle({ ...verdict, status: status === 'failed' ? 'unconfirmed' : status });
  }

  async #broke(error: UpstreamBreak, outcome: string): Promise<Failure> {
    if (error.reason === 'cancelled') {
      await this.#closeBroken('aborted', 'cancelled');
      throw new CancelledError();
    }
    await this.#closeBroken('failed', outcome);
    return {
      outcome,
      isBilled: this.#response.wasReached,
      detail: error.message === outcome ? undefined : error.message,
    };
  }
}
