import type { Command, CommandOf, CommandType } from '../contracts/commands.ts';
import type { ChangeEvent, CounterRef, Event, EventOf } from '../contracts/events.ts';
import { type Rules, UnknownVersionError } from '../contracts/rules.ts';
import { CORRECTION_MEMORY_MS } from './bounds.ts';
import { changeRates, countersOfCall, countersOfCharge } from './budgets/counters.ts';
import { markCrossing } from './budgets/crossings.ts';
import { nextBudgetState, UNLIMITED } from './budgets/machine.ts';
import { limitsOfCall } from './budgets/matching.ts';
import { forgetTime } from './decision.ts';
import { chargedAmounts, chargeUnheld, closeHold, correctHold, expireHold, openHold } from './holds/books.ts';
import type { Breaker, Cell } from './state.ts';

/** What an event takes from its record. */
export interface EventContext {
  command: Command;
  now: number;
  seq: number;
  rules: Rules;
}

function commandOf<Type extends CommandType>({ command }: EventContext, type: Type): CommandOf<Type> {
  if (command.type !== type) throw new Error(`an event of a ${type} stands in the record of a ${command.type}`);
  return command as CommandOf<Type>;
}

/** An event of rules 1 names no counters, so they are found again as `decide` found them. */
function countersOf(
  cell: Cell,
  event: EventOf<'Reserved' | 'Recorded' | 'Adjusted'>,
  context: EventContext,
): CounterRef[] {
  const { now, rules } = context;
  if (rules.namesCounters) {
    if (event.counters === undefined) throw new Error(`a ${event.type} event names no counters`);
    return event.counters;
  }
  if (event.type === 'Recorded')
    return countersOfCharge(cell, event.call.labels, event.call.at, chargedAmounts(event.call.charge), now);
  if (event.type === 'Adjusted') {
    const { labels, at, costMicros } = commandOf(context, 'Adjust');
    return countersOfCharge(cell, labels, at, { micros: costMicros, tokens: 0, calls: 0 }, now);
  }
  const { labels, caps } = commandOf(context, 'Reserve');
  return countersOfCall(limitsOfCall(cell, labels, caps));
}

function breakerOf(cell: Cell): Breaker {
  if (cell.breaker === undefined) throw new Error(`${cell.id} has no breaker`);
  return cell.breaker;
}

function applyChange(cell: Cell, event: ChangeEvent, version: number): void {
  if (event.type === 'KeyChanged') {
    if (event.after === null) cell.keys.delete(event.name);
    else cell.keys.set(event.name, { owner: event.owner, version, settings: event.after });
  } else if (event.type === 'TenantChanged') {
    cell.tenant = event.after === null ? undefined : { owner: event.owner, version, settings: event.after };
    cell.gate = nextBudgetState(cell.gate, UNLIMITED, { type: event.after?.suspended ? 'suspend' : 'resume' });
    // Its keys must not come back to life with a later tenant of the same name.
    if (event.after === null) cell.keys.clear();
  } else if (event.type === 'OrganisationChanged') {
    cell.organisation = event.after === null ? undefined : { owner: 'file', version, settings: event.after };
  } else if (event.after !== null) {
    cell.breaker = { version, state: 'closed', until: 0, outcomes: '', ...cell.breaker, settings: event.after };
  }
}

/** Remembers the command, so that a repeat takes no effect. Holds remember their own. */
function remember(cell: Cell, event: Event, { command, now }: EventContext): void {
  if (event.type === 'Expired' || event.type === 'BudgetCrossed') return;
  if (event.type === 'Refused' || event.type === 'RecountAsked') {
    const refusal = event.type === 'Refused' ? event.refusal : undefined;
    cell.declined.set(command.id, { forgetAt: forgetTime(command, now), refusal });
  } else if (command.type === 'Record' && (command.meter !== undefined || event.type === 'Corrected')) {
    // It is sent until the log returns, so its repeats can come at any time. The ledger drops other Records' repeats.
    cell.finished.set(command.id, now + CORRECTION_MEMORY_MS);
  } else if (event.type !== 'Reserved' && event.type !== 'Extended' && !cell.finished.has(command.id)) {
    cell.finished.set(command.id, forgetTime(command, now));
  }
}

function applyEvent(cell: Cell, event: Event, context: EventContext): void {
  const { now, seq } = context;
  switch (event.type) {
    case 'Reserved':
      openHold(cell, commandOf(context, 'Reserve'), event, countersOf(cell, event, context), now);
      break;
    case 'Extended': {
      const hold = cell.holds.get(context.command.id);
      if (hold !== undefined) hold.expiresAt = now + commandOf(context, 'Extend').leaseMs;
      break;
    }
    case 'Settled':
    case 'Released':
      closeHold(cell, event.call, now);
      break;
    case 'Expired':
      expireHold(cell, event.call, now);
      break;
    case 'Corrected':
      correctHold(cell, event, now);
      break;
    case 'Recorded':
      chargeUnheld(cell, countersOf(cell, event, context), chargedAmounts(event.call.charge), now);
      break;
    case 'Adjusted': {
      const { costMicros } = commandOf(context, 'Adjust');
      chargeUnheld(cell, countersOf(cell, event, context), { micros: costMicros, tokens: 0, calls: 0 }, now);
      break;
    }
    case 'BudgetCrossed':
      markCrossing(cell, event);
      break;
    case 'TenantChanged':
    case 'KeyChanged':
    case 'OrganisationChanged':
      applyChange(cell, event, seq);
      changeRates(cell, event.after?.limits ?? [], event.type === 'KeyChanged' ? event.name : '', now);
      break;
    case 'BreakerChanged':
      applyChange(cell, event, seq);
      break;
    case 'ZoneExtended':
      cell.zone = event.zone;
      for (const owned of [cell.tenant, cell.organisation]) if (owned !== undefined) owned.version = seq;
      break;
    case 'RevisionRaised':
      cell.revision = event.revision;
      break;
    case 'OutcomesCounted':
      breakerOf(cell).outcomes = event.outcomes;
      break;
    case 'BreakerMoved': {
      const { state, until, probe } = event;
      Object.assign(breakerOf(cell), { version: seq, state, until, probe }, state === 'closed' && { outcomes: '' });
      break;
    }
    case 'Refused':
    case 'RecountAsked':
    case 'Voided':
    case 'Noted':
    case 'Marked':
    case 'RulesSwitched':
    case 'Rejected':
      break;
    default:
      throw new UnknownVersionError(`the event ${(event satisfies never as Event).type} is unknown: upgrade Tollgate`);
  }
}

/** Applies an event. The cell's tables are changed in place, since copying them for each event would cost too much. */
export function evolve(cell: Cell, event: Event, context: EventContext): void {
  applyEvent(cell, event, context);
  remember(cell, event, context);
}
