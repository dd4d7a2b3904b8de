import { type CallError, gatewayError } from '../base/errors.ts';
import { sleep } from '../base/waiting.ts';
import { type Exchange, UnsupportedError } from '../dialects/wire.ts';
import { planExchange } from '../providers/plan.ts';
import { Attempt } from './attempt/attempt.ts';
import { Breakers, type Pass } from './attempt/breakers.ts';
import type { Failure } from './attempt/failure.ts';
import { holdRequestOf } from './attempt/hold-request.ts';
import { RetryBudget } from './attempt/retries.ts';
import type { ModelCall, Services } from './call.ts';
import { CancelledError } from './cancellation.ts';
import type { HoldRequest } from './meter/hold.ts';
import { type Answer, newOutcome, type Outcome, type ServedBy } from './outcome.ts';
import type { CallQueue } from './queue/queue.ts';
import type { Ticket } from './queue/ticket.ts';
import { errorAnswer } from './refusals.ts';
import type { Target } from './resolve/routes.ts';

const MAX_DETAIL_LENGTH = 300;

/** A target that gave no answer. One that was never called is `skipped`. */
interface Miss extends Failure {
  target: Target;
  skipped?: boolean;
  /** A limit on that provider alone refused it. */
  refusal?: CallError;
  /** Set when the provider itself gave the final error. */
  servedBy?: ServedBy;
}

interface Served {
  answer: Answer;
  servedBy: ServedBy;
}

/** One call's way through its targets. */
interface Journey {
  call: ModelCall;
  /** Only a call that may wait for room has one. */
  ticket: Ticket | undefined;
  trail: string[];
  misses: Miss[];
}

function step({ providerName, target }: Target, outcome: string): string {
  return `${providerName}/${target.model}=${outcome}`;
}

function shortestWaitSeconds(misses: Miss[]): number {
  const waits = misses.flatMap(({ retryAfterMs }) => retryAfterMs ?? []);
  return waits.length === 0 ? 1 : Math.max(1, Math.ceil(Math.min(...waits) / 1_000));
}

function errorAfter({ alias }: ModelCall, misses: Miss[]): CallError {
  const describe = ({ target, outcome, detail }: Miss): string =>
    step(target, outcome) + (detail ? ` (${detail.slice(0, MAX_DETAIL_LENGTH)})` : '');
  const trail = misses.map(describe).join(', ');
  const able = misses.filter(({ outcome }) => outcome !== 'unsupported');
  if (able.length === 0)
    return gatewayError('invalid_request', `No target of "${alias.name}" can take this request: ${trail}`);
  if (able[0]?.refusal !== undefined && able.every(({ refusal }) => refusal)) return able[0].refusal;
  const tried = misses.filter(({ skipped }) => !skipped);
  // An SDK's own retries would be billed too, and would run as long.
  const retried = tried.length > 1 || tried.some(({ isBilled, outcome }) => isBilled && outcome === 'timeout');
  if (tried.length > 0 && tried.every(({ outcome }) => outcome === '429')) {
    const details = { retried, retryAfterSeconds: shortestWaitSeconds(tried) };
    return gatewayError(
      'provider_rate_limited',
      `Every provider of "${alias.name}" is rate limited: ${trail}`,
      details,
    );
  }
  const details = {
    retried,
    retryAfterSeconds: shortestWaitSeconds(able.map((miss) => ({ retryAfterMs: 0, ...miss }))),
  };
  return gatewayError('no_provider_available', `No provider of "${alias.name}" could answer: ${trail}`, details);
}

/** Makes one model call: it tries each target in turn, behind its breaker and under a hold at its own price. */
export class Failover {
  readonly #services: Services;
  readonly #queue: CallQueue;
  readonly #breakers: Breakers;
  readonly #retries = new RetryBudget();

  constructor(services: Services, queue: CallQueue) {
    this.#queue = queue;
    this.#services = services;
    this.#breakers = new Breakers(services);
  }

  async handle(call: ModelCall): Promise<Outcome> {
    const ticket = this.#queue.ticketFor(call);
    const journey: Journey = { call, ticket, trail: [], misses: [] };
    try {
      for (let index = 0; ; index++) {
        const target = ticket === undefined ? call.targets[index] : await ticket.nextTarget();
        if (target === undefined) break;
        const outcome = await this.#tryWithRetries(journey, target);
        if (outcome !== undefined) return outcome;
      }
      return newOutcome(call.meter, { error: errorAfter(call, journey.misses) }, journey.trail);
    } catch (thrown) {
      return newOutcome(call.meter, errorAnswer(this.#services, call, thrown), journey.trail);
    } finally {
      ticket?.close();
    }
  }

  /** Undefined if the call should go on to another target, or wait for this one. */
  async #tryWithRetries(journey: Journey, target: Target): Promise<Outcome | undefined> {
    const { call, trail, misses } = journey;
    // A retry that had to wait for room comes back here, and must not count from the start.
    for (let retry = misses.filter((miss) => miss.target === target).length; ; retry++) {
      if (call.incoming.cancellation.isCancelled) throw new CancelledError();
      const result = await this.#tryTarget(journey, target);
      if (result === undefined) return undefined;
      trail.push(step(target, 'answer' in result ? 'ok' : result.outcome));
      if (retry === 0 && !('skipped' in result)) this.#retries.earn(target.providerName);
      if ('answer' in result) return newOutcome(call.meter, result.answer, trail, result.servedBy);
      if (result.final !== undefined) return newOutcome(call.meter, { error: result.final }, trail, result.servedBy);
      misses.push(result);
      const mayRetry = !result.skipped && retry < call.alias.config.retries;
      const waitMs = mayRetry ? this.#retries.spend(target.providerName, retry + 1, result.retryAfterMs) : undefined;
      if (waitMs === undefined) return undefined;
      await sleep(waitMs);
    }
  }

  /** Undefined if the attempt must wait for room. It keeps no breaker's probe meanwhile. */
  async #tryTarget(journey: Journey, target: Target): Promise<Served | Miss | undefined> {
    let pass: Pass | number = 0;
    try {
      const exchange = planExchange(journey.call.request, target);
      pass = await this.#breakers.admit(target);
      if (typeof pass === 'number') return { target, outcome: 'breaker_open', retryAfterMs: pass, skipped: true };
      return await this.#attempt(journey, target, exchange, pass);
    } catch (error) {
      if (!(error instanceof UnsupportedError)) throw error;
      return { target, outcome: 'unsupported', detail: error.message, skipped: true };
    } finally {
      if (typeof pass !== 'number' && pass.probe !== undefined) await this.#breakers.abandoned(pass);
    }
  }

  async #attempt(
    { call, ticket, trail }: Journey,
    target: Target,
    exchange: Exchange,
    pass: Pass,
  ): Promise<Served | Miss | undefined> {
    const requestOf = (): HoldRequest => holdRequestOf(this.#services, call, target, exchange);
    const reservation = await (ticket?.reserve(target, requestOf) ?? call.meter.reserve(requestOf()));
    if (reservation === undefined) {
      const queued = step(target, 'queued');
      if (!trail.includes(queued)) trail.push(queued);
      return undefined;
    }
    if (reservation.outcome !== 'admitted') {
      const { code, provider } = reservation.refusal;
      const refusal = reservation.error;
      const isFinal = provider === undefined && !ticket?.hasPlace;
      return { target, outcome: code, skipped: true, refusal, final: isFinal ? refusal : undefined };
    }
    const { hold } = reservation;
    const onLateFailure = (): void => void this.#breakers.failed(pass);
    const result = await new Attempt(this.#services, { call, target, exchange, hold, onLateFailure }).run();
    const outputLimit = hold.outputLimit === (call.request.outputLimit ?? 0) ? undefined : hold.outputLimit;
    const servedBy = { target, adjustments: exchange.adjustments, outputLimit };
    if (!('outcome' in result)) {
      await this.#breakers.succeeded(pass);
      return { answer: result, servedBy };
    }
    if (result.final === undefined) await this.#breakers.failed(pass);
    return { ...result, target, servedBy };
  }
}
