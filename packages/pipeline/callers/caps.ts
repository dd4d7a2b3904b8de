import { type CallError, gatewayError } from '../../base/errors.ts';
import type { ModelCall, Stage } from '../call.ts';
import { headerText } from './labels.ts';

const CALLS_HEADER = 'x-tollgate-max-model-calls';
const COST_HEADER = 'x-tollgate-max-cost-usd';

const CALLS = /^[1-9]\d{0,8}$/;
const DOLLARS = /^(?=\.?\d)\d{0,9}(?:\.\d{0,6})?$/;

function wrong(header: string, expected: string): CallError {
  return gatewayError('invalid_request', `${header} must be ${expected}.`, { param: header });
}

/** The request's own caps: the configured number of calls, or less if the caller asks, and the caller's cost cap. */
export function capsOf({ incoming, alias, routes }: ModelCall): { calls: number; micros?: number } {
  const calls = headerText(incoming.headers, CALLS_HEADER);
  const dollars = headerText(incoming.headers, COST_HEADER);
  if (calls !== undefined && !CALLS.test(calls)) throw wrong(CALLS_HEADER, 'a whole number of at least 1');
  if (dollars !== undefined && !DOLLARS.test(dollars))
    throw wrong(COST_HEADER, 'dollars with at most 6 decimals, such as 0.05');
  return {
    calls: Math.min(Number(calls ?? Infinity), alias.config.maxModelCalls ?? routes.config.maxModelCalls),
    micros: dollars === undefined ? undefined : Math.round(Number(dollars) * 1_000_000),
  };
}

/** A caller's caps bind a request with no loop too. */
export const callerCaps: Stage = (call, next) => {
  const { headers } = call.incoming;
  return next((headers[CALLS_HEADER] ?? headers[COST_HEADER]) === undefined ? call : { ...call, caps: capsOf(call) });
};
