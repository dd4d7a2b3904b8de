import { ROOT_CONTEXT, type Span, SpanKind, SpanStatusCode, type Tracer, trace } from '@opentelemetry/api';
import { type IdGenerator, RandomIdGenerator } from '@opentelemetry/sdk-trace';
import { succeedsWithin } from '../../../base/waiting.ts';
import type { AttemptReport, Handler, Incoming, ModelCall, RequestReport, Services } from '../../../pipeline/call.ts';
import type { Cancellation } from '../../../pipeline/cancellation.ts';
import { type Outcome, withNotes } from '../../../pipeline/outcome.ts';
import { resultOf } from '../results.ts';
import type { TraceSettings } from '../settings.ts';
import { attemptAttributes, requestAttributes } from './attributes.ts';
import { readTraceContext, type Tracing, traceHeaders } from './context.ts';
import { newProvider } from './provider.ts';

const FLUSH_WAIT_MS = 5_000;

interface OpenRequest {
  span: Span;
  /** What the next attempt sends, with the id that its span will get. */
  headers: Record<string, string>;
  /** Empty if the request is not sampled. */
  nextAttemptId: string;
}

/** An attempt's span is made when it ends, under the id that the provider was already told. */
class PresetIds implements IdGenerator {
  readonly random = new RandomIdGenerator();
  preset: string | undefined;

  generateTraceId(): string {
    return this.random.generateTraceId();
  }

  generateSpanId(): string {
    const id = this.preset ?? this.random.generateSpanId();
    this.preset = undefined;
    return id;
  }
}

function markError(span: Span, type: string | undefined, isFailure: boolean): void {
  span.setAttributes({ 'error.type': type });
  if (isFailure) span.setStatus({ code: SpanStatusCode.ERROR });
}

class Spans {
  readonly #tracer: Tracer;
  readonly #ids: PresetIds;
  /** The cancellation is the one object that all the calls of a request share. */
  readonly #requests = new WeakMap<Cancellation, OpenRequest>();

  constructor(tracer: Tracer, ids: PresetIds) {
    this.#tracer = tracer;
    this.#ids = ids;
  }

  async handle(call: ModelCall, next: Handler): Promise<Outcome> {
    const { incoming, alias } = call;
    const span = this.#startRequest(incoming, `request ${alias.name}`);
    const state = readTraceContext(incoming.headers)?.state;
    const request = { span, headers: traceHeaders({ ...span.spanContext(), state }), nextAttemptId: '' };
    this.#requests.set(incoming.cancellation, request);
    if (!span.isRecording()) return next({ ...call, providerHeaders: request.headers });
    this.#prepareAttempt(request);
    const outcome = await next({ ...call, providerHeaders: request.headers });
    return withNotes(outcome, { 'x-tollgate-trace-id': span.spanContext().traceId });
  }

  traceIdOf({ cancellation, headers }: Incoming): string | undefined {
    return (this.#requests.get(cancellation)?.span.spanContext() ?? readTraceContext(headers))?.traceId;
  }

  attemptEnded(report: AttemptReport): void {
    const { call, target, ending } = report;
    const request = this.#requests.get(call.incoming.cancellation);
    if (request === undefined || request.nextAttemptId === '') return;
    this.#ids.preset = request.nextAttemptId;
    const span = this.#tracer.startSpan(
      `${call.incoming.operation.activity} ${target.target.model}`,
      { kind: SpanKind.CLIENT, startTime: report.startedAt, attributes: attemptAttributes(report) },
      trace.setSpan(ROOT_CONTEXT, request.span),
    );
    markError(span, ending.errorCode, ending.status !== 'ok' && ending.status !== 'aborted');
    span.end(report.endedAt);
    this.#prepareAttempt(request);
  }

  requestEnded(report: RequestReport): void {
    const { incoming, startedAt } = report;
    // A request that was refused before its stages ran has no span yet.
    const span = this.#requests.get(incoming.cancellation)?.span ?? this.#startRequest(incoming, 'request', startedAt);
    const result = resultOf(report);
    span.setAttributes(requestAttributes(report, result));
    markError(span, report.errorCode, result === 'failed');
    span.end(report.endedAt);
  }

  #startRequest({ headers }: Incoming, name: string, startTime = performance.now()): Span {
    const parent = readTraceContext(headers);
    const context = parent ? trace.setSpanContext(ROOT_CONTEXT, { ...parent, isRemote: true }) : ROOT_CONTEXT;
    return this.#tracer.startSpan(name, { kind: SpanKind.SERVER, startTime }, context);
  }

  #prepareAttempt(request: OpenRequest): void {
    const spanId = this.#ids.random.generateSpanId();
    request.nextAttemptId = spanId;
    Object.assign(request.headers, traceHeaders({ ...request.span.spanContext(), spanId }));
  }
}

export async function exportSpans({ events, logger }: Services, settings: TraceSettings): Promise<Tracing> {
  const ids = new PresetIds();
  const provider = await newProvider(settings, ids, logger);
  const spans = new Spans(provider.getTracer('tollgate'), ids);
  events.on('attemptEnded', (report) => spans.attemptEnded(report));
  events.on('requestEnded', (report) => spans.requestEnded(report));
  return {
    stage: (call, next) => spans.handle(call, next),
    traceIdOf: (incoming) => spans.traceIdOf(incoming),
    async stop() {
      if (!(await succeedsWithin(provider.shutdown(), FLUSH_WAIT_MS)))
        logger.warn({}, 'the last traces were not exported');
    },
  };
}
