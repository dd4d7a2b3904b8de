// Drives the pipeline's own meter with the least of a call that it needs. Each patched build has a copy.
import type { Cells } from '../../packages/cell-client/cells.ts';
import type { CallLabels, MeteredUsage } from '../../packages/contracts/calls.ts';
import { tokenDemand } from '../../packages/pipeline/meter/demand.ts';
import { Meter } from '../../packages/pipeline/meter/meter.ts';

export interface AttemptRequest {
  labels: CallLabels;
  proof: string;
  onLogDown: 'allow' | 'refuse';
  leaseMs: number;
  inputTokens: number;
  /** The caller's own output limit, if it set one. */
  outputLimit: number | undefined;
  maxOutputTokens: number;
  holdRates: { inputRate: number; outputRate: number };
}

/** An attempt that may go to its provider. */
export interface Attempt {
  outputLimit: number;
  /** It has no hold, because the log is down and its tenant allows that. */
  isUnreserved: boolean;
  /** Says whether the caller may have its answer. */
  settle(usage: MeteredUsage): Promise<boolean>;
  release(): Promise<unknown>;
}

/** Takes one attempt's hold. Returns undefined if a cell refuses, and throws `budget_unavailable` if none answers. */
export async function reserve(cells: Cells, request: AttemptRequest): Promise<Attempt | undefined> {
  const { labels, proof, onLogDown, leaseMs, inputTokens, outputLimit, maxOutputTokens, holdRates } = request;
  const caller = { tenant: labels.tenant, proof, keySettings: {}, tenantSettings: { onLogDown } };
  const input = {
    caller,
    request: { priceFactors: {}, choices: 1, outputLimit },
    target: { maxOutputTokens, tokenizer: 'endpoint', prices: { holdRates: () => holdRates } },
    exchange: { inputTokenBound: inputTokens, minOutputTokens: 1 },
  };
  const meter = new Meter(cells, caller);
  const reservation = await meter.reserve({
    labels: { ...labels, provider: 'vendor', providerModel: 'model' },
    demand: tokenDemand(input),
    leaseMs,
    // The provider gives no close count, so a cell that asks for one gets the bound again.
    recount: async () => tokenDemand({ ...input, countedTokens: inputTokens }),
  });
  if (reservation.outcome !== 'admitted') return undefined;
  const { hold } = reservation;
  return {
    outputLimit: hold.outputLimit,
    isUnreserved: hold.lease === undefined,
    settle: (used) => meter.settle(hold, { ending: { status: 'ok' }, used, providerMs: 0 }),
    release: () => meter.release(hold, { ending: { status: 'failed' }, used: undefined, providerMs: 0 }),
  };
}
