import { messageOf } from '../../base/errors.ts';
import { Alarm } from '../../base/waiting.ts';
import type { Sql } from '../../database/sql.ts';
import type { Services } from '../../pipeline/call.ts';
import { sweepEntries } from './delete.ts';
import { MAX_DATED_AHEAD_MS } from './entries.ts';
import { evict } from './evict.ts';
import { trimSamples } from './semantic/review.ts';
import { lifetimeMsOf } from './slot.ts';
import { ENTRY_TABLES, hasTable } from './tables.ts';

const SWEEP_EVERY_MS = 30_000;
const LEDGER_POLL_MS = 1_000;

const EXPIRED = 'expires_at <= $1 AND claimed_until <= $1';
const DATED_AHEAD = 'model = $1 AND stored_at > $2';
const OLDEST = `SELECT tenant, model, min(stored_at) AS "storedAt" FROM cache_entries WHERE stored_at > 0 GROUP BY 1, 2`;
const OLDER = 'tenant = $1 AND model = $2 AND stored_at BETWEEN 1 AND $3';

/** A TTL that was shortened, the alias's or the tenant's, also binds what was stored before. */
async function applyLifetimes(sql: Sql, services: Services): Promise<void> {
  for (const { tenant, model, storedAt } of await sql.query<{ tenant: string; model: string; storedAt: number }>(
    OLDEST,
  )) {
    const config = services.current.routes.aliases.get(model)?.config.cache;
    const cutOff =
      config && services.clock() - lifetimeMsOf(config, services.directory.tenant(tenant)?.settings ?? undefined);
    if (cutOff !== undefined && storedAt <= cutOff) await sweepEntries(sql, OLDER, [tenant, model, cutOff]);
  }
}

async function sweep(sql: Sql, services: Services): Promise<void> {
  await sweepEntries(sql, EXPIRED, [services.clock()]);
  await applyLifetimes(sql, services);
  for (const { name, config } of services.current.routes.aliases.values()) {
    if (config.cache === undefined) continue;
    await sweepEntries(sql, DATED_AHEAD, [name, services.clock() + MAX_DATED_AHEAD_MS]);
    await evict(sql, name, config.cache);
  }
  await trimSamples(services.ledger);
}

/** Entries outlive the configuration that stored them, and their TTL must still end them. */
async function isWanted(services: Services): Promise<boolean> {
  const isConfigured = Object.values(services.current.config.models).some(({ cache }) => cache !== undefined);
  return isConfigured || (services.ledger.ready && hasTable(services.ledger, 'cache_entries'));
}

/** Deletes what has expired, whether or not calls come. It makes no table until some alias has a cache. */
export function startCacheSweeps(services: Services): { stop(): void } {
  const { ledger, logger } = services;
  const sql = ledger.withMigrations([ENTRY_TABLES]);
  const alarm = new Alarm();
  let isStopped = false;
  async function run(): Promise<void> {
    while (!isStopped) {
      const pauseMs = ledger.ready ? SWEEP_EVERY_MS : LEDGER_POLL_MS;
      try {
        if (await isWanted(services)) await sweep(sql, services);
      } catch (error) {
        if (ledger.ready && !isStopped) logger.warn({ cause: messageOf(error) }, 'the cache could not be swept');
      }
      await alarm.sleep(pauseMs);
    }
  }
  void run();
  return {
    stop(): void {
      isStopped = true;
      alarm.ring();
    },
  };
}
