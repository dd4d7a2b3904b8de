import { cleanLabel } from '../../base/text.ts';
import { pause } from '../../base/waiting.ts';
import { DEFERRED_ENDING, type Ending, type MeteredUsage } from '../../contracts/calls.ts';
import type { Demand } from '../../contracts/commands.ts';
import type { ModelCall, Services } from '../../pipeline/call.ts';
import { CancelledError } from '../../pipeline/cancellation.ts';
import { type AttemptResult, costOfAttempt, type Hold, type HoldRequest } from '../../pipeline/meter/hold.ts';
import type { Target } from '../../pipeline/resolve/routes.ts';

const ASK_FOR_ROOM_EVERY_MS = 200;

/** Whose money, and for what. */
export interface Order {
  services: Services;
  call: ModelCall;
  target: Target;
  demand: Demand;
}

export function labelOf(text: string | undefined): string | undefined {
  return text ? cleanLabel(text) : undefined;
}

function holdRequestOf({ call, target, demand }: Order): HoldRequest {
  return {
    labels: { ...call.labels, provider: target.providerName, providerModel: target.target.model },
    demand,
    leaseMs: call.routes.config.holdLease,
    caps: call.caps,
    recount: async () => demand,
  };
}

/** One hold, from its reservation to its row in the ledger. */
export class Booking {
  readonly order: Order;
  readonly hold: Hold;
  readonly #startedAt = performance.now();
  #firstContentAt: number | undefined;

  private constructor(order: Order, hold: Hold) {
    this.order = order;
    this.hold = hold;
  }

  /** Waits up to `waitMs` for room that only a bucket or other calls' holds take. Throws `CallError`. */
  static async reserve(order: Order, waitMs: number): Promise<Booking> {
    const { meter, incoming } = order.call;
    const request = holdRequestOf(order);
    const deadline = performance.now() + waitMs;
    const isPatient = (): boolean => performance.now() < deadline;
    let signal: AbortSignal | undefined;
    for (;;) {
      const reservation = await meter.reserve({ ...request, mayWait: isPatient() });
      if (reservation.outcome === 'admitted') return new Booking(order, reservation.hold);
      if (reservation.outcome === 'refused') throw reservation.error;
      signal ??= incoming.cancellation.signal();
      do {
        await pause(ASK_FOR_ROOM_EVERY_MS, signal);
        if (signal.aborted) throw new CancelledError();
      } while (isPatient() && (await meter.lackOfRoom(request))?.code === 'rate_limited');
    }
  }

  /** Undefined if there is no room just now, which leaves no row. Never rejects. */
  static async tryReserve(order: Order): Promise<Booking | undefined> {
    const reservation = await order.call.meter.reserve({ ...holdRequestOf(order), mayWait: true }).catch(() => {});
    return reservation?.outcome === 'admitted' ? new Booking(order, reservation.hold) : undefined;
  }

  /** For work that the vendor has begun unasked, which is charged whatever the limits say. */
  static unheld(order: Order): Booking {
    return new Booking(order, order.call.meter.withoutHold(holdRequestOf(order)));
  }

  sawContent(): void {
    this.#firstContentAt ??= performance.now();
  }

  /** Without `used`, it costs the whole hold. Says whether the session may go on. */
  settle(ending: Ending, used: MeteredUsage | undefined): Promise<boolean> {
    const result = this.#report(ending, used, true);
    return this.order.call.meter.settle(this.hold, result);
  }

  release(ending: Ending): Promise<void> {
    return this.order.call.meter.release(this.hold, this.#report(ending, undefined, false));
  }

  /** Frees a hold that nothing has used. It leaves no row. */
  async withdraw(): Promise<void> {
    if (this.hold.lease === undefined) return;
    await this.order.call.meter.release(this.hold, { ending: DEFERRED_ENDING, used: undefined, providerMs: 0 });
  }

  #report(given: Ending, used: MeteredUsage | undefined, isBilled: boolean): AttemptResult {
    const { services, call, target } = this.order;
    const endedAt = performance.now();
    const providerMs = endedAt - this.#startedAt;
    const result = { ending: { ...given, latencyMs: Math.round(providerMs) }, used, providerMs };
    // Those who wait for room hear of it only after the settlement is on its way.
    queueMicrotask(() =>
      services.events.emit('attemptEnded', {
        ...result,
        call,
        target,
        startedAt: this.#startedAt,
        firstContentAt: this.#firstContentAt,
        endedAt,
        costMicros: isBilled ? costOfAttempt(this.hold, used) : 0,
        estimated: isBilled && used?.estimated !== false,
      }),
    );
    return result;
  }
}
