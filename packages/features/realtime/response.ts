import type { JsonNode } from '../../base/json/node.ts';
import type { Ending, MeteredUsage } from '../../contracts/calls.ts';
import { secondsOf } from '../../dialects/realtime/settings.ts';
import { NO_TOKENS, type ResponseUsage, responseUsageOf, type Tokens } from '../../dialects/realtime/usage.ts';
import { tokensOfText } from '../../dialects/shared/token-estimate.ts';
import { logUnavailable } from '../../pipeline/refusals.ts';
import { type Booking, labelOf } from './booking.ts';
import { deferred, type SessionParts } from './parts.ts';
import { type Bound, priceResponse, withinContext } from './prices.ts';

const AUDIO_DELTAS = new Set(['response.output_audio.delta', 'response.audio.delta']);

const STATUSES = new Map<unknown, Ending['status']>([
  ['cancelled', 'aborted'],
  ['failed', 'failed'],
]);

export interface ResponsePlan {
  bound: Bound;
  /** It writes to the session's conversation. Otherwise it is out of band. */
  isInBand: boolean;
  /** It reads the session's conversation, and no input of its own. */
  readsConversation: boolean;
  /** The rate of its speech, in the format that it asked for. */
  bytesPerSecond: number;
}

/** One response, from its hold to its settlement. */
export class RunningResponse {
  readonly plan: ResponsePlan;
  readonly booking: Booking;
  /** The vendor's id, once it has said that it has begun. */
  id: string | undefined;
  spokenSeconds = 0;
  readonly #parts: SessionParts;
  readonly #ended = deferred<JsonNode | undefined>();
  #silence: NodeJS.Timeout;
  #firstSoundAt: number | undefined;
  #textTokens = 0;
  #errorCode: string | undefined;

  constructor(parts: SessionParts, plan: ResponsePlan, booking: Booking) {
    this.#parts = parts;
    this.plan = plan;
    this.booking = booking;
    this.#silence = this.#watchFor('firstToken');
  }

  /** How much of its speech the caller has yet to play. */
  get unplayedMs(): number {
    return Math.max(this.spokenSeconds * 1_000 - (performance.now() - (this.#firstSoundAt ?? 0)), 0);
  }

  /** Counts what an event shows, in case no usage is ever reported. */
  saw(type: string, event: JsonNode): void {
    this.#silence.refresh();
    const delta = event.get('delta').asString();
    if (delta === undefined) return;
    if (!this.#hasShownOutput) {
      this.booking.sawContent();
      clearTimeout(this.#silence);
      this.#silence = this.#watchFor('betweenTokens');
    }
    if (!AUDIO_DELTAS.has(type)) this.#textTokens += tokensOfText(delta);
    else {
      this.#firstSoundAt ??= performance.now();
      this.spokenSeconds += secondsOf(delta, this.plan.bytesPerSecond);
    }
  }

  /** `response` is from `response.done`, and undefined if that will never come. */
  end(response: JsonNode | undefined): void {
    clearTimeout(this.#silence);
    this.#ended.resolve(response);
    if (response === undefined) return;
    const { conversation, errors } = this.#parts;
    this.#errorCode = errors.scrub(response.get('status_details'));
    const usage = responseUsageOf(response);
    if (usage !== undefined && this.plan.readsConversation) conversation.correct(this.plan.bound.input, usage.input);
    if (this.plan.isInBand) conversation.add(usage?.output ?? this.#shown);
  }

  /** Waits for the end and settles. Gives the vendor's last word on the response, if there was one. */
  async settle(): Promise<JsonNode | undefined> {
    const response = await this.#ended.promise;
    const ending = await this.#endingOf(response);
    const usage = response && responseUsageOf(response);
    const { booking } = this;
    // A vendor reports zeros for a response that failed or was cancelled before it began.
    const isUnbilled = response !== undefined && !usage && ending.status !== 'ok' && !this.#hasShownOutput;
    if (isUnbilled) await booking.release(ending);
    else if (!(await booking.settle(ending, this.#used(usage)))) this.#parts.end(logUnavailable());
    return response;
  }

  #watchFor(timeout: 'firstToken' | 'betweenTokens'): NodeJS.Timeout {
    const ms = this.booking.order.target.provider.timeouts[timeout];
    return this.#parts.vendor.dropAfter(ms, 'fell silent in the middle of a response');
  }

  get #shown(): Tokens {
    const { outputLimit } = this.booking.hold;
    const audio = Math.min(this.#parts.conversation.spoken(this.spokenSeconds).audio, outputLimit);
    return { ...NO_TOKENS, audio, text: Math.min(this.#textTokens, outputLimit - audio) };
  }

  get #hasShownOutput(): boolean {
    return this.#textTokens + this.spokenSeconds > 0;
  }

  #used(reported: ResponseUsage | undefined): MeteredUsage {
    const { target } = this.booking.order;
    const input = withinContext({ ...this.plan.bound, hasUnseenInput: false }, target);
    const likely = { input, cached: NO_TOKENS, output: this.#shown };
    return priceResponse(reported ?? likely, target, reported === undefined);
  }

  async #endingOf(response: JsonNode | undefined): Promise<Ending> {
    const { services, settings } = this.#parts;
    const { incoming } = this.booking.order.call;
    const lost: Ending = incoming.cancellation.isCancelled
      ? { status: 'aborted' }
      : { status: 'failed', errorCode: 'provider_stream_failed' };
    return {
      ...(response === undefined
        ? lost
        : { status: STATUSES.get(response.get('status').value) ?? 'ok', errorCode: labelOf(this.#errorCode) }),
      providerRequestId: labelOf(this.id),
      reportedModel: labelOf(settings.session.get('model').asString()),
      requestDigest: await services.digests.ofRequest(incoming.body),
    };
  }
}
