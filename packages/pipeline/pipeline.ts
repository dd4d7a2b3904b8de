import type { CallLabels } from '../contracts/calls.ts';
import type { Handler, Incoming, ModelCall, Services, Stage } from './call.ts';
import { callerCaps } from './callers/caps.ts';
import { labelsOf } from './callers/labels.ts';
import { countInput } from './count-input.ts';
import { Failover } from './failover.ts';
import { Meter } from './meter/meter.ts';
import { OPERATIONS, type Operation, type Phase } from './operations.ts';
import { derivedStream, newOutcome, type Outcome } from './outcome.ts';
import { CallQueue, patienceOf, withWaitNoted } from './queue/queue.ts';
import { asCallError, errorAnswer } from './refusals.ts';
import { eligibleTargets } from './resolve/eligible.ts';
import { checkAllowed, findAlias } from './resolve/routes.ts';

/** One feature's stages. */
export type Stages = Partial<Record<Phase, Stage[]>>;

/** What is known of a request so far. A refusal is recorded under it. */
interface Resolved {
  labels: CallLabels;
  call?: ModelCall;
}

/** Takes a request from its caller to its settlement. HTTP and Kafka share it. */
export class Pipeline {
  readonly #services: Services;
  readonly #queue: CallQueue;
  readonly #handlers = new Map<Operation, Handler>();

  /** Within a phase, the stages of an earlier feature run outside those of a later one. */
  constructor(services: Services, features: Stages[]) {
    this.#services = services;
    this.#queue = new CallQueue(services);
    const failover = new Failover(services, this.#queue);
    const all: Stages[] = [...features, { admission: [callerCaps] }];
    for (const operation of Object.values(OPERATIONS)) {
      const last: Handler = operation.isMetered
        ? (call) => failover.handle(call)
        : (call) => countInput(services, call);
      const stages = operation.phases.flatMap((phase) => all.flatMap((feature) => feature[phase] ?? []));
      this.#handlers.set(
        operation,
        stages.reduceRight<Handler>((next, stage) => this.#handlerOf(stage, next), last),
      );
    }
  }

  /** Never rejects. Read a stream to its end, or cancel the request. */
  async handle(incoming: Incoming): Promise<Outcome> {
    const { requestId, caller, operation } = incoming;
    const startedAt = performance.now();
    const meter = new Meter(this.#services, caller);
    const resolved: Resolved = { labels: { requestId, tenant: caller.tenant, key: caller.key } };
    let outcome: Outcome;
    try {
      outcome = await (this.#handlers.get(operation) as Handler)(this.#resolve(incoming, meter, resolved));
    } catch (thrown) {
      outcome = newOutcome(meter, { error: asCallError(thrown, this.#services.logger, requestId) });
    }
    const patience = resolved.call?.patience;
    if (patience !== undefined) outcome = withWaitNoted(outcome, patience);
    const report = (status: number, errorCode?: string): void => {
      const endedAt = performance.now();
      this.#services.events.emit('requestEnded', {
        incoming,
        call: resolved.call,
        outcome,
        startedAt,
        endedAt,
        status,
        errorCode,
      });
    };
    const { answer } = outcome;
    if ('body' in answer) report(200);
    else if ('error' in answer) {
      if (operation.isMetered) meter.recordRefusal(resolved.labels, answer.error.code);
      report(answer.error.status, answer.error.code);
    } else {
      const stream = derivedStream(answer.stream, async function* () {
        try {
          yield* answer.stream;
        } finally {
          report(200, answer.stream.failed ? 'stream_failed' : undefined);
        }
      });
      return { ...outcome, answer: { stream } };
    }
    return outcome;
  }

  /** Gives each waiting call its last try at once, so that a drain need not wait for the queue. */
  closeQueue(): void {
    this.#queue.close();
  }

  /** Reads the request, and finds its alias and the targets that may serve it. */
  #resolve(incoming: Incoming, meter: Meter, resolved: Resolved): ModelCall {
    const { requestId, caller, headers, operation } = incoming;
    const { routes } = this.#services.current;
    const request = operation.read(incoming.body, headers);
    const labels = labelsOf(this.#services, requestId, caller, headers, request.user);
    resolved.labels = labels;
    const alias = findAlias(routes, caller, request.model);
    labels.model = alias.name;
    checkAllowed(routes, caller, alias);
    const call: ModelCall = {
      incoming,
      meter,
      arrivedAt: this.#services.clock(),
      request,
      routes,
      alias,
      targets: [],
      labels,
      patience: patienceOf(incoming),
    };
    resolved.call = call;
    call.targets = eligibleTargets(call);
    return call;
  }

  /** Turns what a stage throws into an outcome, so that the stages above it can add to that. */
  #handlerOf(stage: Stage, next: Handler): Handler {
    return (call) => {
      const refuse = (thrown: unknown): Outcome => newOutcome(call.meter, errorAnswer(this.#services, call, thrown));
      try {
        return stage(call, next).catch(refuse);
      } catch (thrown) {
        return Promise.resolve(refuse(thrown));
      }
    };
  }
}
