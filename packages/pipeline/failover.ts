import { sleep } from '../base/waiting.ts';
import { DEFERRED_ENDING } from '../contracts/calls.ts';
import { type Exchange, UnsupportedError, type WireTarget } from '../dialects/wire.ts';
import { onOlderRoute } from '../providers/older-route.ts';
import { planExchange } from '../providers/plan.ts';
import { Attempt } from './attempt/attempt.ts';
import { Breakers, type Pass } from './attempt/breakers.ts';
import type { Failure } from './attempt/failure.ts';
import { FaultLog } from './attempt/fault-log.ts';
import { holdRequestOf } from './attempt/hold-request.ts';
import { errorAfter, isRateLimited, type Miss, step } from './attempt/misses.ts';
import { backoffMs, RetryBudget } from './attempt/retries.ts';
import type { ModelCall, Services } from './call.ts';
import { CancelledError } from './cancellation.ts';
import { limitPerChoice } from './meter/choice-groups.ts';
import { fixedCostOf, type Hold, type HoldRequest } from './meter/hold.ts';
import { type Answer, newOutcome, type Outcome, type ServedBy } from './outcome.ts';
import type { CallQueue } from './queue/queue.ts';
import type { Ticket } from './queue/ticket.ts';
import { errorAnswer } from './refusals.ts';
import type { Target } from './resolve/routes.ts';
import { LargeAnswers } from './upstream/large-answers.ts';

/** The causes that another try at the same target could cure. */
const PASSING_CAUSES: Miss['cause'][] = ['outage', 'no_token', 'connection', 'rate_limit'];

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
  /** How to reach the targets that turned out to lack the gateway's first choice of route. */
  olderRoutes?: Map<Target, WireTarget>;
}

/** Whether the target is now to be tried on its older route. */
function changeRoute(journey: Journey, result: Served | Miss | undefined): boolean {
  if (result === undefined || 'answer' in result) return false;
  const { target, reported, outcome } = result;
  const older = reported && !journey.olderRoutes?.has(target) && onOlderRoute(journey.call.request, target, reported);
  if (!older) return false;
  journey.olderRoutes = new Map(journey.olderRoutes).set(target, older);
  journey.trail.push(step(target, outcome));
  return true;
}

/** Makes one model call: it tries each target in turn, behind its breaker and under a hold at its own price. */
export class Failover {
  readonly #services: Services;
  readonly #queue: CallQueue;
  readonly #breakers: Breakers;
  readonly #faults: FaultLog;
  readonly #retries = new RetryBudget();
  readonly #largeAnswers = new LargeAnswers();

  constructor(services: Services, queue: CallQueue) {
    this.#queue = queue;
    this.#services = services;
    this.#breakers = new Breakers(services);
    this.#faults = new FaultLog(services.logger);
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
      const { error, servedBy } = errorAfter(call.alias.name, journey.misses);
      return newOutcome(call.meter, { error }, journey.trail, servedBy);
    } catch (thrown) {
      return newOutcome(call.meter, errorAnswer(this.#services, call, thrown), journey.trail);
    } finally {
      ticket?.close();
    }
  }

  /** Undefined if the call should go on to another target, or wait for this one. */
  async #tryWithRetries(journey: Journey, target: Target): Promise<Outcome | undefined> {
    const { call, trail, misses } = journey;
    const { tenant } = call.labels;
    // A retry that had to wait for room comes back here, and must not count from the start.
    for (let retry = misses.filter((miss) => miss.target === target).length; ; retry++) {
      if (call.incoming.cancellation.isCancelled) throw new CancelledError();
      let result = await this.#tryTarget(journey, target);
      if (changeRoute(journey, result)) result = await this.#tryTarget(journey, target);
      if (result === undefined) return undefined;
      trail.push(step(target, 'answer' in result ? 'ok' : result.outcome));
      if (retry === 0 && !('skipped' in result)) this.#retries.earn(tenant, target.providerName);
      if ('answer' in result) return newOutcome(call.meter, result.answer, trail, result.servedBy);
      const { final, cause } = result;
      if (final !== undefined && cause !== 'target')
        return newOutcome(call.meter, { error: final }, trail, result.servedBy);
      misses.push(result);
      const waitMs = retry < call.alias.config.retries ? this.#waitToRetry(tenant, result, retry + 1) : undefined;
      if (waitMs === undefined) return undefined;
      await sleep(waitMs);
    }
  }

  /** Undefined if the target is not to be tried again. */
  #waitToRetry(tenant: string, miss: Miss, retry: number): number | undefined {
    const waitMs = backoffMs(retry, miss.retryAfterMs);
    // A call that met another's cooling has sent nothing yet, so it needs no credit.
    if (waitMs === undefined || miss.outcome === 'cooling') return waitMs;
    const mayPass = PASSING_CAUSES.includes(miss.cause) && miss.reported?.shouldRetry !== false;
    return mayPass && this.#retries.spend(tenant, miss.target.providerName) ? waitMs : undefined;
  }

  /** Undefined if the attempt must wait for room. */
  async #tryTarget(journey: Journey, target: Target): Promise<Served | Miss | undefined> {
    const { call, misses } = journey;
    let pass: Pass | undefined;
    try {
      const exchange = planExchange(call.request, journey.olderRoutes?.get(target) ?? target);
      const last = misses.findLast((miss) => miss.target === target);
      const hasCooled = last !== undefined && isRateLimited(last);
      const admission = this.#breakers.admit(call.labels.tenant, target, hasCooled);
      if ('outcome' in admission) return { ...admission, target, skipped: true };
      pass = admission;
      return await this.#attempt(journey, target, exchange, pass);
    } catch (error) {
      if (!(error instanceof UnsupportedError)) throw error;
      return { target, outcome: 'unsupported', detail: error.message, skipped: true };
    } finally {
      if (pass?.probe !== undefined) await this.#breakers.abandoned(pass);
    }
  }

  async #attempt(journey: Journey, target: Target, exchange: Exchange, pass: Pass): Promise<Served | Miss | undefined> {
    const { call, ticket, trail, misses } = journey;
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
    const stop = pass.needsProbe ? await this.#breakers.winProbe(pass) : undefined;
    if (stop === undefined) return this.#send(journey, target, exchange, hold, pass);
    // Another call has the probe. This hold was never used, so it gets no ledger row.
    await call.meter.release(hold, { ending: DEFERRED_ENDING, used: undefined, providerMs: 0 });
    if (misses.every(({ skipped }) => skipped)) call.meter.expectRefusal();
    return { ...stop, target, skipped: true };
  }

  async #send(
    { call, trail }: Journey,
    target: Target,
    exchange: Exchange,
    hold: Hold,
    pass: Pass,
  ): Promise<Served | Miss> {
    const onFailure = (failure: Failure): Promise<void> | undefined => {
      this.#faults.write(call.labels, target, failure);
      return this.#breakers.failed(pass, failure);
    };
    const plan = { call, target, exchange, hold, onLateFailure: onFailure };
    const limit = limitPerChoice(hold, call.request);
    const outputLimit = exchange.takesNoOutputLimit || limit === (call.request.outputLimit ?? 0) ? undefined : limit;
    const servedBy: ServedBy = { target, adjustments: exchange.adjustments, outputLimit };
    const { watcher } = call.incoming;
    if (watcher !== undefined && call.request.stream) watcher.attempt = { servedBy, trail, place: trail.length };
    const attempt = new Attempt(this.#services, this.#largeAnswers, plan);
    const result = await attempt.run();
    if ('outcome' in result) {
      await onFailure(result);
      if (result.cause !== 'rate_limit') return { ...result, target, servedBy };
      const retryAfterMs = Math.max(result.retryAfterMs ?? 0, this.#breakers.coolingMs(pass));
      return { ...result, retryAfterMs, target, servedBy };
    }
    await this.#breakers.succeeded(pass);
    servedBy.contentType = attempt.contentType;
    servedBy.fixedCostMicros = fixedCostOf(hold);
    servedBy.heldTokens = hold.demand.inputTokens + hold.outputLimit;
    return { answer: result, servedBy };
  }
}
