import type { CallError } from '../../base/errors.ts';
import type { CallLabels, Ending, MeteredUsage } from '../../contracts/calls.ts';
import type { CommandOf, Demand } from '../../contracts/commands.ts';
import type { Allowance, Refusal } from '../../contracts/replies.ts';
import { isCutToHold, linesOf, meterAtHoldRates, totalMicros } from '../../pricing/cost.ts';
import type { CellHold, Lease } from './lease.ts';

/** A request's own bounds on its number of model calls and on their cost. */
export type Caps = NonNullable<CommandOf<'Reserve'>['caps']>;

export type Allowances = Partial<Record<'requests' | 'tokens', Allowance>>;

export interface HoldRequest {
  labels: CallLabels;
  demand: Demand;
  leaseMs: number;
  caps?: Caps;
  /** The id of a job's hold, out of which the call takes its room first. */
  draw?: string;
  /** The caller will wait for room, so `rate_limited` is not put on record. */
  mayWait?: boolean;
  /**
   * Gives the demand with its input counted closely, or throws `CountFailedError`. The meter keeps the result in
   * `demand`, for a later try.
   */
  recount(): Promise<Demand>;
  /** The demand still has the cheap bound, which proves nothing about a budget. */
  hasFailedCount?: boolean;
}

/** The money set aside for one attempt. Exactly one of `Meter.settle` and `Meter.release` ends it. */
export interface Hold {
  labels: CallLabels;
  demand: Demand;
  /** The most output that the provider may be asked for. */
  outputLimit: number;
  /** The tenant's cell comes first. */
  cells: CellHold[];
  /** Undefined for an unreserved call, which was let in while the log was down and is recorded once it returns. */
  lease: Lease | undefined;
}

/** A refusal is already in the ledger. A call that is deferred may wait, and has no row yet. */
export type Reservation =
  { outcome: 'admitted'; hold: Hold } | { outcome: 'refused' | 'deferred'; refusal: Refusal; error: CallError };

export interface AttemptResult {
  ending: Ending;
  /** Without it, a billed attempt costs its whole hold. */
  used: MeteredUsage | undefined;
  providerMs: number;
}

/** What one attempt cost. */
export interface Charge extends AttemptResult {
  isBilled: boolean;
  costMicros: number;
  /** The call only assisted the request, and had no part in its answer. */
  isAuxiliary: boolean;
}

export function worstCaseOf({ demand, outputLimit }: Hold): MeteredUsage {
  return meterAtHoldRates(demand, outputLimit * demand.choices);
}

/** What an attempt costs whatever its answer holds. Only speech that is priced by its characters alone has such a cost. */
export function fixedCostOf({ demand: { ceiling } }: Hold): number | undefined {
  const isFixed = ceiling?.usage.inputTokens === 0 && ceiling.extraLines?.every(({ meter }) => meter === 'characters');
  return isFixed ? totalMicros(linesOf(ceiling)) : undefined;
}

/** The most output that an estimate may be charged for. */
export function heldOutputOf({ demand, outputLimit, lease }: Hold): number {
  return Math.min(outputLimit * demand.choices, lease?.heldOutputTokens ?? Infinity);
}

/** What the cell will charge for a billed attempt. */
export function costOfAttempt(hold: Hold, used: MeteredUsage | undefined): number {
  const heldMicros = hold.lease?.heldMicros;
  if (used === undefined && heldMicros !== undefined) return heldMicros;
  const meter = used ?? worstCaseOf(hold);
  return Math.min(totalMicros(linesOf(meter)), (isCutToHold(meter, hold.demand) ? heldMicros : undefined) ?? Infinity);
}

export function totalsOf(charges: readonly Charge[]): { modelCalls: number; costMicros: number } {
  const totals = { modelCalls: 0, costMicros: 0 };
  for (const charge of charges) {
    totals.modelCalls += Number(charge.isBilled);
    totals.costMicros += charge.costMicros;
  }
  return totals;
}
