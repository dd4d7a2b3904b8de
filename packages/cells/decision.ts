/** What `decide` returns, and how it deduplicates a command that arrives more than once. */
import type { Event } from '../contracts/events.ts';
import type { Refusal, Reply } from '../contracts/replies.ts';
import { MAX_CLOCK_LEAD_MS, REPEAT_MEMORY_MS } from './bounds.ts';
import type { Cell } from './state.ts';

export interface Decision {
  events: Event[];
  reply: Reply;
}

interface Envelope {
  id: string;
  sentAt: number;
}

export function done(...events: Event[]): Decision {
  return { events, reply: { outcome: 'done' } };
}

export function refused(refusal: Refusal): Decision {
  return { events: [{ type: 'Refused', refusal }], reply: { outcome: 'refused', refusal } };
}

/** A reply that leaves no record. */
export function unrecorded(reply: Reply): Decision {
  return { events: [], reply };
}

export function stale(now: number): Decision {
  return unrecorded({ outcome: 'refused', refusal: { code: 'stale', now } });
}

export function isStale(command: Envelope, now: number): boolean {
  return command.sentAt + REPEAT_MEMORY_MS <= now;
}

/** The time from which any repeat of the command is stale, so that it need not be remembered. */
export function forgetTime(command: Envelope, now: number): number {
  return Math.min(Math.max(command.sentAt, now), now + MAX_CLOCK_LEAD_MS) + REPEAT_MEMORY_MS;
}

/** The first reply again, if the command was turned down before. */
export function declinedBefore(cell: Cell, command: Envelope): Decision | undefined {
  const declined = cell.declined.get(command.id);
  if (declined === undefined) return undefined;
  return unrecorded(declined.refusal ? { outcome: 'refused', refusal: declined.refusal } : { outcome: 'recount' });
}

/** The reply to a command that must take effect at most once, unless this is its first arrival. */
export function replyToRepeat(cell: Cell, command: Envelope, now: number): Decision | undefined {
  if (cell.finished.has(command.id)) return done();
  return declinedBefore(cell, command) ?? (isStale(command, now) ? stale(now) : undefined);
}
