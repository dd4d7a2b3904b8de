import { cleanLabel } from '../../base/text.ts';
import type { Ending, MeteredUsage } from '../../contracts/calls.ts';
import type { Usage } from '../../contracts/usage.ts';
import { DIALECTS } from '../../dialects/registry.ts';
import type { AnswerFacts, HeaderMap } from '../../dialects/wire.ts';
import type { Quantities } from '../../pricing/quantities.ts';
import type { Services } from '../call.ts';
import { costOfAttempt, heldOutputOf } from '../meter/hold.ts';
import { boundedUsage, priceUsage, taskMeter } from '../meter/price.ts';
import { countedInput, type Evidence, estimatedMeter } from './estimate.ts';
import type { AttemptPlan } from './plan.ts';

const REQUEST_ID_HEADERS = ['x-request-id', 'request-id', 'x-amzn-requestid', 'apim-request-id'];

export interface Verdict {
  status: Ending['status'];
  errorCode?: string;
  facts?: AnswerFacts;
  /** The provider's response headers. */
  headers?: HeaderMap;
}

function optionalLabel(text: unknown): string | undefined {
  return typeof text === 'string' && text !== '' ? cleanLabel(text) : undefined;
}

export function providerRequestIdOf(
  headers: HeaderMap | undefined,
  facts: AnswerFacts | undefined,
): string | undefined {
  let id: string | undefined;
  for (const name of REQUEST_ID_HEADERS) id ??= optionalLabel(headers?.[name]);
  return id ?? optionalLabel(facts?.id);
}

/** Works out what one attempt used, has the meter end its hold exactly once, and tells the observers. */
export class Settlement {
  readonly #services: Services;
  readonly #plan: AttemptPlan;
  readonly #startedAt = performance.now();
  #firstContentAt: number | undefined;
  #digest: Promise<string> | undefined;
  #closing: Promise<boolean> | undefined;

  constructor(services: Services, plan: AttemptPlan) {
    this.#services = services;
    this.#plan = plan;
  }

  /** Call it once the request is on its way, so that the digest is taken while the provider works. */
  takeDigest(): Promise<string> {
    const { body, form } = this.#plan.call.incoming;
    this.#digest ??= this.#services.digests.ofRequest(body, form?.files);
    return this.#digest;
  }

  sawContent(): void {
    this.#firstContentAt ??= performance.now();
  }

  /** Charges nothing, since the provider was never reached or answered with an error. */
  release(verdict: Verdict): Promise<unknown> {
    this.#closing ??= this.#close(verdict, false, undefined);
    return this.#closing;
  }

  /** Charges the usage that the provider reported. Each kind of settling says whether the answer may complete. */
  settle(verdict: Verdict, usage: Usage): Promise<boolean> {
    const { request, target, exchange } = this.#plan;
    if (exchange.ceiling !== undefined) return this.#settleTask(verdict, exchange.ceiling, true).closing;
    const used = Object.assign(priceUsage(this.#plan, boundedUsage(usage), verdict.facts), {
      estimated: verdict.facts?.isUsageEstimated === true,
    });
    target.pace.learn(usage.outputTokens / request.choices, performance.now() - this.#startedAt);
    this.#closing ??= this.#close(verdict, true, used);
    return this.#closing;
  }

  /** Charges the whole hold, for a call that may have run to its end unseen. */
  settleHold(verdict: Verdict): Promise<boolean> {
    this.#closing ??= this.#close(verdict, true, undefined);
    return this.#closing;
  }

  /** Charges an estimate, for a call that has stopped without giving its usage. */
  async settleEstimate(verdict: Verdict, evidence: Evidence): Promise<{ mayComplete: boolean; usage: Usage }> {
    const { ceiling } = this.#plan.exchange;
    if (ceiling !== undefined) {
      const { closing, usage } = this.#settleTask(verdict, ceiling, !evidence.isUnfinished);
      return { mayComplete: await closing, usage };
    }
    const endedAt = performance.now();
    const isProviderWell = verdict.status === 'ok' || verdict.status === 'aborted';
    const inputTokens =
      evidence.facts?.usage?.inputTokens || (await countedInput(this.#services, this.#plan, isProviderWell));
    const used = estimatedMeter(this.#plan, evidence, inputTokens, heldOutputOf(this.#plan.hold));
    this.#closing ??= this.#close(verdict, true, used, endedAt);
    return { mayComplete: await this.#closing, usage: used.usage };
  }

  /** A text model's pace says nothing of a call with no output limit, and learns nothing from it. */
  #settleTask(verdict: Verdict, ceiling: Quantities, isWhole: boolean): { closing: Promise<boolean>; usage: Usage } {
    const used = taskMeter(this.#plan, this.#plan.call.incoming.operation.task, ceiling, verdict.facts, isWhole);
    this.#closing ??= this.#close(verdict, true, used);
    return { closing: this.#closing, usage: used.usage };
  }

  #endingOf({ status, errorCode, facts, headers }: Verdict, latencyMs: number, requestDigest: string): Ending {
    const { dialect, body } = this.#plan.call.request;
    const isStored = DIALECTS[dialect].chat?.storesAnswers || body.latin1View.get('thread').present;
    return {
      status,
      errorCode: optionalLabel(errorCode),
      providerRequestId: providerRequestIdOf(headers, facts),
      responseId: isStored ? optionalLabel(facts?.id) : undefined,
      reportedModel: optionalLabel(facts?.model),
      serviceTier: optionalLabel(facts?.serviceTier),
      latencyMs,
      requestDigest,
    };
  }

  async #close(
    verdict: Verdict,
    isBilled: boolean,
    used: MeteredUsage | undefined,
    endedAt = performance.now(),
  ): Promise<boolean> {
    const { call, target, hold } = this.#plan;
    const providerMs = endedAt - this.#startedAt;
    const ending = this.#endingOf(verdict, Math.round(providerMs), await this.takeDigest());
    const result = { ending, used, providerMs };
    const closed = isBilled ? call.meter.settle(hold, result) : call.meter.release(hold, result).then(() => true);
    this.#services.events.emit('attemptEnded', {
      call,
      target,
      startedAt: this.#startedAt,
      firstContentAt: this.#firstContentAt,
      endedAt,
      ending,
      used,
      providerMs,
      costMicros: isBilled ? costOfAttempt(hold, used) : 0,
      estimated: isBilled && used?.estimated !== false,
    });
    return closed;
  }
}
