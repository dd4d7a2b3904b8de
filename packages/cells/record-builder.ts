import type { CallLabels } from '../contracts/calls.ts';
import type { Command } from '../contracts/commands.ts';
import type { Event } from '../contracts/events.ts';
import { jsonBytes, MAX_CROSSING_BYTES } from './bounds.ts';
import { crossingsOf, raisesAlerts } from './budgets/alerts.ts';
import { budgetNow } from './budgets/budgets.ts';
import { limitsOfCall } from './budgets/matching.ts';
import { type EventContext, evolve } from './evolve.ts';
import type { Cell } from './state.ts';

function chargedLabels(cell: Cell, event: Event, command: Command): Partial<CallLabels> | undefined {
  // A record's lines are charged together, and by their hold's labels.
  if (event.type === 'LineSettled') return undefined;
  if (event.type === 'Resized') return event.charged && cell.holds.get(event.hold)?.labels;
  if (event.type === 'Adjusted' && command.type === 'Adjust') return command.labels;
  return 'call' in event && event.call?.charge !== undefined ? event.call.labels : undefined;
}

/** Gathers one record's events, applying each as it comes. */
export class RecordBuilder {
  readonly events: Event[] = [];
  readonly #cell: Cell;
  readonly #context: EventContext;
  #crossingBytes = 0;

  constructor(cell: Cell, context: EventContext) {
    this.#cell = cell;
    this.#context = context;
  }

  /** Each event is followed by the crossings that its charge brings about. */
  apply(events: Event[]): void {
    for (const event of events) {
      if (event.type === 'BudgetCrossed' && !this.#takeRoomFor(event)) continue;
      evolve(this.#cell, event, this.#context);
      this.events.push(event);
      const labels = chargedLabels(this.#cell, event, this.#context.command);
      if (labels !== undefined) this.#addCrossings(labels);
    }
  }

  #addCrossings(labels: Partial<CallLabels>): void {
    const { now } = this.#context;
    for (const matched of limitsOfCall(this.#cell, labels)) {
      if (this.#crossingBytes > MAX_CROSSING_BYTES) return;
      if (!raisesAlerts(matched)) continue;
      this.apply(crossingsOf(this.#cell, budgetNow(this.#cell, matched, now), { type: 'charged' }, now));
    }
  }

  /** A crossing that is left out is found again at its budget's next charge or refusal. */
  #takeRoomFor(crossing: Event): boolean {
    if (this.#crossingBytes <= MAX_CROSSING_BYTES) this.#crossingBytes += jsonBytes(crossing);
    return this.#crossingBytes <= MAX_CROSSING_BYTES;
  }
}
