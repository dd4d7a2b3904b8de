/** Takes a session and its events through the pipeline, for the alias's rules, the data policy and the owners of ids. */
import { gatewayError } from '../../base/errors.ts';
import type { JsonNode } from '../../base/json/node.ts';
import { type Fields, nodeOf } from '../../dialects/realtime/client-events.ts';
import type { Handler, Incoming, ModelCall } from '../../pipeline/call.ts';
import type { Caller } from '../../pipeline/callers/caller.ts';
import { Cancellation } from '../../pipeline/cancellation.ts';
import { type Operation, taskOperation } from '../../pipeline/operations/operation.ts';
import { newOutcome, type Outcome } from '../../pipeline/outcome.ts';
import { errorAnswer } from '../../pipeline/refusals.ts';
import { newRequestId } from '../../pipeline/request-id.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';
import { shownId } from '../../pipeline/resolve/shown-id.ts';
import type { FeatureContext } from '../feature.ts';
import type { SocketRequest } from '../socket-api.ts';

/** A cache, a cascade or the tool loop cannot stand in for a vendor that keeps the conversation. */
const REALTIME: Operation = {
  ...taskOperation('realtime', 'realtime', 'Talk with a model'),
  phases: ['entry', 'admission', 'content'],
};

type CallContext = Pick<FeatureContext, 'pipeline' | 'services'>;

/** An event that the stages have let through. */
export interface Checked {
  call: ModelCall;
  /** As the data policy has left it. */
  event: JsonNode;
  /** The session's target, with its present price. */
  target: Target;
}

/** `serve` takes the place of failover, and may throw. Never rejects. */
export async function handleCall(
  { pipeline: pipelineOf, services }: CallContext,
  incoming: Omit<Incoming, 'operation'>,
  serve: Handler,
): Promise<Outcome> {
  const pipeline = pipelineOf();
  const inPlaceOfAttempts: Handler = (call) =>
    serve(call).catch((thrown) => newOutcome(call.meter, errorAnswer(services, call, thrown)));
  const whole = { ...incoming, operation: REALTIME, inPlaceOfAttempts };
  try {
    return await pipeline.handle(whole);
  } finally {
    pipeline.release(whole);
  }
}

function checked(call: ModelCall, { providerName, target: { model }, id }: Target): Checked {
  const target = call.targets.find((each) => each.providerName === providerName && each.target.model === model);
  if (target === undefined) {
    const message = `This session is at ${shownId(id)}, to which "${call.alias.name}" cannot send this event. Open a new session.`;
    throw gatewayError('invalid_request', message);
  }
  const { model: _alias, ...event } = call.request.body.decoded.value as Fields;
  return { call, event: nodeOf(event), target };
}

/** The calls of one open session. Each has an id of its own, and the labels of the session's headers. */
export class SessionCalls {
  readonly #context: CallContext;
  readonly #request: SocketRequest;
  readonly #alias: string;
  readonly #target: Target;
  /** Each call has its own, since listeners on the socket's would stay for the whole session. */
  readonly #cancellations = new Set<Cancellation>();
  #notes: Record<string, string> = {};

  constructor(context: CallContext, request: SocketRequest, alias: string, target: Target) {
    this.#context = context;
    this.#request = request;
    this.#alias = alias;
    this.#target = target;
    request.cancellation.onCancel(() => {
      for (const cancellation of this.#cancellations) cancellation.cancel();
    });
  }

  /** `serve` gives the answer that a data policy may keep. Never rejects. */
  async run(caller: Caller, event: Fields, serve: (checked: Checked) => Promise<string>): Promise<Outcome> {
    const { headers } = this.#request;
    const cancellation = new Cancellation();
    if (this.#request.cancellation.isCancelled) cancellation.cancel();
    this.#cancellations.add(cancellation);
    const answer: Handler = async (call) => {
      const passed = checked(call, this.#target);
      return newOutcome(call.meter, { body: await serve(passed) }, [], { target: passed.target });
    };
    const body = Buffer.from(JSON.stringify({ ...event, model: this.#alias }));
    const incoming = { requestId: newRequestId(), caller, headers, cancellation, body };
    const outcome = await handleCall(this.#context, incoming, answer);
    this.#cancellations.delete(cancellation);
    this.note(outcome);
    return outcome;
  }

  /** For an event that costs nothing by itself. Throws `CallError`. */
  async check(caller: Caller, event: Fields, serve: (checked: Checked) => Promise<void>): Promise<void> {
    const { answer } = await this.run(caller, event, (passed) => serve(passed).then(() => '{}'));
    if ('error' in answer) throw answer.error;
  }

  note({ notes }: Outcome): void {
    for (const [name, value] of Object.entries(notes ?? {})) {
      const values = new Set([...(this.#notes[name]?.split(',') ?? []), ...value.split(',')]);
      this.#notes[name] = name === 'x-tollgate-redacted' ? [...values].sort().join(',') : value;
    }
  }

  /** What the features would have said in headers since this was last called. */
  takeNotes(): Record<string, string> {
    const notes = this.#notes;
    this.#notes = {};
    return notes;
  }
}
