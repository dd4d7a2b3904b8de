import { Alarm } from '../../base/waiting.ts';
import type { Refusal } from '../../contracts/replies.ts';
import type { ModelCall, Patience, Services, WaitResult } from '../call.ts';
import { CancelledError } from '../cancellation.ts';
import type { HoldRequest, Reservation } from '../meter/hold.ts';
import type { Target } from '../resolve/routes.ts';
import { type Coverage, coverageOf } from './coverage.ts';
import { refillMsOf } from './limit-line.ts';
import type { Standing } from './line.ts';
import type { Lines } from './lines.ts';
import type { Occupancy, Occupant } from './occupancy.ts';
import { Place, type Waiter } from './place.ts';

/** What the tickets of one process share. */
export interface Hall {
  services: Pick<Services, 'current' | 'directory' | 'events'>;
  lines: Lines;
  occupancy: Occupancy;
  /** The tickets whose calls are waiting. */
  waiting: Set<Ticket>;
  isClosed: boolean;
}

/** Takes one model call through the queue. It says which target to try next, and waits while none has room. */
export class Ticket implements Waiter {
  readonly standing: Standing;
  readonly #hall: Hall;
  readonly #call: ModelCall;
  readonly #patience: Patience;
  readonly #occupant: Occupant;
  readonly #alarm = new Alarm();
  /** The targets that have not yet failed or been refused, in order. Those that wait for room have a place. */
  readonly #targets: Target[];
  readonly #places = new Map<Target, Place>();
  #current: Target | undefined;
  #waitingSince: number | undefined;

  constructor(hall: Hall, call: ModelCall, patience: Patience) {
    const { caller, body, cancellation } = call.incoming;
    const { tenant, key, user } = call.labels;
    const name = JSON.stringify(user === undefined ? [tenant, null, key] : [tenant, user]);
    this.standing = { priority: caller.keySettings.priority ?? 'normal', user: name, arrival: patience.arrivedAt };
    this.#hall = hall;
    this.#call = call;
    this.#patience = patience;
    this.#occupant = { tenant, user: name, sizeBytes: body.length };
    this.#targets = [...call.targets];
    cancellation.onCancel(() => this.notify());
  }

  /** Another target may yet have room, so a refusal of this one is not the call's end. */
  get hasPlace(): boolean {
    return this.#places.size > 0;
  }

  /** Undefined when no target is left. Throws if the caller leaves or the queue is full. */
  async nextTarget(): Promise<Target | undefined> {
    if (this.#current !== undefined) this.#dropTarget(this.#current);
    for (;;) {
      if (this.#call.incoming.cancellation.isCancelled) throw new CancelledError();
      this.#current = this.#readyTarget();
      if (this.#current !== undefined || !this.hasPlace) return this.#current;
      this.#startWaiting();
      await this.#alarm.sleep(this.#leftMs);
    }
  }

  /** Undefined if the attempt must wait. `nextTarget` then gives this target again when its turn has come. */
  async reserve(target: Target, requestOf: () => HoldRequest): Promise<Reservation | undefined> {
    const { meter } = this.#call;
    const place = this.#places.get(target) ?? (await this.#arrive(target, requestOf()));
    while (place.hasTurn || this.#leftMs <= 0) {
      if (this.#call.incoming.cancellation.isCancelled) throw new CancelledError();
      place.request.mayWait = place.state !== 'hopeless' && this.#leftMs > 0;
      const reservation = await meter.reserve(place.request);
      if (reservation.outcome !== 'deferred') return this.#decided(target, place, reservation);
      place.waitOut(reservation.refusal);
    }
    this.#current = undefined;
    return undefined;
  }

  /** Gives up every place. */
  close(): void {
    this.#stopWaiting(this.#call.incoming.cancellation.isCancelled ? 'cancelled' : 'refused');
  }

  lackOfRoom(request: HoldRequest): Promise<Refusal | undefined> {
    return this.#call.meter.lackOfRoom(request);
  }

  limitToWaitFor(refusal: Refusal, { labels }: HoldRequest): Coverage | undefined {
    const { code, limit } = refusal;
    if (code !== 'rate_limited' || limit === undefined || (refillMsOf(refusal) ?? 0) > this.#leftMs) return undefined;
    // A cascade has other targets to go on to, which are not among its draft's.
    if (refusal.provider !== undefined && labels.step === 'draft') return undefined;
    const organisationLimits = this.#hall.services.directory.organisation()?.settings.limits;
    return coverageOf(limit, labels, this.#call.incoming.caller, organisationLimits);
  }

  notify(): void {
    this.#alarm.ring();
  }

  get #waitedMs(): number {
    return this.#waitingSince === undefined ? 0 : performance.now() - this.#waitingSince;
  }

  get #leftMs(): number {
    return this.#hall.isClosed ? 0 : this.#patience.maxWaitMs - this.#patience.waitedMs - this.#waitedMs;
  }

  #readyTarget(): Target | undefined {
    if (this.#leftMs <= 0) return this.#targets[0];
    const isBlocked = [...this.#places.values()].some((place) => place.blocksEveryTarget);
    return this.#targets.find((target) => this.#places.get(target)?.hasTurn ?? !isBlocked);
  }

  async #arrive(target: Target, request: HoldRequest): Promise<Place> {
    const place = new Place(this.#hall.lines, this, request);
    this.#places.set(target, place);
    if (this.#leftMs > 0) await place.arrive();
    return place;
  }

  #decided(target: Target, place: Place, reservation: Reservation): Reservation {
    const isAdmitted = reservation.outcome === 'admitted';
    place.leave(isAdmitted);
    this.#places.delete(target);
    // A call that is running must not stand at the head of another target's line.
    if (isAdmitted) this.#stopWaiting('admitted');
    return reservation;
  }

  #dropTarget(target: Target): void {
    this.#places.get(target)?.leave();
    this.#places.delete(target);
    this.#targets.splice(this.#targets.indexOf(target), 1);
  }

  #startWaiting(): void {
    if (this.#waitingSince !== undefined) return;
    const { occupancy, services, waiting } = this.#hall;
    // No cell has refused this call on record, so if it ends here the pipeline must write its row.
    this.#call.meter.expectRefusal();
    const full = occupancy.enter(this.#occupant, services.current.config);
    if (full !== undefined) {
      services.events.emit('queueFull', this.#call);
      throw full;
    }
    this.#waitingSince = performance.now();
    waiting.add(this);
    services.events.emit('waitStarted', this.#call);
  }

  #stopWaiting(result: WaitResult): void {
    for (const place of this.#places.values()) place.leave();
    this.#places.clear();
    if (this.#waitingSince === undefined) return;
    const { occupancy, services, waiting } = this.#hall;
    const waitedMs = this.#waitedMs;
    this.#patience.waitedMs += waitedMs;
    this.#waitingSince = undefined;
    waiting.delete(this);
    occupancy.leave(this.#occupant);
    services.events.emit('waitEnded', this.#call, result, waitedMs);
  }
}
