import type { HeaderMap } from '../../../dialects/wire.ts';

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
