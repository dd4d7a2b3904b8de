import { within } from '../../base/waiting.ts';
import { rememberSecrets } from '../../config/ambient-secrets.ts';
import { NoTokenError } from '../../dialects/wire.ts';
import type { Credential, FetchCredential } from './credential.ts';
import { safeReason } from './reasons.ts';

/** Calls wait this long from the start of a fetch, so one that hangs does not delay every call that follows. */
const WAIT_MS = 5_000;
/** A slow fetch goes on for later calls. After this long it is given up, and another may begin. */
const FETCH_LIMIT_MS = 20_000;
/** No fetch begins sooner after the last one has ended. */
const MIN_INTERVAL_MS = 1_000;
/** Renewal begins at this share of a credential's life, which leaves the rest to outlast a failing issuer. */
const RENEW_AT_SHARE = 0.5;
/** A credential is put aside before it ends, since a request takes time and clocks differ. */
const USABLE_SHARE = 0.9;
const MAX_MARGIN_MS = 60_000;
/** Keys without an expiry are read again this often. */
const REREAD_MS = 300_000;

interface Kept {
  credential: Credential;
  renewAtMs: number;
  usableUntilMs: number;
}

function keep(credential: Credential, nowMs: number): Kept {
  const lifeMs = (credential.expiresAtMs ?? Infinity) - nowMs;
  if (lifeMs <= 0) throw new Error("they have expired; check this machine's clock");
  if (!Number.isFinite(lifeMs)) return { credential, renewAtMs: nowMs + REREAD_MS, usableUntilMs: Infinity };
  const usableMs = Math.max(lifeMs * USABLE_SHARE, lifeMs - MAX_MARGIN_MS);
  return { credential, renewAtMs: nowMs + lifeMs * RENEW_AT_SHARE, usableUntilMs: nowMs + usableMs };
}

/**
 * Keeps one credential for every call, with one fetch at a time. Calls start the renewals, so it has nothing to stop.
 * Expiry goes by the wall clock, which also counts the time that a machine was suspended.
 */
export class CredentialKeeper {
  readonly #cloudName: string;
  readonly #fetchCredential: FetchCredential;
  #kept: Kept | undefined;
  #fetching: { ended: Promise<void>; startedAt: number } | undefined;
  #nextFetchAt = 0;
  /** Why the last fetch failed, if it did. */
  #reason: string | undefined;

  constructor(cloudName: string, fetchCredential: FetchCredential) {
    this.#cloudName = cloudName;
    this.#fetchCredential = fetchCredential;
  }

  /** Rejects with `NoTokenError`, after `maxWaitMs` at the latest. */
  async get(maxWaitMs = WAIT_MS): Promise<Credential> {
    const usable = this.#usable();
    if (usable === undefined || Date.now() >= usable.renewAtMs) this.#startFetch(usable === undefined);
    if (usable !== undefined) return usable.credential;
    const fetching = this.#fetching;
    const waitMs = Math.min(maxWaitMs, (fetching?.startedAt ?? -Infinity) + WAIT_MS - performance.now());
    if (fetching !== undefined && waitMs > 0) await within(fetching.ended, waitMs);
    const fetched = this.#usable();
    if (fetched !== undefined) return fetched.credential;
    const reason = this.#fetching === undefined ? this.#reason : undefined;
    throw new NoTokenError(`${this.#cloudName} gave no credentials: ${reason ?? 'it did not answer in time'}`);
  }

  /** The provider has refused the credential. It may only lack a right, so it is kept until there is another. */
  renew(): void {
    if (this.#kept !== undefined) this.#kept.renewAtMs = 0;
    this.#startFetch(false);
  }

  #usable(): Kept | undefined {
    return this.#kept !== undefined && Date.now() < this.#kept.usableUntilMs ? this.#kept : undefined;
  }

  #startFetch(isNeeded: boolean): void {
    const isTooSoon = performance.now() < this.#nextFetchAt && !(isNeeded && this.#reason === undefined);
    if (this.#fetching !== undefined || isTooSoon) return;
    const ended = this.#fetch().then(() => {
      this.#fetching = undefined;
      this.#nextFetchAt = performance.now() + MIN_INTERVAL_MS;
    });
    this.#fetching = { ended, startedAt: performance.now() };
  }

  async #fetch(): Promise<void> {
    const limit = new AbortController();
    const { signal } = limit;
    const timer = setTimeout(() => limit.abort(), FETCH_LIMIT_MS).unref();
    const givenUp = new Promise<never>((_, reject) => {
      signal.addEventListener('abort', () => reject(new Error(`it did not answer in ${FETCH_LIMIT_MS} ms`)));
    });
    try {
      const credential = await Promise.race([givenUp, this.#fetchCredential(signal)]);
      rememberSecrets(this.#cloudName, credential.secrets);
      this.#kept = keep(credential, Date.now());
      this.#reason = undefined;
    } catch (error) {
      this.#reason = safeReason(error);
    } finally {
      clearTimeout(timer);
    }
  }
}
