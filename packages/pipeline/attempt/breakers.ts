import { cleanLabel } from '../../base/text.ts';
import { MAX_COOLING_MS } from '../../contracts/breakers.ts';
import { providerCell } from '../../contracts/cell-ids.ts';
import type { Draft } from '../../contracts/commands.ts';
import type { Services } from '../call.ts';
import type { Target } from '../resolve/routes.ts';
import { BREAKER_WAIT_MS, BreakerReports, type Outcome } from './breaker-reports.ts';
import { LocalWaits, PublishedWaits, type Route, routeKey } from './breaker-waits.ts';
import type { Failure } from './failure.ts';

/** If a probe's replica dies, another may probe after this long at most. */
const MAX_PROBE_LEASE_MS = 60_000;

/** A lane that has been refused a probe asks again after this long at most. */
const ASK_AGAIN_MS = 1_000;

/** Leave to try a target. If the call is a probe, only its first result counts as the probe's. */
export interface Pass extends Route {
  key: string;
  /** A breaker in its way is not closed, so the call must win the probe before it is sent. */
  needsProbe: boolean;
  probe?: string;
}

/** Why a target is skipped, and for how much longer. */
export interface Stop {
  outcome: 'breaker_open' | 'cooling';
  retryAfterMs: number;
}

function breakerOpen(retryAfterMs: number): Stop {
  return { outcome: 'breaker_open', retryAfterMs };
}

/** This process's side of the fleet's breakers. A closed breaker costs no round trip. */
export class Breakers {
  readonly #services: Services;
  readonly #published: PublishedWaits;
  readonly #coolings: LocalWaits;
  /** The lanes that have a probe, are asking for one, or have just been refused one. */
  readonly #probing: LocalWaits;
  readonly #reports = new Map<string, BreakerReports>();

  constructor(services: Services) {
    this.#services = services;
    this.#published = new PublishedWaits(services);
    this.#coolings = new LocalWaits(services);
    this.#probing = new LocalWaits(services);
  }

  /** A retry that has waited out a 429, its own or another call's, `hasCooled`. */
  admit(tenant: string, { providerName, provider, target }: Target, hasCooled: boolean): Pass | Stop {
    const pass: Pass = {
      provider: providerName,
      lane: { tenant, model: cleanLabel(target.model) },
      openForMs: provider.breaker.openFor,
      leaseMs: Math.min(provider.timeouts.firstToken, MAX_PROBE_LEASE_MS),
      key: '',
      needsProbe: false,
      probe: undefined,
    };
    pass.key = routeKey(pass);
    const breakers = this.#published.breakersOn(pass);
    const waiting = breakers.filter(({ leftMs }) => leftMs > 0);
    // A probe may end at any moment, so its lease says nothing of when to come back.
    if (waiting.length > 0)
      return breakerOpen(Math.max(...waiting.map((each) => (each.state === 'open' ? each.leftMs : 0))));
    const coolingMs = hasCooled ? 0 : this.coolingMs(pass);
    if (coolingMs > 0) return { outcome: 'cooling', retryAfterMs: coolingMs };
    pass.needsProbe = breakers.length > 0;
    return pass.needsProbe && this.#probing.leftMs(pass.key) > 0 ? breakerOpen(0) : pass;
  }

  /** How much longer the lane's calls skip the target. */
  coolingMs(pass: Pass): number {
    return Math.max(this.#coolings.leftMs(pass.key), this.#published.coolingMs(pass));
  }

  /** Undefined if the call may be sent. Ask only once it has its hold, so that a refused call moves no breaker. */
  async winProbe(pass: Pass): Promise<Stop | undefined> {
    const { client, directory } = this.#services;
    const { key, provider, leaseMs } = pass;
    if (this.#probing.leftMs(key) > 0) return breakerOpen(0);
    const draft = this.#probeOf(pass);
    this.#probing.start(key, leaseMs);
    const reply = await client.ask<'Probe'>(providerCell(provider), draft, BREAKER_WAIT_MS).catch(() => undefined);
    if (reply?.outcome === 'refused') {
      const { retryAfterMs = 0 } = reply.refusal;
      this.#probing.start(key, Math.min(retryAfterMs, ASK_AGAIN_MS));
      return breakerOpen(0);
    }
    // The open time is up, and the breaker could never close while its cell is out of reach.
    if (reply === undefined) this.#probing.end(key);
    else pass.probe = draft.id;
    directory.merge(reply?.entries);
    return undefined;
  }

  succeeded(pass: Pass): Promise<void> | undefined {
    if (pass.probe !== undefined) return this.#report(pass, { successes: 1 });
    this.#reportsOf(pass).addSuccess(pass.key, pass.lane);
    return undefined;
  }

  /** Counts a failure against what its cause concerns, and resolves once this process knows the effect. */
  failed(pass: Pass, { cause, retryAfterMs = 0 }: Failure): Promise<void> | undefined {
    if (cause === 'rate_limit') return this.#cool(pass, Math.min(retryAfterMs, MAX_COOLING_MS));
    const fault = cause === 'no_token' ? 'connection' : cause;
    if (fault !== 'outage' && fault !== 'connection' && fault !== 'account') return this.abandoned(pass);
    // The cell would ignore a call that began before its breaker opened.
    if (pass.probe === undefined && this.#published.breakersOn(pass).length > 0) return undefined;
    return this.#report(pass, { failed: true, fault });
  }

  /** The attempt said nothing about the provider, so another call may probe at once. */
  abandoned(pass: Pass): Promise<void> | undefined {
    return pass.probe === undefined ? undefined : this.#report(pass, {});
  }

  #cool(pass: Pass, coolMs: number): Promise<void> | undefined {
    // Callers have been told when a cooling ends, and a longer one would refuse their retries.
    if (coolMs === 0 || this.coolingMs(pass) > 0) return this.abandoned(pass);
    this.#coolings.start(pass.key, coolMs);
    return this.#reportsOf(pass).isolatesFaults ? this.#report(pass, { coolMs }) : this.abandoned(pass);
  }

  #probeOf(pass: Pass): Draft<'Probe'> {
    const { lane, leaseMs } = pass;
    const draft: Draft<'Probe'> = { type: 'Probe', id: this.#services.client.newId(), leaseMs };
    if (!this.#reportsOf(pass).isolatesFaults) return draft;
    const outwaited = this.#published.breakersOn(pass).flatMap(({ seq, isOutwaited }) => (isOutwaited ? seq : []));
    return { ...draft, lane, outwaited };
  }

  #reportsOf({ provider }: Route): BreakerReports {
    const known = this.#reports.get(provider);
    if (known !== undefined) return known;
    const reports = new BreakerReports(this.#services, provider);
    this.#reports.set(provider, reports);
    return reports;
  }

  async #report(pass: Pass, outcome: Outcome): Promise<void> {
    const { key, lane, probe } = pass;
    pass.probe = undefined;
    await this.#reportsOf(pass).send(key, { ...outcome, lane, probe });
    if (probe !== undefined) this.#probing.end(key);
  }
}
