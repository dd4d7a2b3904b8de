import type { BreakerEvent } from '../contracts/breakers.ts';
import type { Command, CommandOf, CommandType } from '../contracts/commands.ts';
import type { ChangeEvent, CounterRef, Event, EventOf } from '../contracts/events.ts';
import { type Rules, UnknownVersionError } from '../contracts/rules.ts';
import { CORRECTION_MEMORY_MS } from './bounds.ts';
import { evolveBreaker, isBreakerEvent } from './breakers/evolve.ts';
import type { Breaker } from './breakers/state.ts';
import { markCrossing } from './budgets/alerts.ts';
import { budgetsNamed, changeRates, moveBudgets } from './budgets/budgets.ts';
import { applyToBudgets } from './budgets/machine.ts';
import { countersOf, countersOfSpend, limitsOfCall, type UnreservedSpend } from './budgets/matching.ts';
import { forgetTime } from './decision.ts';
import {
  closeHold,
  correctHold,
  expireHold,
  extendHold,
  openHold,
  resizeHold,
  spendOfAdjustment,
  spendOfCall,
} from './holds/books.ts';
import { assertThat } from './invariants.ts';
import { evolveJob } from './jobs/evolve.ts';
import { evolveObjects } from './objects/evolve.ts';
import type { Cell } from './state.ts';
import { moveKeys } from './tenant-keys.ts';

/** What an event takes from its record. */
export interface EventContext {
  command: Command;
  now: number;
  seq: number;
  rules: Rules;
}

function commandOf<Type extends CommandType>(cell: Cell, { command }: EventContext, type: Type): CommandOf<Type> {
  assertThat(command.type === type, cell, 'an event stands in the record of its own kind of command');
  return command as CommandOf<Type>;
}

function breakerOf(cell: Cell): Breaker {
  assertThat(cell.breaker !== undefined, cell, 'only a breaker has outcomes and moves');
  return cell.breaker;
}

function namedCounters(cell: Cell, { counters }: { counters?: CounterRef[] }): CounterRef[] {
  assertThat(counters !== undefined, cell, 'an event names the counters that it moves');
  return counters;
}

// The events of rules 1 name no counters, so these two functions match limits again for them, as `decide` did.
function applyReservation(cell: Cell, event: EventOf<'Reserved'>, context: EventContext): void {
  const command = commandOf(cell, context, 'Reserve');
  const counters = context.rules.namesCounters
    ? namedCounters(cell, event)
    : countersOf(limitsOfCall(cell, command.labels, command.caps));
  openHold(cell, command, event, counters, context.now);
}

function applySpend(
  cell: Cell,
  event: EventOf<'Recorded' | 'Adjusted'>,
  spend: UnreservedSpend,
  { now, rules }: EventContext,
): void {
  const counters = rules.namesCounters ? namedCounters(cell, event) : countersOfSpend(cell, spend, now);
  moveBudgets(cell, budgetsNamed(cell, counters, now), { type: 'adjust', amounts: spend.amounts, now });
}

function applyPrices(cell: Cell, context: EventContext): void {
  const { change } = commandOf(cell, context, 'Configure');
  assertThat(change.kind === 'prices', cell, 'prices change only by a command that holds them');
  cell.prices = { version: context.seq, ...change.prices };
}

function applyChange(cell: Cell, event: Exclude<ChangeEvent, { type: 'PricesChanged' }>, context: EventContext): void {
  const version = context.seq;
  if (event.type === 'KeyChanged') {
    if (event.after === null) cell.keys.delete(event.name);
    else cell.keys.set(event.name, { owner: event.owner, version, settings: event.after });
  } else if (event.type === 'TenantChanged') {
    moveKeys(cell, event, context);
    cell.tenant = event.after === null ? undefined : { owner: event.owner, version, settings: event.after };
    cell.gate = applyToBudgets(cell.gate, [], { type: event.after?.suspended ? 'suspend' : 'resume' }).gate;
  } else if (event.type === 'OrganisationChanged') {
    cell.organisation = event.after === null ? undefined : { owner: 'file', version, settings: event.after };
  } else if (event.after !== null) {
    cell.breaker = { version, state: 'closed', until: 0, outcomes: '', ...cell.breaker, settings: event.after };
  }
}

/** Remembers the command, so that a repeat takes no effect. Holds remember their own. */
function remember(cell: Cell, event: Event, { command, now }: EventContext): void {
  if (event.type === 'Expired' || event.type === 'BudgetCrossed') return;
  // A line is deduplicated by its hold's bitmap, however late it is repeated.
  if (event.type === 'LineSettled' || event.type === 'Resized') return;
  if (event.type === 'Refused' || event.type === 'Deferred' || event.type === 'RecountAsked') {
    const refusal = event.type === 'RecountAsked' ? undefined : event.refusal;
    cell.declined.set(command.id, { forgetAt: forgetTime(command, now), refusal });
  } else if (command.type === 'Record' && (command.meter !== undefined || event.type === 'Corrected')) {
    // A billed Record is retried until the log returns, so it can repeat at any time. The ledger deduplicates the rest.
    cell.finished.set(command.id, now + CORRECTION_MEMORY_MS);
  } else if (event.type !== 'Reserved' && event.type !== 'Extended' && !cell.finished.has(command.id)) {
    cell.finished.set(command.id, forgetTime(command, now));
  }
}

function applyEvent(cell: Cell, event: Exclude<Event, BreakerEvent>, context: EventContext): void {
  const { now, seq } = context;
  switch (event.type) {
    case 'Reserved':
      applyReservation(cell, event, context);
      break;
    case 'Extended':
      extendHold(cell, commandOf(cell, context, 'Extend'), event, now);
      break;
    case 'Settled':
    case 'Released':
      closeHold(cell, event.call, now);
      break;
    case 'Resized':
      resizeHold(cell, event, now);
      break;
    case 'Freed':
      closeHold(cell, { id: event.hold, ending: { status: 'ok' } }, now);
      break;
    case 'JobOpened':
    case 'JobClaimed':
    case 'JobLeft':
    case 'JobMoved':
    case 'JobClosing':
    case 'JobClosed':
    case 'Adopted':
      evolveJob(cell, commandOf(cell, context, 'Job'), now);
      break;
    case 'Expired':
      expireHold(cell, event.call, now);
      break;
    case 'Corrected':
      correctHold(cell, event, now);
      break;
    case 'Recorded':
      applySpend(cell, event, spendOfCall(event.call), context);
      break;
    case 'Adjusted':
      applySpend(cell, event, spendOfAdjustment(commandOf(cell, context, 'Adjust')), context);
      break;
    case 'BudgetCrossed':
      markCrossing(cell, event, now);
      break;
    case 'TenantChanged':
    case 'KeyChanged':
    case 'OrganisationChanged':
      applyChange(cell, event, context);
      changeRates(cell, event.after?.limits ?? [], event.type === 'KeyChanged' ? event.name : '', now);
      break;
    case 'BreakerChanged':
      applyChange(cell, event, context);
      break;
    case 'PricesChanged':
      applyPrices(cell, context);
      break;
    case 'ZoneExtended':
      cell.zone = event.zone;
      for (const owned of [cell.tenant, cell.organisation]) if (owned !== undefined) owned.version = seq;
      break;
    case 'RevisionRaised':
      cell.revision = event.revision;
      break;
    case 'Refused':
    case 'Deferred':
    case 'RecountAsked':
    case 'Voided':
    case 'LineSettled':
    case 'Noted':
    case 'Marked':
    case 'RulesSwitched':
    case 'ClockSetBack':
    case 'Rejected':
      break;
    default:
      throw new UnknownVersionError(`the event ${(event satisfies never as Event).type} is unknown: upgrade Tollgate`);
  }
}

/** Applies an event. The cell's tables are changed in place, since copying them for each event would cost too much. */
export function evolve(cell: Cell, event: Event, context: EventContext): void {
  if (isBreakerEvent(event)) evolveBreaker(breakerOf(cell), event, context);
  else applyEvent(cell, event, context);
  if (context.rules.keepsObjects) evolveObjects(cell, event, context.command, context.seq);
  remember(cell, event, context);
}
