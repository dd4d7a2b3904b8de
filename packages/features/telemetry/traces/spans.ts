import { ROOT_CONTEXT, type Span, SpanKind, SpanStatusCode, type Tracer, trace } from '@opentelemetry/api';
import { type IdGenerator, RandomIdGenerator } from '@opentelemetry/sdk-trace';
import { succeedsWithin } from '../../../base/waiting.ts';
import type { AttemptReport, Incoming, ModelCall, RequestReport, Services } from '../../../pipeline/call.ts';
import type { Cancellation } from '../../../pipeline/cancellation.ts';
import { outcomeOf } from '../outcomes.ts';
import type { TraceSettings } from '../settings.ts';
import { attemptAttributes, operationOf, requestAttributes } from './attributes.ts';
import { readTraceContext, traceHeaders } from './context.ts';
import { newProvider } from './provider.ts';

const FLUSH_WAIT_MS = 5_000;

interface OpenRequest {
  span: Span;
  /** What the next attempt sends, with the id that its span will get. */
  headers: Record<string, string>;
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

  requestBegan({ incoming, alias, tally }: ModelCall): void {
    const span = this.#startRequest(incoming, `request ${alias.name}`);
    const state = readTraceContext(incoming.headers)?.state;
    tally.upstreamHeaders = { ...tally.upstreamHeaders, ...traceHeaders({ ...span.spanContext(), state }) };
    if (!span.isRecording()) return;
    tally.headers['x-tollgate-trace-id'] = span.spanContext().traceId;
    const request = { span, headers: tally.upstreamHeaders, nextAttemptId: '' };
    this.#requests.set(incoming.cancellation, request);
    this.#prepareAttempt(request);
  }

  attemptEnded(report: AttemptReport): void {
    const { call, target, ending } = report;
    const request = this.#requests.get(call.incoming.cancellation);
    if (request === undefined) return;
    this.#ids.preset = request.nextAttemptId;
    const span = this.#tracer.startSpan(
      `${operationOf(call)} ${target.target.model}`,
      { kind: SpanKind.CLIENT, startTime: report.startedAt, attributes: attemptAttributes(report) },
      trace.setSpan(ROOT_CONTEXT, request.span),
    );
    markError(span, ending.errorCode, ending.status !== 'ok' && ending.status !== 'aborted');
    span.end(report.endedAt);
    this.#prepareAttempt(request);
  }

  requestEnded(report: RequestReport): void {
    const { incoming, call, startedAt } = report;
    // Without targets, it was refused before `requestBegan`.
    const span = call?.targets.length
      ? this.#requests.get(incoming.cancellation)?.span
      : this.#startRequest(incoming, 'request', startedAt);
    if (span === undefined) return;
    const outcome = outcomeOf(report);
    span.setAttributes(requestAttributes(report, outcome));
    markError(span, report.errorCode, outcome === 'failed');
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

/** Returns what to call at the stop, which sends the spans that are still waiting. */
export async function exportSpans({ events, logger }: Services, settings: TraceSettings): Promise<() => Promise<void>> {
  const ids = new PresetIds();
  const provider = await newProvider(settings, ids, logger);
  const spans = new Spans(provider.getTracer('tollgate'), ids);
  events.on('request', (call) => spans.requestBegan(call));
  events.on('attemptEnded', (report) => spans.attemptEnded(report));
  events.on('requestEnded', (report) => spans.requestEnded(report));
  return async () => {
    if (!(await succeedsWithin(provider.shutdown(), FLUSH_WAIT_MS)))
      logger.warn({}, 'the last traces were not exported');
  };
}
