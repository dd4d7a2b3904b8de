// Drives the pipeline's own code for holds with the least of a call that it needs. Each patched build has a copy.
import type { Cells } from '../../packages/cell-client/cells.ts';
import type { CallLabels, MeteredUsage } from '../../packages/contracts/calls.ts';
import { Reservation } from '../../packages/pipeline/attempt/reservation.ts';
import { Unheld } from '../../packages/pipeline/attempt/unheld.ts';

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
  const call = {
    labels,
    request: { dialect: 'chat', priceFactors: {}, choices: 1, outputLimit },
    incoming: { caller: { proof, keySettings: {}, tenantSettings: { onLogDown } } },
    routes: { config: { holdLease: leaseMs } },
    tally: { headers: {} },
  };
  const target = {
    providerName: 'vendor',
    target: { model: 'model' },
    maxOutputTokens,
    tokenizer: 'endpoint',
    prices: { holdRates: () => holdRates },
  };
  // The provider gives no close count, so a cell that asks for one gets the bound again.
  const exchange = { inputTokenBound: inputTokens, minOutputTokens: 1, countExchange: () => undefined };
  const hold = await new Reservation(cells, call, target, exchange).take();
  if ('code' in hold) return undefined;
  return {
    outputLimit: hold.outputLimit,
    isUnreserved: hold instanceof Unheld,
    settle: (usage) => hold.settle({ status: 'ok' }, usage),
    release: () => hold.release({ status: 'failed' }),
  };
}
