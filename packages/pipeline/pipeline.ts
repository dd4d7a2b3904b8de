import { CallError } from '../base/errors.ts';
import { Turns } from '../base/turns.ts';
import type { CallLabels } from '../contracts/calls.ts';
import type { Handler, Incoming, ModelCall, Services, Stage } from './call.ts';
import { callerCaps } from './callers/caps.ts';
import { CallerGate } from './callers/gate.ts';
import { labelsOf } from './callers/labels.ts';
import { watchOnlyTenant } from './callers/only-tenant.ts';
import { CancelledError } from './cancellation.ts';
import { countInput } from './count-input.ts';
import { countRates } from './count-rates.ts';
import { Failover } from './failover.ts';
import { RefusalLog } from './floods/refusal-log.ts';
import { FloodScreen } from './floods/screen.ts';
import { HeapShares } from './heap.ts';
import { Meter, type MeterParts } from './meter/meter.ts';
import type { Operation, Phase } from './operations/operation.ts';
import { derivedStream, newOutcome, type Outcome } from './outcome.ts';
import { CallQueue, patienceOf, withWaitNoted } from './queue/queue.ts';
import { asCallError, errorAnswer } from './refusals.ts';
import { eligibleTargets } from './resolve/eligible.ts';
import { checkAllowed, findAlias } from './resolve/routes.ts';

/** Reading a larger body keeps the event loop long enough that tenants must take turns at it. */
const LARGE_BODY_BYTES = 128 * 1024;

/** After large bodies, everything else gets as long as they took, up to this. A whole small call needs less. */
const MAX_REST_MS = 50;

/** One feature's stages. */
export type Stages = Partial<Record<Phase, Stage[]>>;

/** What is known of a request so far. A refusal is recorded under it. */
interface Resolved {
  labels: CallLabels;
  call?: ModelCall;
}

/** A plan skips the stages that trace a call, and those that answer without a model or call several. */
const PLANNED_PHASES: readonly Phase[] = ['admission', 'content', 'modelCall'];

/** Where a plan would make its first attempt, the stages above get this, and treat it as they do any final error. */
const PLANNED = new CallError(200, 'planned', 'The call was only planned.');

/** Takes a request from its caller to its settlement. HTTP and Kafka share it. */
export class Pipeline {
  readonly gate: CallerGate;
  /** Whether the gateway has only one tenant, which then need leave nothing for others. */
  readonly hasOneTenant: () => boolean;
  readonly #services: Services;
  readonly #refusals: RefusalLog;
  readonly #meterParts: MeterParts;
  readonly #largeBodies = new Turns({ restMs: (busyMs) => (this.hasOneTenant() ? 0 : Math.min(busyMs, MAX_REST_MS)) });
  readonly #heap: HeapShares;
  readonly #queue: CallQueue;
  readonly #assemble: (operation: Operation) => Handler;
  readonly #handlers = new Map<Operation, Handler>();
  readonly #planningStages: (operation: Operation) => Stage[];

  /** Within a phase, the stages of an earlier feature run outside those of a later one. */
  constructor(services: Services, features: Stages[]) {
    this.#services = services;
    const { client, directory } = services;
    this.hasOneTenant = watchOnlyTenant(directory);
    this.#refusals = new RefusalLog(services);
    this.#meterParts = {
      client,
      directory,
      floods: { log: this.#refusals, screen: new FloodScreen(services, this.#refusals) },
    };
    this.gate = new CallerGate(services, this.#refusals);
    this.#queue = new CallQueue(services);
    const failover = new Failover(services, this.#queue);
    this.#heap = new HeapShares(this.hasOneTenant);
    const ofHeap: Stages = { entry: [this.#heap.stage], request: [this.#heap.stage] };
    const ofCounts: Stages = { entry: [countRates(services, this.gate)] };
    this.#assemble = (operation) => {
      const all: Stages[] = [...features, ofHeap, operation.isMetered ? { admission: [callerCaps] } : ofCounts];
      const last: Handler = operation.isMetered
        ? (call) => call.incoming.inPlaceOfAttempts?.(call) ?? failover.handle(call)
        : (call) => countInput(services, call);
      const stages = operation.phases.flatMap((phase) => all.flatMap((feature) => feature[phase] ?? []));
      return this.#chain(stages, last);
    };
    this.#planningStages = ({ phases }) => [
      this.#heap.stage,
      ...phases
        .filter((phase) => PLANNED_PHASES.includes(phase))
        .flatMap((phase) => features.flatMap((feature) => feature[phase] ?? [])),
    ];
  }

  /** Never rejects. Read a stream to its end, or cancel the request, and then call `release`. */
  async handle(incoming: Incoming): Promise<Outcome> {
    const { requestId, caller, operation } = incoming;
    const startedAt = performance.now();
    const meter = new Meter(this.#meterParts, caller);
    const resolved: Resolved = { labels: { requestId, tenant: caller.tenant, key: caller.key } };
    let outcome: Outcome;
    try {
      outcome = await (incoming.body.length < LARGE_BODY_BYTES
        ? this.#start(incoming, meter, resolved)
        : this.#startInTurn(incoming, meter, resolved));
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

  /**
   * Gives a function that takes a request through every check and edit, and stops before the first attempt. It gives the
   * call as failover would get it, or throws `CallError`. It holds no money, and leaves no row.
   */
  planner(operation: Operation): (request: Omit<Incoming, 'operation'>) => Promise<ModelCall> {
    const planned = new WeakMap<Incoming, ModelCall>();
    const handler = this.#chain(this.#planningStages(operation), async (call) => {
      planned.set(call.incoming, call);
      return newOutcome(call.meter, { error: PLANNED });
    });
    return async (request) => {
      const { requestId, caller, body, headers, cancellation } = request;
      const incoming: Incoming = { requestId, operation, caller, body, headers, cancellation, isPlanned: true };
      const resolved: Resolved = { labels: { requestId, tenant: caller.tenant, key: caller.key } };
      try {
        const { answer } = await handler(this.#resolve(incoming, new Meter(this.#meterParts, caller), resolved));
        const call = planned.get(incoming);
        if ('error' in answer && answer.error !== PLANNED) throw answer.error;
        if (call === undefined) throw new Error('A stage answered a call that was only planned.');
        return call;
      } finally {
        this.release(incoming);
      }
    };
  }

  /** Puts a refusal in the ledger, for a request that no cell has refused. */
  recordRefusal(labels: CallLabels, errorCode: string): void {
    this.#refusals.record(labels, errorCode);
  }

  /** Gives back the request's share of the heap. It stays in memory until its answer has been sent or dropped. */
  release(incoming: Incoming): void {
    this.#heap.release(incoming);
  }

  /** Gives each waiting call its last try at once, so that a drain need not wait for the queue. */
  closeQueue(): void {
    this.#queue.close();
  }

  /** Writes the counts of refusals that are still in memory. Call it after the last request, while the log is open. */
  stop(): Promise<void> {
    return this.#refusals.flush();
  }

  #start(incoming: Incoming, meter: Meter, resolved: Resolved): Promise<Outcome> {
    const { operation } = incoming;
    let handler = this.#handlers.get(operation);
    if (handler === undefined) {
      handler = this.#assemble(operation);
      this.#handlers.set(operation, handler);
    }
    return handler(this.#resolve(incoming, meter, resolved));
  }

  /** The turn lasts until the call first waits for something, so its promise is handed out in a wrapper. */
  async #startInTurn(incoming: Incoming, meter: Meter, resolved: Resolved): Promise<Outcome> {
    const { outcome } = await this.#largeBodies.run(incoming.caller.tenant, () => {
      if (incoming.cancellation.isCancelled) throw new CancelledError();
      return { outcome: this.#start(incoming, meter, resolved) };
    });
    return outcome;
  }

  /** Reads the request, and finds its alias and the targets that may serve it. */
  #resolve(incoming: Incoming, meter: Meter, resolved: Resolved): ModelCall {
    const { requestId, caller, headers, operation } = incoming;
    const { routes } = this.#services.current;
    const request = operation.read(incoming.body, headers, incoming.form);
    if (request.stream) incoming.watcher?.expect(request);
    const labels = labelsOf(this.#services, requestId, caller, headers, request.user);
    resolved.labels = labels;
    const alias = findAlias(routes, caller, request.model, request.dialect);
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

  #chain(stages: Stage[], last: Handler): Handler {
    return stages.reduceRight<Handler>((next, stage) => this.#handlerOf(stage, next), last);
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
