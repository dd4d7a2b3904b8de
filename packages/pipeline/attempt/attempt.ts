import { CallError, gatewayError } from '../../base/errors.ts';
import { endOfTurn } from '../../base/waiting.ts';
import { mediaTypeOf, safeContentType } from '../../dialects/shared/media-types.ts';
import { tokensOfText } from '../../dialects/shared/token-estimate.ts';
import {
  AnswerError,
  type AnswerFacts,
  type Bytes,
  MAX_BODY_BYTES,
  NoTokenError,
  type ProviderFailure,
} from '../../dialects/wire.ts';
import type { Services } from '../call.ts';
import { type Cancellation, CancelledError } from '../cancellation.ts';
import { limitPerChoice } from '../meter/choice-groups.ts';
import type { Answer } from '../outcome.ts';
import { asCallError, logUnavailable } from '../refusals.ts';
import type { Batches } from '../upstream/batches.ts';
import type { LargeAnswers } from '../upstream/large-answers.ts';
import { UpstreamBreak, UpstreamResponse } from '../upstream/response.ts';
import { send } from '../upstream/send.ts';
import { BackgroundCall } from './background.ts';
import { tryToCancel } from './background-job.ts';
import { type Failure, failureOf, failureOfBreak, failureOfToken } from './failure.ts';
import { CLOSING_MS, MeteredStream } from './metered-stream.ts';
import { completeOverflow } from './overflow.ts';
import type { AttemptPlan } from './plan.ts';
import { providerRequestIdOf, Settlement, type Verdict } from './settlement.ts';
import { RelayedStream } from './stream.ts';

/** How server-sent events begin, and no sound, JSON or transcript does. */
const EVENTS_START = /^\s*(?:event:|data: ?\{|: )/;
const EVENTS_START_BYTES = 12;

/** A request may have to wait for a cloud's token, which a caller who has left need not. */
function unlessCancelled<Result>(work: Promise<Result> | Result, cancellation: Cancellation): Promise<Result> | Result {
  if (!(work instanceof Promise)) return work;
  return new Promise((resolve, reject) => {
    cancellation.onCancel(() => reject(new UpstreamBreak('cancelled')));
    work.then(resolve, reject);
  });
}

/** One request to one provider, under a hold that it always ends, or hands to a job. */
export class Attempt {
  /** Set for an answer that is neither JSON nor events. */
  contentType: string | undefined;
  readonly #services: Services;
  readonly #plan: AttemptPlan;
  readonly #settlement: Settlement;
  readonly #largeAnswers: LargeAnswers;
  readonly #response = new UpstreamResponse();
  #sentAt = 0;
  #stream: MeteredStream | undefined;
  #batches: Batches | undefined;
  #background: BackgroundCall | undefined;
  /** The caller has the stream, which from then on ends the attempt itself. */
  #isHandedOver = false;

  constructor(services: Services, largeAnswers: LargeAnswers, plan: Omit<AttemptPlan, 'request'>) {
    const { call, target, exchange, hold, onLateFailure } = plan;
    this.#services = services;
    this.#largeAnswers = largeAnswers;
    this.#plan = { call, request: call.request, target, exchange, hold, onLateFailure };
    this.#settlement = new Settlement(services, this.#plan);
  }

  async run(): Promise<Answer | Failure> {
    const response = this.#response;
    try {
      await this.#send();
      await response.started();
      await endOfTurn();
      if (response.status >= 300) return await this.#readFailure();
      if (this.#stream !== undefined && this.#plan.exchange.isWhole?.(mediaTypeOf(response.headers)))
        await this.#expectWhole();
      return await (this.#stream === undefined ? this.#readAnswer() : this.#openStream(this.#stream));
    } catch (error) {
      response.abort('cancelled');
      if (error instanceof AnswerError && error.reported) return this.#providerFailed(error.failure);
      if (error instanceof AnswerError) return this.#broke(new UpstreamBreak('dropped', error.message), 'bad_answer');
      if (error instanceof NoTokenError) return this.#lackedToken(error);
      if (error instanceof UpstreamBreak) return this.#broke(error, error.reason);
      await this.#closeBroken('failed', error instanceof CallError ? error.code : 'internal_error');
      throw error;
    }
  }

  async #send(): Promise<void> {
    const { call, target, exchange, hold } = this.#plan;
    const { cancellation } = call.incoming;
    // A job can keep only a hold that the cells know of.
    if (call.request.isBackground && hold.lease === undefined) throw new UpstreamBreak('unleased');
    const request = await unlessCancelled(exchange.request(limitPerChoice(hold, call.request)), cancellation);
    if (cancellation.isCancelled) throw new UpstreamBreak('cancelled');
    cancellation.onCancel(() => this.#callerLeft());
    Object.assign(request.headers, call.providerHeaders);
    const { firstToken, answer, stream } = target.provider.timeouts;
    this.#response.setDeadline(call.request.stream ? firstToken : answer);
    if (call.request.stream) this.#response.setLastDeadline(stream);
    this.#sentAt = performance.now();
    if (call.request.stream) this.#stream = new MeteredStream(this.#plan, this.#response, this.#settlement);
    this.#batches = send(this.#services.dispatcher, target, request, this.#response);
    void this.#settlement.takeDigest();
    if (call.request.isBackground) this.#background = new BackgroundCall(this.#services, this.#plan);
  }

  /** The provider has ignored the request for a stream, unless it only gives its events another content type. */
  async #expectWhole(): Promise<void> {
    const { request, target } = this.#plan;
    this.#response.setDeadline(target.provider.timeouts.answer);
    if (!request.rawStream && EVENTS_START.test((await this.#response.peek(EVENTS_START_BYTES)).toString())) return;
    this.#stream?.close();
    this.#stream = undefined;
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
    // The provider has billed the batches that it answered.
    const isBilled = this.#batches?.isPartlyAnswered;
    await (isBilled ? this.#settleByTime({ status: 'failed', errorCode }, 0) : this.#release('failed', errorCode));
    if (failure.final?.details.overflow) completeOverflow(failure.final.details.overflow, this.#plan);
    return { ...failure, isBilled };
  }

  async #lackedToken(error: NoTokenError): Promise<Failure> {
    const failure = failureOfToken(error);
    await this.#release('failed', failure.outcome);
    return failure;
  }

  #readWhole(): Promise<Buffer> {
    const { exchange, call } = this.#plan;
    const { maxAnswerBytes = 0 } = exchange;
    if (maxAnswerBytes <= MAX_BODY_BYTES) return this.#response.whole();
    return this.#largeAnswers.read(call.labels.tenant, this.#response, maxAnswerBytes);
  }

  async #readAnswer(): Promise<Answer> {
    const { exchange, call, hold } = this.#plan;
    const { headers } = this.#response;
    const { body, facts, isRaw } = exchange.readAnswer(await this.#readWhole(), mediaTypeOf(headers));
    if (isRaw) this.contentType = safeContentType(headers);
    if (this.#background !== undefined && facts.isPending) {
      await this.#handToJob(this.#background, facts);
      return { body };
    }
    const { isCancelled } = call.incoming.cancellation;
    const verdict: Verdict = isCancelled
      ? { status: 'aborted', errorCode: 'cancelled', facts, headers }
      : { status: 'ok', facts, headers };
    this.#settlement.sawContent();
    const mayComplete =
      facts.usage === undefined
        ? await this.#settleByTime(verdict, hold.outputLimit === 0 ? 0 : tokensOfText(body.toString()))
        : await this.#settlement.settle(verdict, facts.usage);
    if (isCancelled) throw new CancelledError();
    if (!mayComplete) throw logUnavailable();
    return { body };
  }

  /** For an unstreamed call that is known to have stopped. None of its time is accounted for by what it showed. */
  async #settleByTime(verdict: Verdict, shownTokens: number): Promise<boolean> {
    const { target, request } = this.#plan;
    const seconds = (performance.now() - this.#sentAt + CLOSING_MS) / 1_000;
    const outputTokens = Math.max(shownTokens, Math.ceil(seconds * target.pace.tokensPerSecond * request.choices));
    const evidence = { facts: verdict.facts, outputTokens, mayHaveUsedTools: true };
    return (await this.#settlement.settleEstimate(verdict, evidence)).mayComplete;
  }

  /** Reads up to the first content: until then, a failure can still move to another target. */
  async #openStream(source: MeteredStream): Promise<Answer> {
    const { relay } = source;
    const { betweenTokens } = this.#plan.target.provider.timeouts;
    let first: Bytes = '';
    while (!relay.started && !source.isOver) first = await source.read(relay.isAlive ? betweenTokens : undefined);
    if (relay.failure !== undefined && !relay.started) throw relay.failure;
    this.#settlement.sawContent();
    if (this.#background === undefined || !relay.facts.isPending) return this.#handOver(source, first);
    this.#response.setDeadline(undefined);
    const responseId = await this.#handToJob(this.#background, relay.facts);
    return { stream: this.#background.follow(responseId, source, first) };
  }

  /** Gives the response's id. One that no job can follow is stopped and charged here, and no other target is tried. */
  async #handToJob(background: BackgroundCall, facts: AnswerFacts): Promise<string> {
    const { call, target } = this.#plan;
    const { headers } = this.#response;
    const { id } = facts;
    try {
      if (!id)
        throw gatewayError('no_provider_available', `The provider "${target.providerName}" gave the response no id.`);
      const requestDigest = await this.#settlement.takeDigest();
      await background.handToJob(id, { providerRequestId: providerRequestIdOf(headers, facts), requestDigest });
      return id;
    } catch (thrown) {
      const { status, code, message, details } = asCallError(thrown, this.#services.logger, call.labels.requestId);
      const hasStopped = id && (await tryToCancel(this.#services, target.providerName, id));
      if (hasStopped) await this.#settleByTime({ status: 'aborted', errorCode: code, facts, headers }, 0);
      else await this.#settlement.settleHold({ status: 'unconfirmed', errorCode: code, facts, headers });
      // An SDK's retry would pay for it again.
      throw new CallError(status, code, message, { ...details, retried: true });
    }
  }

  #handOver(source: MeteredStream, first: Bytes): Answer {
    this.#response.setDeadline(undefined);
    this.#isHandedOver = true;
    if (this.#plan.request.rawStream) this.contentType = safeContentType(this.#response.headers);
    return { stream: new RelayedStream(this.#plan, source, first) };
  }

  /** A vendor finishes and bills an unstreamed or background call whoever listens, so that is read on for its usage or id. */
  #callerLeft(): void {
    const { call, target } = this.#plan;
    const close = (): void => this.#response.abort('cancelled');
    if (this.#isHandedOver) return;
    const stopsWhenClosed = !call.request.isBackground && (call.request.stream || target.target.readOn === false);
    if (stopsWhenClosed || !this.#response.wasReached) close();
    else call.incoming.cancellation.onCutOff(close);
  }

  #release(status: Verdict['status'], errorCode: string): Promise<unknown> {
    this.#stream?.close();
    return this.#settlement.release({ status, errorCode, headers: this.#response.headers });
  }

  /** Once the provider was reached, it may have billed the call. */
  #closeBroken(status: 'failed' | 'aborted', errorCode: string): Promise<unknown> {
    const { wasReached, headers, status: httpStatus } = this.#response;
    if (!wasReached) return this.#release(status, errorCode);
    // A background call may have been accepted, and then runs to its end without the connection.
    if (this.#background !== undefined)
      return this.#settlement.settleHold({ status: 'unconfirmed', errorCode, headers });
    const isKnownToFail = this.#stream !== undefined && httpStatus !== 0 && errorCode !== 'timeout';
    const verdict: Verdict = {
      status: status === 'failed' && !isKnownToFail ? 'unconfirmed' : status,
      errorCode,
      headers,
    };
    if (this.#stream !== undefined) return this.#stream.settle(verdict.status, errorCode);
    const hasStopped = status === 'aborted' && this.#plan.target.target.readOn === false;
    return hasStopped ? this.#settleByTime(verdict, 0) : this.#settlement.settleHold(verdict);
  }

  async #broke(error: UpstreamBreak, outcome: string): Promise<Answer | Failure> {
    if (error.reason === 'spent' && this.#stream !== undefined && this.#response.wasReached)
      return this.#handOver(this.#stream, '');
    if (error.reason === 'cancelled') {
      await this.#closeBroken('aborted', 'cancelled');
      throw new CancelledError();
    }
    if (error.reason === 'unleased') {
      await this.#closeBroken('aborted', 'budget_unavailable');
      throw logUnavailable();
    }
    await this.#closeBroken('failed', outcome);
    return failureOfBreak(error, outcome, this.#response.wasReached);
  }
}
