import { providerCell } from '../../contracts/cell-ids.ts';
import type { Draft } from '../../contracts/commands.ts';
import type { Services } from '../call.ts';
import type { Target } from '../resolve/routes.ts';

const REPORT_SUCCESSES_AFTER_MS = 1_000;

/** A call waits no longer than this for a breaker's cell. */
const BREAKER_WAIT_MS = 2_000;

/** If a probe's replica dies, another may probe after this long at most. */
const MAX_PROBE_LEASE_MS = 60_000;

/** Permission to call a provider. If the call is a probe, only its first result counts as the probe's. */
export interface Pass {
  provider: string;
  probe?: string;
}

/** This process's side of the fleet's breakers. A closed breaker costs no round trip. */
export class Breakers {
  readonly #services: Services;
  readonly #successes = new Map<string, number>();
  readonly #asking = new Set<string>();

  constructor(services: Services) {
    this.#services = services;
  }

  /** A pass, or the milliseconds until one may be had. */
  admit({ providerName: provider, provider: config }: Target): Pass | number | Promise<Pass | number> {
    const entry = this.#services.directory.breaker(provider);
    if (entry === undefined || entry.state === 'closed') return { provider };
    const waitMs = entry.until - this.#services.clock();
    if (waitMs > 0) return entry.state === 'open' ? waitMs : 0;
    return this.#asking.has(provider)
      ? 0
      : this.#askForProbe(provider, Math.min(config.timeouts.firstToken, MAX_PROBE_LEASE_MS));
  }

  succeeded(pass: Pass): Promise<void> | undefined {
    if (pass.probe !== undefined) return this.#report(pass, 1, false);
    const waiting = this.#successes.get(pass.provider) ?? 0;
    this.#successes.set(pass.provider, waiting + 1);
    if (waiting === 0) setTimeout(() => this.#reportSuccesses(pass.provider), REPORT_SUCCESSES_AFTER_MS).unref();
    return undefined;
  }

  /** Resolves once this process knows what the failure did to the breaker. */
  failed(pass: Pass): Promise<void> {
    return this.#report(pass, pass.probe === undefined ? this.#takeSuccesses(pass.provider) : 0, true);
  }

  /** The attempt said nothing about the provider, so another call may probe at once. */
  abandoned(pass: Pass): Promise<void> | undefined {
    return pass.probe === undefined ? undefined : this.#report(pass, 0, false);
  }

  #takeSuccesses(provider: string): number {
    const successes = this.#successes.get(provider) ?? 0;
    this.#successes.delete(provider);
    return successes;
  }

  #reportSuccesses(provider: string): void {
    const cell = providerCell(provider);
    const successes = this.#takeSuccesses(provider);
    const { client } = this.#services;
    if (successes > 0 && !client.isDown(cell))
      client.post<'Report'>(cell, { type: 'Report', successes, failed: false });
  }

  async #report(pass: Pass, successes: number, failed: boolean): Promise<void> {
    const { client, directory } = this.#services;
    const report: Draft<'Report'> = { type: 'Report', successes, failed, probe: pass.probe };
    pass.probe = undefined;
    // Without its cell, a breaker stays as it is.
    const reply = await client
      .ask<'Report'>(providerCell(pass.provider), report, BREAKER_WAIT_MS)
      .catch(() => undefined);
    directory.merge(reply?.entries);
  }

  async #askForProbe(provider: string, leaseMs: number): Promise<Pass | number> {
    const { client, directory } = this.#services;
    const probe = client.newId();
    this.#asking.add(provider);
    try {
      const reply = await client.ask<'Probe'>(
        providerCell(provider),
        { type: 'Probe', id: probe, leaseMs },
        BREAKER_WAIT_MS,
      );
      if (reply.outcome === 'refused') return 0;
      directory.merge(reply.entries);
      return { provider, probe };
    } catch {
      // The breaker's open time is up, and it could never close while its cell is out of reach.
      return { provider };
    } finally {
      this.#asking.delete(provider);
    }
  }
}
