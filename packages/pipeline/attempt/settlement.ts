import { cleanLabel } from '../../base/text.ts';
import type { Ending, MeteredUsage } from '../../contracts/calls.ts';
import { MAX_TOKENS, type Usage } from '../../contracts/usage.ts';
import { DIALECTS } from '../../dialects/registry.ts';
import type { AnswerFacts, Exchange, HeaderMap, StreamRelay } from '../../dialects/wire.ts';
import type { ModelCall, Services } from '../call.ts';
import { costOfAttempt, type Hold } from '../meter/hold.ts';
import { type PricedCall, priceUsage } from '../meter/price.ts';
import type { Target } from '../resolve/routes.ts';

const REQUEST_ID_HEADERS = ['x-request-id', 'request-id', 'x-amzn-requestid', 'apim-request-id'];

/** The hold counts a token for each byte, and text has about this many bytes in one. */
const BYTES_PER_TOKEN = 4;

export interface AttemptPlan {
  call: ModelCall;
  target: Target;
  exchange: Exchange;
  hold: Hold;
  /** Reports a stream that broke after its first content, when it was too late to try elsewhere. */
  onLateFailure(): void;
}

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

/** A Settle with a count out of bounds would be rejected, and its call left to expire. */
function bounded(usage: Usage): Usage {
  const isSound = (count: number | undefined): boolean =>
    count === undefined || (Number.isInteger(count) && count >= 0 && count <= MAX_TOKENS);
  if (Object.values(usage).every(isSound)) return usage;
  const counts = Object.entries(usage).map(([name, count]) => [
    name,
    Math.min(Math.max(Math.ceil(count || 0), 0), MAX_TOKENS),
  ]);
  return Object.fromEntries(counts);
}

/** Works out what one attempt used, has the meter end its hold exactly once, and tells the observers. */
export class Settlement {
  readonly #services: Services;
  readonly #call: ModelCall;
  readonly #target: Target;
  readonly #hold: Hold;
  readonly #priced: PricedCall;
  readonly #startedAt = performance.now();
  #firstContentAt: number | undefined;
  #digest: Promise<string> | undefined;
  #closing: Promise<boolean> | undefined;

  constructor(services: Services, { call, target, exchange, hold }: AttemptPlan) {
    this.#priced = { request: call.request, target, exchange };
    this.#services = services;
    this.#call = call;
    this.#target = target;
    this.#hold = hold;
  }

  /** Call it once the request is on its way, so that the digest is taken while the provider works. */
  takeDigest(): Promise<string> {
    this.#digest ??= this.#services.digests.ofRequest(this.#call.incoming.body);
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

  /** Charges the reported usage, or else the whole hold. Says whether the answer may complete. */
  settle(verdict: Verdict): Promise<boolean> {
    const usage = verdict.facts?.usage;
    this.#closing ??= this.#close(verdict, true, usage && this.#price(usage, verdict.facts, false));
    return this.#closing;
  }

  /** Charges a stream that was cut short: its input, and the output seen so far. */
  settlePartial(verdict: Verdict, { facts, outputTokensSeen }: StreamRelay): Promise<boolean> {
    const inputTokens = facts.usage?.inputTokens || Math.ceil(this.#hold.demand.inputTokens / BYTES_PER_TOKEN);
    const outputTokens = Math.max(facts.usage?.outputTokens ?? 0, outputTokensSeen);
    this.#closing ??= this.#close(
      { ...verdict, facts },
      true,
      this.#price({ ...facts.usage, inputTokens, outputTokens }, facts, true),
    );
    return this.#closing;
  }

  #price(reported: Usage, facts: AnswerFacts | undefined, estimated: boolean): MeteredUsage {
    return Object.assign(priceUsage(this.#priced, bounded(reported), facts), { estimated });
  }

  #endingOf({ status, errorCode, facts, headers }: Verdict, latencyMs: number, requestDigest: string): Ending {
    let providerRequestId: string | undefined;
    for (const name of REQUEST_ID_HEADERS) providerRequestId ??= optionalLabel(headers?.[name]);
    return {
      status,
      errorCode: optionalLabel(errorCode),
      providerRequestId: providerRequestId ?? optionalLabel(facts?.id),
      responseId: DIALECTS[this.#call.request.dialect].chat?.storesAnswers ? optionalLabel(facts?.id) : undefined,
      reportedModel: optionalLabel(facts?.model),
      serviceTier: optionalLabel(facts?.serviceTier),
      latencyMs,
      requestDigest,
    };
  }

  async #close(verdict: Verdict, isBilled: boolean, used: MeteredUsage | undefined): Promise<boolean> {
    const call = this.#call;
    const endedAt = performance.now();
    const providerMs = endedAt - this.#startedAt;
    const ending = this.#endingOf(verdict, Math.round(providerMs), await this.takeDigest());
    const result = { ending, used, providerMs };
    const closed = isBilled
      ? call.meter.settle(this.#hold, result)
      : call.meter.release(this.#hold, result).then(() => true);
    this.#services.events.emit('attemptEnded', {
      call,
      target: this.#target,
      startedAt: this.#startedAt,
      firstContentAt: this.#firstContentAt,
      endedAt,
      ending,
      used,
      providerMs,
      costMicros: isBilled ? costOfAttempt(this.#hold, used) : 0,
      estimated: isBilled && used?.estimated !== false,
    });
    return closed;
  }
}
