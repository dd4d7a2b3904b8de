import type { BreakerEvent } from './breakers.ts';
import type { EndedCall } from './calls.ts';
import type { Malformed, StoredCommand } from './commands.ts';
import type { HoldRest } from './jobs.ts';
import type { BudgetRow, Unit } from './limits.ts';
import type { PricesSummary } from './prices.ts';
import type { Refusal } from './replies.ts';
import type { BreakerSettings, KeySettings, OrganisationSettings, Owner, TenantSettings, Zone } from './settings.ts';

/** The layout of an event record. A reader halts at a version that it does not know. */
export const RECORD_VERSION = 1;

/** A counter that an event moves. Its key says what it counts and over what period. */
export interface CounterRef {
  key: string;
  /** For a bucket, how much drains from it in each period. */
  refill?: number;
}

/** Events that open a hold or charge without one have `counters` from rules 2. A hold's ending moves the same ones. */
interface MovesCounters {
  counters?: CounterRef[];
}

interface Changed<Type extends string, Settings> {
  type: Type;
  actor: string;
  before: Settings | null;
  after: Settings | null;
}

export type ChangeEvent =
  | (Changed<'TenantChanged', TenantSettings> & { owner: Owner })
  | (Changed<'KeyChanged', KeySettings> & { owner: Owner; name: string })
  | Changed<'OrganisationChanged', OrganisationSettings>
  | Changed<'BreakerChanged', BreakerSettings>
  /** The tables themselves are in the record's command. */
  | Changed<'PricesChanged', PricesSummary>;

export type JobEvent =
  | { type: 'JobOpened' }
  | { type: 'JobClaimed' }
  | { type: 'JobLeft' }
  | { type: 'JobMoved' }
  | { type: 'JobClosing' }
  | { type: 'JobClosed' }
  | { type: 'Adopted' }
  /** One line's row. The `Resized` that follows a record's lines moves the money for them all. */
  | { type: 'LineSettled'; call: EndedCall }
  /** A hold of many lines now covers `rest`: these lines were settled, or a call drew on it or gave its room back. */
  | { type: 'Resized'; hold: string; rest: HoldRest; lines?: number[]; charged?: Record<Unit, number> }
  /** A hold of many lines, which was admitted at `at`, has ended with nothing to charge or explain. */
  | { type: 'Freed'; hold: string; at: number };

/**
 * Events that carry `call` are whole ledger rows, in a tenant's cell. The others take their details from the
 * record's command.
 */
export type Event =
  | ({
      type: 'Reserved';
      /** The output limit to send, for each choice. */
      outputLimit: number;
      heldOutputTokens: number;
      heldMicros: number;
      /** The observed limit that would have refused. */
      wouldRefuse?: string;
      /** What the call took out of a job's hold. */
      drawn?: { hold: string; part: HoldRest };
    } & MovesCounters)
  | { type: 'RecountAsked' }
  | { type: 'Refused'; refusal: Refusal; call?: EndedCall }
  /** The call found no room, and waits for it. */
  | { type: 'Deferred'; refusal: Refusal }
  /** A rolling hold that has grown gives its new size. */
  | { type: 'Extended'; heldOutputTokens?: number; heldMicros?: number }
  | { type: 'Settled'; call: EndedCall }
  | { type: 'Released'; call: EndedCall }
  /** A Release came before its Reserve, which must now leave no hold. */
  | { type: 'Voided' }
  | { type: 'Expired'; call: EndedCall }
  /** A late Settle or Release replaces an expired hold's row. */
  | { type: 'Corrected'; before: EndedCall; call: EndedCall }
  | ({ type: 'Recorded'; call: EndedCall } & MovesCounters)
  | ({ type: 'Adjusted' } & MovesCounters)
  | { type: 'Noted' }
  /** Every command up to this one has been decided, so `commands` may expire them. */
  | { type: 'Marked' }
  | { type: 'BudgetCrossed'; counter: string; budget: BudgetRow }
  | ChangeEvent
  | { type: 'ZoneExtended'; zone: Zone }
  | { type: 'RevisionRaised'; revision: number }
  | BreakerEvent
  | JobEvent
  /** The partition's later records are decided by these rules. */
  | { type: 'RulesSwitched'; rules: number }
  /** The partition's time was `from`, and goes on from the record's own. */
  | { type: 'ClockSetBack'; from: number }
  | { type: 'Rejected'; reason: string };

export type EventOf<Type extends Event['type']> = Extract<Event, { type: Type }>;

/** One line of the event log. `hash` is last, and covers every byte before it. */
export interface EventRecord {
  v: number;
  partition: number;
  /** From 1, with no gaps. */
  seq: number;
  prev: string;
  cell: string;
  /** With `offset`, where the command stands in `commands`. */
  epoch: number;
  offset: number;
  /** It never goes back within a partition, so an export is sorted by it. */
  now: number;
  /** The time of the decision, where the clock has been set back to before `now`. */
  time?: number;
  /** The version of the rules that decided the command. */
  rules: number;
  command: StoredCommand | Malformed;
  events: Event[];
  hash: string;
}

/** When the record's command was decided. */
export function timeOf({ now, time }: Pick<EventRecord, 'now' | 'time'>): number {
  return time ?? now;
}

/** The newest record of a partition. */
export interface Head {
  seq: number;
  hash: string;
}

/** Every partition's head, by partition number. It is the first line of an export, and is hashed as a record is. */
export interface Checkpoint {
  checkpoint: 1;
  logId: string;
  heads: (Head & { partition: number })[];
  hash: string;
}
