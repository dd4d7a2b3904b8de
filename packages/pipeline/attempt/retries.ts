import { LRUCache } from 'lru-cache';

/** Credit is counted in tenths of a retry, and each first attempt earns one. */
const RETRY_COST = 10;
const STARTING_CREDIT = 10 * RETRY_COST;
const MAX_CREDIT = 100 * RETRY_COST;

const FIRST_BACKOFF_MS = 250;

/** A provider that asks for a longer wait is left for the next target. */
const MAX_RETRY_AFTER_MS = 10_000;

/** The most pairs of a tenant and a provider that are remembered. */
const MAX_ACCOUNTS = 10_000;

/** How long to wait before this retry (from 1), with full jitter; undefined if the provider asks for too long. */
export function backoffMs(retry: number, retryAfterMs = 0): number | undefined {
  if (retryAfterMs > MAX_RETRY_AFTER_MS) return undefined;
  return retryAfterMs + Math.random() * FIRST_BACKOFF_MS * 2 ** (retry - 1);
}

/**
 * Keeps retries to a tenth of each tenant's traffic at each provider, so that they cannot deepen an outage, and no
 * tenant can use up another's.
 */
export class RetryBudget {
  readonly #credits = new LRUCache<string, number>({ max: MAX_ACCOUNTS });

  earn(tenant: string, provider: string): void {
    const key = `${tenant}/${provider}`;
    this.#credits.set(key, Math.min(MAX_CREDIT, (this.#credits.get(key) ?? STARTING_CREDIT) + 1));
  }

  /** Says whether there was credit for a retry. */
  spend(tenant: string, provider: string): boolean {
    const key = `${tenant}/${provider}`;
    const credit = this.#credits.get(key) ?? STARTING_CREDIT;
    if (credit < RETRY_COST) return false;
    this.#credits.set(key, credit - RETRY_COST);
    return true;
  }
}
