import type { Refusal } from '../../contracts/replies.ts';
import type { Priority } from '../../contracts/settings.ts';
import type { HoldRequest } from '../meter/hold.ts';
import { type Coverage, isNarrower } from './coverage.ts';
import type { Contender, LimitLine } from './limit-line.ts';
import type { Standing } from './line.ts';
import type { Lines } from './lines.ts';

/** What a place needs of the call that it belongs to. */
export interface Waiter {
  standing: Standing;
  lackOfRoom(request: HoldRequest): Promise<Refusal | undefined>;
  /** Undefined if waiting cannot lift the refusal in time. */
  limitToWaitFor(refusal: Refusal, request: HoldRequest): Coverage | undefined;
  /** A place has got its turn, or has moved to another line. */
  notify(): void;
}

/** One attempt's wait for room. It moves between lines, to be always in that of the limit which keeps it out. */
export class Place implements Contender {
  readonly priority: Priority;
  readonly user: string;
  readonly arrival: number;
  readonly request: HoldRequest;
  /** `room` and `hopeless` both say that the call should now reserve: to be admitted, or to be refused. */
  state: 'waiting' | 'asking' | 'room' | 'hopeless' = 'waiting';
  readonly #lines: Lines;
  readonly #waiter: Waiter;
  #line: LimitLine | undefined;
  #wakesSeen = 0;

  constructor(lines: Lines, waiter: Waiter, request: HoldRequest) {
    this.priority = waiter.standing.priority;
    this.user = waiter.standing.user;
    this.arrival = waiter.standing.arrival;
    this.request = request;
    this.#lines = lines;
    this.#waiter = waiter;
  }

  get isTrying(): boolean {
    return this.state !== 'waiting';
  }

  get hasTurn(): boolean {
    return this.state === 'room' || this.state === 'hopeless';
  }

  /** Its limit counts every provider, so no other target is worth a try. */
  get blocksEveryTarget(): boolean {
    return this.#line !== undefined && this.#line.coverage.provider === undefined;
  }

  /** Goes behind those who wait already. It asks once first, so that a call which can never fit is told at once. */
  async arrive(): Promise<void> {
    if (this.#lines.nextAhead(this.request) === undefined) {
      this.state = 'room';
      return;
    }
    const refusal = await this.#waiter.lackOfRoom(this.request);
    if (refusal === undefined) this.#passOn();
    else this.waitOut(refusal);
  }

  tryForRoom(): void {
    this.state = 'asking';
    this.#wakesSeen = this.#line?.wakes ?? 0;
    // If the question fails, the reservation will report why.
    const asked = this.#waiter.lackOfRoom(this.request).catch(() => undefined);
    void asked.then((refusal) => {
      if (this.#line === undefined) return;
      if (refusal === undefined) this.#passOn();
      else this.waitOut(refusal);
      this.#waiter.notify();
    });
  }

  waitOut(refusal: Refusal): void {
    const limit = this.#waiter.limitToWaitFor(refusal, this.request);
    const ahead = this.#line === undefined ? this.#lines.nextAhead(this.request) : undefined;
    if (limit === undefined) this.state = 'hopeless';
    else if (ahead !== undefined && isNarrower(ahead, limit)) this.#moveTo(ahead);
    else if (limit.name !== this.#line?.coverage.name) this.#moveTo(limit, refusal);
    else {
      this.state = 'waiting';
      this.#line.pause(refusal, this.#wakesSeen);
    }
  }

  leave(wasAdmitted = false): void {
    const line = this.#line;
    this.#line = undefined;
    line?.leave(this, wasAdmitted);
  }

  /** There is room, but it belongs first to those who wait for a broader limit. */
  #passOn(): void {
    const ahead = this.#lines.nextAhead(this.request, this.#line?.coverage);
    if (ahead === undefined) this.state = 'room';
    else this.#moveTo(ahead);
  }

  #moveTo(limit: Coverage, refusal?: Refusal): void {
    this.leave();
    this.state = 'waiting';
    this.#line = this.#lines.lineFor(limit);
    this.#line.join(this, refusal);
  }
}
