import { randomUUID } from 'node:crypto';
import { sleep, within } from '../../base/waiting.ts';
import { CancelledError } from '../../pipeline/cancellation.ts';
import { CLAIM_LEASE_MS, type Entries, type Entry } from './entries.ts';
import type { Slot } from './slot.ts';

/** The longest that a request waits for identical ones before it makes its own call. */
const MAX_WAIT_MS = 120_000;

/** After so many calls that left no answer, those who wait all go at once instead of queueing behind each failure. */
const MAX_TURNS = 2;

const FIRST_POLL_MS = 20;
const LONGEST_POLL_MS = 250;
const RENEWALS_PER_LEASE = 3;

/** A call that others may be waiting for. It must be ended, by `fill` or `end`. */
export class Flight {
  readonly #entries: Entries;
  readonly #slot: Slot;
  readonly #claim = randomUUID();
  #onEnd: ((entry: Entry | undefined) => void) | undefined;
  #renewal: NodeJS.Timeout | undefined;
  #mayHoldClaim = false;

  constructor(entries: Entries, slot: Slot, onEnd: (entry: Entry | undefined) => void) {
    this.#entries = entries;
    this.#slot = slot;
    this.#onEnd = onEnd;
  }

  /** Whether to go on with the call: no other replica is making it, as far as the store can tell. */
  async claim(): Promise<boolean> {
    const isGranted = await this.#entries.claim(this.#slot, this.#claim);
    this.#mayHoldClaim = isGranted !== false;
    const renew = (): void => void this.#entries.renewClaim(this.#slot, this.#claim);
    if (isGranted) this.#renewal = setInterval(renew, CLAIM_LEASE_MS / RENEWALS_PER_LEASE).unref();
    return this.#mayHoldClaim;
  }

  /** Says whether it was stored. With the store down, those who wait here still get it. */
  async fill(entry: Entry): Promise<boolean> {
    const isStored = await this.#entries.fill(this.#slot, this.#claim, entry);
    if (isStored !== undefined) this.#mayHoldClaim = false;
    this.end(isStored === false ? undefined : entry);
    return isStored === true;
  }

  end(entry?: Entry): void {
    if (this.#onEnd === undefined) return;
    clearInterval(this.#renewal);
    if (this.#mayHoldClaim) void this.#entries.releaseClaim(this.#slot, this.#claim);
    this.#onEnd(entry);
    this.#onEnd = undefined;
  }
}

/** Lets one of several identical requests make the call: within a process by a promise, across them by a claim. */
export class Flights {
  readonly #entries: Entries;
  readonly #running = new Map<string, Promise<Entry | undefined>>();

  constructor(entries: Entries) {
    this.#entries = entries;
  }

  /** The answer, or the job of getting it. */
  async take(slot: Slot): Promise<Entry | Flight> {
    const giveUpAt = performance.now() + MAX_WAIT_MS;
    if (slot.maxAgeMs === 0) return this.#lead(slot, 0);
    const { patience } = slot.call;
    const { cancellation } = slot.call.incoming;
    for (let turn = 0; turn < MAX_TURNS; turn++) {
      const stored = await this.#entries.find(slot);
      if (stored !== undefined) return stored;
      const running = this.#running.get(slot.id);
      if (running === undefined) return this.#lead(slot, giveUpAt);
      const cancelled = new Promise<undefined>((resolve) => cancellation.onCancel(() => resolve(undefined)));
      const followedAt = performance.now();
      const shared = await within(Promise.race([running, cancelled]), Math.max(0, giveUpAt - performance.now()));
      if (cancellation.isCancelled) throw new CancelledError();
      if (shared !== undefined) return shared;
      // The leader may have spent that time in the queue, where this request must not wait as long again.
      if (patience !== undefined) patience.waitedMs += performance.now() - followedAt;
    }
    return this.#lead(slot, 0);
  }

  async #lead(slot: Slot, giveUpAt: number): Promise<Entry | Flight> {
    const flight = this.#start(slot);
    for (let pollMs = FIRST_POLL_MS; !(await flight.claim()); pollMs = Math.min(2 * pollMs, LONGEST_POLL_MS)) {
      const stored = await this.#entries.find(slot);
      if (stored !== undefined) {
        flight.end(stored);
        return stored;
      }
      if (performance.now() >= giveUpAt || slot.call.incoming.cancellation.isCancelled) break;
      await sleep(pollMs);
    }
    return flight;
  }

  #start(slot: Slot): Flight {
    let share = (_: Entry | undefined): void => {};
    const running = new Promise<Entry | undefined>((resolve) => {
      share = resolve;
    });
    this.#running.set(slot.id, running);
    return new Flight(this.#entries, slot, (entry) => {
      if (this.#running.get(slot.id) === running) this.#running.delete(slot.id);
      share(entry);
    });
  }
}
