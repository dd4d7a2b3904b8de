import type { CallLabels, EndedCall, MeteredUsage } from '../contracts/calls.ts';
import { GENESIS } from '../contracts/chain.ts';
import type { CommandOf, Demand } from '../contracts/commands.ts';
import type { EventOf, Head } from '../contracts/events.ts';
import type { StoredJob } from '../contracts/jobs.ts';
import type { BudgetState, Unit } from '../contracts/limits.ts';
import type { RecordedPrices } from '../contracts/prices.ts';
import type { Refusal } from '../contracts/replies.ts';
import { FIRST_RULES } from '../contracts/rules.ts';
import type { KeySettings, OrganisationSettings, Owner, TenantSettings, Zone } from '../contracts/settings.ts';
import { tokenCostMicros } from '../pricing/cost.ts';
import type { Breaker } from './breakers/state.ts';
import type { ObjectBooks } from './objects/state.ts';

/** Stands for "never" where JSON could not hold Infinity. */
export const NEVER = Number.MAX_SAFE_INTEGER;

/** The state of the budget machine, which admits no call while the tenant is suspended. */
export type Gate = 'open' | 'suspended';

export type AlertLevel = Exclude<BudgetState, 'suspended'>;

/** What one subject has used of one limit: the stored part of the budget machine's context. It is never edited. */
export interface Counter {
  unit: Unit;
  /** Holds admitted before this time belong to an earlier window. */
  since: number;
  /** The end of the window. */
  endsAt: number;
  /** With no holds, it can be dropped after this long without a call. */
  idleMs: number;
  touchedAt: number;
  readonly spent: number;
  readonly held: number;
  readonly holds: number;
  /** For a bucket: `amount` drains from `spent` in each period, and `carry` is the part of a unit drained so far. */
  drain?: { amount: number; periodMs: number; carry: number };
  /** For each limit that has left `open`: its id, its alert level, and the limit at that time. */
  marks?: [id: string, level: AlertLevel, limit: number][];
}

/** A bitmap of line numbers, which has only the words that are not zero. */
export type LineSet = Readonly<Record<number, number>>;

/** What a running call has reserved. */
export interface Hold {
  /** The time of its admission. */
  at: number;
  expiresAt: number;
  /** The time until which its Reserve could be repeated. */
  forgetAt: number;
  labels: CallLabels;
  demand: Demand;
  outputLimit: number;
  outputTokens: number;
  micros: number;
  /** The keys of the counters that it was admitted to. */
  counters: string[];
  /** Its request makes no further call if this one is answered. */
  last: boolean;
  wouldRefuse?: string;
  /** For a stream: the most that it can produce in one lease, and its usage at its furthest Extend. */
  leaseTokens?: number;
  used?: MeteredUsage;
  /** For a hold that may grow: its request's own caps, and the output that its buckets have been charged already. */
  caps?: CommandOf<'Reserve'>['caps'];
  consumedTokens?: number;
  /** A job's hold has no lease. */
  job?: { id: string; number: number; organisationId?: string };
  /** For a hold of many lines: those that are settled. Its demand and its amounts shrink with them. */
  settled?: LineSet;
  drawn?: EventOf<'Reserved'>['drawn'];
}

export function heldAmounts(hold: Hold): Record<Unit, number> {
  return { micros: hold.micros, tokens: hold.demand.inputTokens + hold.outputTokens, calls: hold.demand.calls ?? 1 };
}

export function usedOutputOf({ used }: Hold): number {
  return used?.usage.outputTokens ?? 0;
}

/** The part of a hold that has been consumed. A bucket counts it as spent, so that it drains while the stream runs. */
export function consumedAmounts({ demand, consumedTokens: tokens = 0 }: Hold): Record<Unit, number> {
  return { micros: tokens && tokenCostMicros(0, 0, tokens, demand.outputRate), tokens, calls: 0 };
}

export interface ExpiredHold {
  hold: Hold;
  call: EndedCall;
  expiredAt: number;
}

export interface Owned<Settings> {
  owner: Owner;
  version: number;
  settings: Settings;
}

/** A tenant, a provider or the organisation. Each uses the parts that concern it. */
export interface Cell extends ObjectBooks {
  id: string;
  revision: number;
  tenant?: Owned<TenantSettings>;
  /** When the file left the tenant out. The keys that the admin API made wait for it to return. */
  leftOutAt?: number;
  organisation?: Owned<OrganisationSettings>;
  prices?: RecordedPrices & { version: number };
  breaker?: Breaker;
  zone?: Zone;
  gate: Gate;
  /**
   * Valid commands can hold more than 2^53 against an observed limit, or give a time zone whose day ends before it
   * begins. Held figures then stop adding up, so they are no longer asserted. No decision reads this.
   */
  hasInexactHolds?: true;
  keys: Map<string, Owned<KeySettings>>;
  counters: Map<string, Counter>;
  /**
   * The counters of windows that are not open now. A hold grows in the window that admitted it, and a clock that is set
   * back returns to a window that had ended, and leaves one that will begin again.
   */
  pastCounters: Map<string, Counter[]>;
  holds: Map<string, Hold>;
  /** No hold expires before this time. */
  nextExpiry: number;
  expired: Map<string, ExpiredHold>;
  jobs: Map<string, StoredJob>;
  /** The ids of each job's open holds. The organisation's cell has these, and no jobs. */
  jobHolds: Map<string, string[]>;
  /** These two deduplicate commands: each gives the time to forget one that took effect, or that was turned down. */
  finished: Map<string, number>;
  declined: Map<string, { forgetAt: number; refusal?: Refusal }>;
}

/** A long time without a record: an idle spell, or a clock that jumped ahead. Nothing in the log tells which. */
export interface Leap {
  from: number;
  to: number;
  forgetAt: number;
  /** A later leap has put `forgetAt` off. */
  isSpared?: true;
}

/** Everything that a partition's records add up to. A command that leaves no record changes none of it. */
export interface PartitionState {
  partition: number;
  head: Head;
  /** The position of the newest record's command. The offset is -1 before the first. */
  epoch: number;
  offset: number;
  /** The time of the newest record. */
  now: number;
  /** The latest time of any record, while the clock has been set back to before it. */
  latestAt?: number;
  /** The leaps that can still be undone, oldest first. */
  leaps?: Leap[];
  /** The version of the rules in force. */
  rules: number;
  sweepAt: number;
  /** The directory says so too. */
  hasHadJobs?: true;
  cells: Map<string, Cell>;
}

/** A stored history always begins with the first rules. */
export function initialState(partition: number, rules = FIRST_RULES.version): PartitionState {
  return { partition, head: GENESIS, epoch: 0, offset: -1, now: 0, rules, sweepAt: 0, cells: new Map() };
}

export function emptyCell(id: string): Cell {
  return {
    id,
    revision: 0,
    gate: 'open',
    keys: new Map(),
    counters: new Map(),
    pastCounters: new Map(),
    holds: new Map(),
    nextExpiry: NEVER,
    expired: new Map(),
    jobs: new Map(),
    jobHolds: new Map(),
    objects: new Map(),
    finished: new Map(),
    declined: new Map(),
  };
}
