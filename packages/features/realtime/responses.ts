import { type CallError, gatewayError } from '../../base/errors.ts';
import type { JsonNode } from '../../base/json/node.ts';
import { type Fields, nodeOf } from '../../dialects/realtime/client-events.ts';
import { writeServerEvent } from '../../dialects/realtime/server-events.ts';
import { hasUnseenInput, outputLimitOf, speaks } from '../../dialects/realtime/settings.ts';
import { NO_TOKENS, sumOf, type Tokens } from '../../dialects/realtime/usage.ts';
import type { Caller } from '../../pipeline/callers/caller.ts';
import { CancelledError } from '../../pipeline/cancellation.ts';
import { totalsOf } from '../../pipeline/meter/hold.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';
import { Booking, labelOf } from './booking.ts';
import type { Checked } from './calls.ts';
import { checkModel } from './models.ts';
import { deferred, type SessionParts, sideCall, Unfinished } from './parts.ts';
import { responseDemand } from './prices.ts';
import { type ResponsePlan, RunningResponse } from './response.ts';
import { ofType } from './vendor-socket.ts';

/** The highest number that OpenAI takes as a limit. It stands for "inf", which no hold could cover. */
const DEFAULT_OUTPUT_TOKENS = 4_096;
const MAX_RUNNING_RESPONSES = 16;
/** A vendor that starts more responses than this unasked cannot be kept within a budget. */
const MAX_UNASKED_RESPONSES = 3;

interface Entry {
  response: RunningResponse;
  /** Resolves when the response is settled, and its call has ended. */
  finished: Promise<unknown>;
}

/** The beta's types in the SDK call the limit `max_response_output_tokens`, which OpenAI refuses in a response. */
function limited(event: JsonNode, outputLimit: number): Fields {
  const forced = { model: undefined, max_response_output_tokens: undefined, max_output_tokens: outputLimit };
  return { ...(event.value as Fields), response: { ...(event.get('response').value as Fields), ...forced } };
}

/** The responses of one session. Each is held for before the vendor hears of it. */
export class Responses {
  readonly #parts: SessionParts;
  readonly #running = new Map<string, Entry>();
  readonly #unfinished = new Unfinished();
  /** It has been asked for, and the vendor has not answered yet. */
  #starting: Entry | undefined;
  #unasked = 0;

  constructor(parts: SessionParts) {
    this.#parts = parts;
  }

  /** The response that is writing to the conversation. */
  get inBand(): RunningResponse | undefined {
    return [...this.#running.values()].find(({ response }) => response.plan.isInBand)?.response;
  }

  finished(): Promise<void> {
    return this.#unfinished.finished();
  }

  /** Resolves once the vendor has begun the response. Throws `CallError`. */
  async start(event: Fields): Promise<void> {
    const { socket, calls } = this.#parts;
    if (this.#running.size >= MAX_RUNNING_RESPONSES)
      throw gatewayError('overloaded', `A session may run ${MAX_RUNNING_RESPONSES} responses at once.`);
    const caller = await socket.caller();
    const place = socket.admit();
    // The event stays in memory until its response has ended.
    const bytes = Buffer.byteLength(JSON.stringify(event));
    const full = socket.grow(bytes);
    if (full !== undefined) {
      place.release();
      throw full;
    }
    const started = deferred<CallError | undefined>();
    const finished: Promise<void> = calls
      .run(caller, event, (checked) =>
        this.#run(
          checked,
          () => finished,
          () => started.resolve(undefined),
        ),
      )
      .then(({ answer }) => {
        socket.shrink(bytes);
        place.release();
        started.resolve('error' in answer ? answer.error : undefined);
      });
    this.#unfinished.add(finished);
    const error = await started.promise;
    if (error !== undefined) throw error;
  }

  cancel({ id }: RunningResponse): void {
    this.#parts.vendor.tell({ type: 'response.cancel', response_id: id });
  }

  cancelAll(): void {
    for (const { response } of this.#running.values()) this.cancel(response);
  }

  created(event: JsonNode): void {
    const id = event.get('response').get('id').asString() ?? '';
    if (this.#running.has(id)) return;
    const entry = this.#starting ?? this.#adopt();
    const wasAsked = entry === this.#starting;
    this.#starting = undefined;
    entry.response.id = id;
    this.#running.set(id, entry);
    if (!wasAsked) this.cancel(entry.response);
  }

  saw(type: string, event: JsonNode): void {
    this.#running.get(event.get('response_id').asString() ?? '')?.response.saw(type, event);
  }

  /** The caller gets the event once the response is settled. */
  done(event: JsonNode): RunningResponse {
    const id = event.get('response').get('id').asString() ?? '';
    const { response, finished } = this.#running.get(id) ?? this.#adopt();
    this.#running.delete(id);
    response.id = id;
    response.end(event.get('response'));
    this.#parts.outbox.push(finished.then(() => this.#withCharge(event, response)));
    return response;
  }

  /** The vendor will say no more. */
  lose(): void {
    for (const { response } of this.#running.values()) response.end(undefined);
    this.#running.clear();
  }

  async #run({ call, event, target }: Checked, finished: () => Promise<void>, onStart: () => void): Promise<string> {
    const { services, vendor, errors, settings } = this.#parts;
    const options = event.get('response');
    checkModel(options.get('model'), call, target, settings.session);
    const plan = this.#plan(options, call.incoming.caller, target);
    const order = { services, call, target, demand: responseDemand(plan.bound, target) };
    const booking = await Booking.reserve(order, call.patience?.maxWaitMs ?? 0);
    if (call.incoming.cancellation.isCancelled || vendor.isLost) {
      await booking.withdraw();
      throw new CancelledError();
    }
    const response = new RunningResponse(this.#parts, plan, booking);
    this.#starting = { response, finished: finished() };
    const reply = await vendor.ask(limited(event, booking.hold.outputLimit), ofType('response.created'));
    this.#starting = undefined;
    if (reply.answer === undefined) response.end(undefined);
    if (reply.refusal !== undefined) {
      const error = errors.errorIn(reply.refusal);
      await booking.release({ status: 'failed', errorCode: labelOf(error.code) });
      throw error;
    }
    onStart();
    const answer = await response.settle();
    if (answer !== undefined) return JSON.stringify(answer.value);
    throw gatewayError('provider_stream_failed', `The provider "${target.providerName}" did not finish a response.`);
  }

  #plan(options: JsonNode, caller: Caller, target: Target): ResponsePlan {
    const { settings, conversation } = this.#parts;
    const { session } = settings;
    const asked = outputLimitOf(options) ?? outputLimitOf(session) ?? Infinity;
    const outputTokens = Math.min(
      Number.isFinite(asked) ? asked : DEFAULT_OUTPUT_TOKENS,
      target.maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS,
      caller.keySettings.maxOutputTokens ?? Infinity,
    );
    const isInBand = options.get('conversation').value !== 'none';
    const readsConversation = !options.get('input').present;
    settings.hasUnseenInput ||= isInBand && hasUnseenInput(options);
    const bound = {
      input: sumOf(conversation.preamble(session, options), this.#inputOf(options.get('input'))),
      hasUnseenInput: settings.hasUnseenInput || hasUnseenInput(options),
      outputTokens,
      speaks: speaks(options) ?? speaks(session) ?? true,
    };
    return { bound, isInBand, readsConversation, bytesPerSecond: settings.bytesPerSecond('output', options) };
  }

  /** Before it begins the response, the vendor may commit more sound, and finish the response that is running. */
  #inputOf(items: JsonNode): Tokens {
    const { settings, conversation, audio } = this.#parts;
    const running = this.inBand;
    const kind = running?.plan.bound.speaks ? 'audio' : 'text';
    const unfinished = { ...NO_TOKENS, [kind]: running?.booking.hold.outputLimit ?? 0 };
    const uncommitted = conversation.uncommitted(audio.uncommittedSeconds, settings.turnsPerSecond);
    const whole = sumOf(conversation.tokens, uncommitted, unfinished);
    if (!items.present) return whole;
    const add = (sum: Tokens, item: JsonNode): Tokens =>
      sumOf(sum, conversation.item(item, settings.bytesPerSecond('input'), whole));
    return items.asArray().reduce(add, NO_TOKENS);
  }

  /** Puts a response that nobody asked for on the books. */
  #adopt(): Entry {
    const { services, opening, vendor } = this.#parts;
    const { target } = vendor;
    const call = sideCall(this.#parts, opening.incoming.caller, { step: 'unasked' });
    const plan = this.#plan(nodeOf({}), call.incoming.caller, target);
    const booking = Booking.unheld({ services, call, target, demand: responseDemand(plan.bound, target) });
    const response = new RunningResponse(this.#parts, plan, booking);
    const finished = response.settle();
    this.#unfinished.add(finished);
    const provider = target.providerName;
    services.logger.warn({ requestId: call.labels.requestId, provider }, 'a provider started a response unasked');
    if (++this.#unasked > MAX_UNASKED_RESPONSES)
      this.#parts.end(
        gatewayError('provider_stream_failed', `The provider "${provider}" keeps starting responses unasked.`),
      );
    return { response, finished };
  }

  /** A socket has no headers, so what they would say goes into the event. */
  #withCharge(event: JsonNode, { booking }: RunningResponse): string {
    const { labels, meter } = booking.order.call;
    (event.value as Fields).tollgate = {
      ...this.#parts.calls.takeNotes(),
      'x-request-id': labels.requestId,
      'x-tollgate-cost-micros': String(totalsOf(meter.charges).costMicros),
    };
    return writeServerEvent(event);
  }
}
