import { messageOf } from '../../../base/errors.ts';
import { Alarm } from '../../../base/waiting.ts';
import { retentionMs } from '../../../config/schema/policy.ts';
import { type Sql, timeOf } from '../../../database/sql.ts';
import type { Services } from '../../../pipeline/call.ts';
import { TABLES_WITH_CONTENT } from './tables.ts';

const LONGEST_PAUSE_MS = 60_000;
const SHORTEST_PAUSE_MS = 3_000;
const ROWS_AT_ONCE = 1_000;

/** An erasure is remembered for longer than any call that was in flight at the time can last. */
const KEEP_ERASURES_MS = 86_400_000;

function tenantTtls({ directory }: Services): [tenant: string, ttlMs: number][] {
  return directory.list('tenant').flatMap(({ tenant, settings }) => {
    const ttlMs = settings ? retentionMs(settings) : undefined;
    return ttlMs === undefined ? [] : [[tenant, ttlMs]];
  });
}

/** It deletes in small statements, since the embedded ledger has one connection. */
async function deleteRows(sql: Sql, table: string, selection: string, values: unknown[]): Promise<void> {
  const statement = `DELETE FROM ${table} WHERE ctid = ANY (ARRAY(${selection} LIMIT ${ROWS_AT_ONCE})) RETURNING 1`;
  while ((await sql.query(statement, values)).length === ROWS_AT_ONCE);
}

async function sweep({ ledger, clock }: Services, sql: Sql, ttls: [string, number][]): Promise<void> {
  // A tenant that has since opted out is swept too, but no table is made that nobody needs.
  const [tables] = await ledger.sql.query<{ exist: boolean }>(`SELECT to_regclass('policy_content') IS NOT NULL exist`);
  if (!tables?.exist) return;
  const now = clock();
  const bounds = JSON.stringify(ttls.map(([tenant, ttlMs]) => ({ tenant, oldest: new Date(now - ttlMs) })));
  for (const table of TABLES_WITH_CONTENT) {
    await deleteRows(sql, table, `SELECT ctid FROM ${table} WHERE expires_at <= ${timeOf('$1')}`, [now]);
    const tooOld = `SELECT kept.ctid FROM json_to_recordset($1::text::json) bound (tenant text, oldest timestamptz)
      JOIN ${table} kept USING (tenant) WHERE started_at <= oldest`;
    await deleteRows(sql, table, tooOld, [bounds]);
  }
  // A write that ran at the same moment as an erasure has seen nothing of it.
  for (const table of [...TABLES_WITH_CONTENT, 'policy_users']) {
    await sql.query(`DELETE FROM ${table} kept USING policy_erasures erasure
      WHERE erasure.user_digest = kept.user_digest AND erasure.erased_at >= kept.started_at`);
  }
  await sql.query(`DELETE FROM policy_erasures WHERE erased_at <= ${timeOf('$1')}`, [now - KEEP_ERASURES_MS]);
}

/** Deletes content that is past its time. */
export function startContentSweeps(services: Services, sql: Sql): { stop(): void } {
  const alarm = new Alarm();
  let isRunning = true;
  async function run(): Promise<void> {
    for (let sweptAt = -Infinity; isRunning; ) {
      await alarm.sleep(SHORTEST_PAUSE_MS);
      if (!isRunning || !services.ledger.ready) continue;
      try {
        // Read each time, since a short TTL may be configured at any moment.
        const ttls = tenantTtls(services);
        const pauseMs = ttls.reduce((least, [, ttlMs]) => Math.min(least, ttlMs || Infinity), LONGEST_PAUSE_MS);
        if (performance.now() - sweptAt < pauseMs) continue;
        sweptAt = performance.now();
        await sweep(services, sql, ttls);
      } catch (error) {
        if (isRunning) services.logger.warn({ cause: messageOf(error) }, 'stored content was not swept');
      }
    }
  }
  void run();
  return {
    stop() {
      isRunning = false;
      alarm.ring();
    },
  };
}
