// Drives the pipeline's own meter with the least of a call that it needs. Each patched build has a copy.
import type { Cells } from '../../packages/cell-client/cells.ts';
import type { CallLabels, MeteredUsage } from '../../packages/contracts/calls.ts';
import { callDemand } from '../../packages/pipeline/meter/demand.ts';
import { type Hold, heldOutputOf } from '../../packages/pipeline/meter/hold.ts';
import { Meter } from '../../packages/pipeline/meter/meter.ts';
import { OutputEstimate } from '../../packages/pipeline/meter/output-estimate.ts';
import type { StreamGuard } from '../../packages/pipeline/meter/stream-guard.ts';
import { meterAtHoldRates } from '../../packages/pricing/cost.ts';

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
  /** Makes it a stream, with this pace. The release has no such streams, and ignores it. */
  tokensPerSecond?: number;
  isRolling?: boolean;
  /** The job's hold that it draws on. */
  draw?: string;
}

/** What the reader of a stream tells the meter. */
export interface StreamReader {
  see(shownTokens: number): void;
  /** Settles a stream that ended without usage. */
  settleEstimate(): Promise<boolean>;
}

/** An attempt that may go to its provider. */
export interface Attempt {
  /** For a job to adopt. */
  hold?: Hold;
  outputLimit: number;
  /** It has no hold, because the log is down and its tenant allows that. */
  isUnreserved: boolean;
  /** Says whether the caller may have its answer. */
  settle(usage: MeteredUsage): Promise<boolean>;
  release(): Promise<unknown>;
  /** Absent unless the cells hold it as a stream. `stop` closes the provider's connection. */
  openStream?(stop: (cause: string) => void): StreamReader;
}

/** Takes one attempt's hold. Returns undefined if a cell refuses, and throws `budget_unavailable` if none answers. */
export async function reserve(cells: Cells, request: AttemptRequest): Promise<Attempt | undefined> {
  const { labels, proof, onLogDown, leaseMs, inputTokens, outputLimit, maxOutputTokens, holdRates } = request;
  const { tokensPerSecond, isRolling } = request;
  const caller = { tenant: labels.tenant, proof, keySettings: {}, tenantSettings: { onLogDown, isRolling } };
  const input = {
    caller,
    request: { priceFactors: {}, choices: 1, outputLimit, stream: tokensPerSecond !== undefined },
    target: {
      pace: { tokensPerSecond },
      maxOutputTokens,
      tokenizer: 'endpoint',
      prices: { holdRates: () => holdRates },
    },
    exchange: { inputTokenBound: inputTokens, minOutputTokens: 1 },
  };
  const meter = new Meter(cells, caller);
  const reservation = await meter.reserve({
    labels: { ...labels, provider: 'vendor', providerModel: 'model' },
    demand: callDemand(input),
    leaseMs,
    draw: request.draw,
    // The provider gives no close count, so a cell that asks for one gets the bound again.
    recount: async () => callDemand({ ...input, countedTokens: inputTokens }),
  });
  if (reservation.outcome !== 'admitted') return undefined;
  const { hold } = reservation;
  let guard: StreamGuard | undefined;
  const settle = (status: 'ok' | 'aborted', used: MeteredUsage): Promise<boolean> => {
    guard?.close();
    return meter.settle(hold, { ending: { status }, used, providerMs: 0 });
  };
  const openStream = (stop: (cause: string) => void): StreamReader => {
    const estimate = new OutputEstimate(tokensPerSecond, 1, performance.now());
    const meterWith = (tokens: number): MeteredUsage => meterAtHoldRates(hold.demand, tokens);
    const close = (cause: string): void => {
      estimate.endAt(performance.now());
      stop(cause);
    };
    guard = meter.guard(hold, { estimate, meterWith, stop: close });
    return {
      see(shownTokens) {
        estimate.see(shownTokens, 0, performance.now());
        guard?.check(performance.now());
      },
      settleEstimate: () =>
        settle('aborted', meterWith(Math.min(estimate.tokensAt(performance.now()), heldOutputOf(hold)))),
    };
  };
  return {
    hold,
    outputLimit: hold.outputLimit,
    openStream: hold.demand.tokensPerSecond === undefined ? undefined : openStream,
    isUnreserved: hold.lease === undefined,
    settle: (used) => settle('ok', used),
    release: () => meter.release(hold, { ending: { status: 'failed' }, used: undefined, providerMs: 0 }),
  };
}
