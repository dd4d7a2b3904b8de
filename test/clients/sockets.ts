import type { Call } from '../../packages/ledger/reports/call-row.ts';

/** The sockets that the calls came by, with undefined for HTTP. A response's request id is its socket's and a number. */
export function socketsOf(rows: Call[]): (string | undefined)[] {
  return [...new Set(rows.map(({ requestId }) => /^(req_\w+)_\d+$/.exec(requestId ?? '')?.[1]))];
}
