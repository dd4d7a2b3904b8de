import type { HeaderMap } from '../../../dialects/wire.ts';
import type { Incoming, Stage } from '../../../pipeline/call.ts';

/** W3C Trace Context. A later version may add fields, and an id of zeros is invalid. */
const TRACEPARENT = /^(?!ff|00.{54})[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(?:-|$)/;

/** A Kafka header can hold any bytes, and an HTTP header cannot. */
const TRACESTATE = /^[\x20-\x7e]{1,512}$/;

export interface TraceContext {
  traceId: string;
  spanId: string;
  traceFlags: number;
  state?: string;
}

/** Undefined if `traceparent` is absent or malformed, which the standard says to ignore. */
export function readTraceContext({ traceparent, tracestate }: HeaderMap): TraceContext | undefined {
  const match = typeof traceparent === 'string' ? TRACEPARENT.exec(traceparent) : null;
  if (match === null) return undefined;
  const [, traceId = '', spanId = '', flags = ''] = match;
  const state = typeof tracestate === 'string' && TRACESTATE.test(tracestate) ? tracestate : undefined;
  return { traceId, spanId, traceFlags: Number.parseInt(flags, 16), state };
}

export function traceHeaders({ traceId, spanId, traceFlags, state }: TraceContext): Record<string, string> {
  const traceparent = `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`;
  return state === undefined ? { traceparent } : { traceparent, tracestate: state };
}

export interface Tracing {
  /** Gives a call the headers that carry its trace to providers. */
  stage: Stage;
  traceIdOf(incoming: Incoming): string | undefined;
  /** Sends the spans that are still waiting. */
  stop(): unknown;
}

/** With tracing off, a caller's trace still goes on to the provider. */
export const PASS_CONTEXT_ON: Tracing = {
  stage(call, next) {
    const context = readTraceContext(call.incoming.headers);
    return next(context === undefined ? call : { ...call, providerHeaders: traceHeaders(context) });
  },
  traceIdOf: ({ headers }) => readTraceContext(headers)?.traceId,
  stop() {},
};
