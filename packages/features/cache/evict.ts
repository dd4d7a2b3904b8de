import { messageOf } from '../../base/errors.ts';
import type { CacheConfig } from '../../config/schema/cache.ts';
import type { Queryable } from '../../database/sql.ts';
import type { Services } from '../../pipeline/call.ts';
import { sweepEntries } from './delete.ts';

/** A replica checks an alias's bounds whenever it has stored this share of one. */
const CHECK_AFTER_SHARE = 0.02;

const MEGABYTE = 1024 * 1024;

const BEYOND_BOUNDS = `id IN (SELECT id FROM (
    SELECT id, row_number() OVER newest AS place, sum(size_bytes) OVER newest AS total_bytes
    FROM cache_entries WHERE model = $1 AND stored_at > 0 WINDOW newest AS (ORDER BY stored_at DESC, id)) AS ranked
  WHERE place > $2 OR total_bytes > $3)`;

/** Removes an alias's oldest entries until the rest fit its bounds. */
export function evict(sql: Queryable, model: string, { maxEntries, maxMegabytes }: CacheConfig): Promise<number> {
  return sweepEntries(sql, BEYOND_BOUNDS, [model, maxEntries, Math.floor(maxMegabytes * MEGABYTE)]);
}

/** Keeps a burst from outgrowing the bounds between two sweeps. */
export class Evictor {
  readonly #services: Services;
  readonly #aliases = new Map<string, { share: number; isRunning: boolean }>();

  constructor(services: Services) {
    this.#services = services;
  }

  noteStored(model: string, config: CacheConfig, sizeBytes: number): void {
    const state = this.#aliases.get(model) ?? { share: 0, isRunning: false };
    this.#aliases.set(model, state);
    state.share += Math.max(1 / config.maxEntries, sizeBytes / (config.maxMegabytes * MEGABYTE));
    if (state.isRunning) return;
    const { ledger, logger } = this.#services;
    const run = async (): Promise<void> => {
      state.isRunning = true;
      while (state.share >= CHECK_AFTER_SHARE) {
        state.share = 0;
        await evict(ledger.sql, model, config).catch((error) =>
          logger.warn({ model, cause: messageOf(error) }, 'the cache could not evict entries'),
        );
      }
      state.isRunning = false;
    };
    void run();
  }
}
