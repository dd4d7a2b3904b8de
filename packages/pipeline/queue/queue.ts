import type { Incoming, ModelCall, Patience } from '../call.ts';
import { type Outcome, withNotes } from '../outcome.ts';
import { Lines } from './lines.ts';
import { Occupancy } from './occupancy.ts';
import { type Hall, Ticket } from './ticket.ts';

/** Undefined for a request that does not wait. */
export function patienceOf({ caller, isRetriedBySender }: Incoming): Patience | undefined {
  const maxWaitMs = caller.keySettings.maxWaitMs ?? caller.tenantSettings.maxWaitMs;
  return maxWaitMs && !isRetriedBySender ? { maxWaitMs, waitedMs: 0, arrivedAt: performance.now() } : undefined;
}

export function withWaitNoted(outcome: Outcome, { waitedMs }: Patience): Outcome {
  return waitedMs === 0 ? outcome : withNotes(outcome, { 'x-tollgate-queued-ms': String(Math.ceil(waitedMs)) });
}

/** Holds the calls of this process that only a bucket, or other calls' holds, keep out. */
export class CallQueue {
  readonly #hall: Hall;

  constructor(services: Hall['services']) {
    const lines = new Lines();
    this.#hall = { services, lines, occupancy: new Occupancy(), waiting: new Set(), isClosed: false };
    // The settlement is already on its way to the cell, so a question that is sent now comes after it.
    services.events.on('attemptEnded', ({ call, target }) => {
      if (!lines.isEmpty) lines.wake({ ...call.labels, provider: target.providerName });
    });
  }

  /** Undefined for a call that does not wait. Close the ticket when the call has its outcome. */
  ticketFor(call: ModelCall): Ticket | undefined {
    return call.patience && new Ticket(this.#hall, call, call.patience);
  }

  /** Ends every wait as its deadline would, and lets no other begin. */
  close(): void {
    this.#hall.isClosed = true;
    for (const ticket of this.#hall.waiting) ticket.notify();
  }
}
