/** Hands the hold of a call that its provider runs in the background to a job, which alone charges it from then on. */
import { interruptionEvent } from '../../dialects/responses/failure.ts';
import type { Bytes } from '../../dialects/wire.ts';
import type { Services } from '../call.ts';
import { priceFactorsAt } from '../meter/price.ts';
import { type AnswerStream, derivedStream } from '../outcome.ts';
import { logUnavailable } from '../refusals.ts';
import { BACKGROUND_JOB, type BackgroundData, jobIdOf, SETTLE_WAIT_MS, storedFactors } from './background-job.ts';
import { countedInput } from './estimate.ts';
import { failureOf, lateError } from './failure.ts';
import type { MeteredStream } from './metered-stream.ts';
import type { AttemptPlan } from './plan.ts';

export class BackgroundCall {
  readonly #services: Services;
  readonly #plan: AttemptPlan;
  readonly #inputTokens: Promise<number>;

  /** Make it as the request is sent, so that the input is counted while the provider answers. */
  constructor(services: Services, plan: AttemptPlan) {
    this.#services = services;
    this.#plan = plan;
    this.#inputTokens = countedInput(services, plan, false);
  }

  /**
   * Throws `CallError` if the job may not have the hold. The job runs before it adopts the hold, since one that is found in
   * `holding` is released. A crash between the two leaves the hold to expire, as any attempt's would.
   */
  async handToJob(responseId: string, ending: BackgroundData['ending']): Promise<void> {
    const { call, hold } = this.#plan;
    const data = await this.#dataOf(responseId, ending);
    const job = await this.#services.jobs.open(call.incoming.caller, BACKGROUND_JOB, jobIdOf(responseId), data);
    try {
      if (!(await job.move('running'))) throw logUnavailable();
      await job.adopt(hold);
    } finally {
      job.handOver();
    }
  }

  /** The rest of the events. Whoever leaves them, or loses them, neither stops the response nor changes its charge. */
  follow(responseId: string, source: MeteredStream, first: Bytes): AnswerStream {
    const { relay, response } = source;
    const { call, target } = this.#plan;
    const { jobs } = this.#services;
    const result = { failed: true };
    call.incoming.cancellation.onCancel(() => response.abort('cancelled'));
    return derivedStream(result, async function* () {
      try {
        yield first;
        // A response may be queued for long, so only the bound on the whole stream applies.
        while (!source.isOver) yield await source.read();
      } catch {
        // The caller is told below how to go on.
      } finally {
        response.abort('cancelled');
      }
      const failure = relay.failure?.reported ? failureOf(target.providerName, relay.failure.failure) : undefined;
      if (!relay.complete && failure === undefined) return yield interruptionEvent();
      await jobs.hurry(call.labels.tenant, jobIdOf(responseId), SETTLE_WAIT_MS);
      result.failed = failure !== undefined;
      yield failure === undefined ? relay.finish() : relay.errorEvent(lateError(target.providerName, failure));
    });
  }

  async #dataOf(responseId: string, ending: BackgroundData['ending']): Promise<BackgroundData> {
    const { call, target, hold } = this.#plan;
    const { providerState, providerStateId } = call.request;
    const { tokensPerSecond } = target.pace;
    return {
      provider: target.providerName,
      providerModel: target.target.model,
      responseId,
      alias: call.alias.name,
      targetId: target.id,
      factors: storedFactors(priceFactorsAt(this.#plan)),
      rates: { input: hold.demand.inputRate, output: hold.demand.outputRate },
      estimate: { inputTokens: await this.#inputTokens, outputLimit: hold.outputLimit, tokensPerSecond },
      ending,
      conversationId: providerState === 'conversation' ? providerStateId : undefined,
    };
  }
}
