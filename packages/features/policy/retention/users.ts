import { LRUCache } from 'lru-cache';
import { isUserDigest, userDigest } from '../../../cell-client/user-digests.ts';
import type { Sql } from '../../../database/sql.ts';
import type { Services } from '../../../pipeline/call.ts';
import { Backlog } from './backlog.ts';
import { isErased } from './tables.ts';

const MAX_REMEMBERED = 100_000;

/** Also how long a user who comes back after an erasure may stay without a mapping, on another replica. */
const REMEMBER_MS = 60_000;

interface Row {
  user_digest: string;
  tenant: string;
  user_id: string;
  started_at: Date;
}

/** Which user id each digest stands for. It lives outside the event log, so that it can be erased. */
export class UserMapping {
  readonly #sql: Sql;
  readonly #backlog: Backlog<Row>;
  readonly #services: Services;
  readonly #written = new LRUCache<string, true>({ max: MAX_REMEMBERED, ttl: REMEMBER_MS });

  constructor(services: Services, sql: Sql) {
    this.#sql = sql;
    this.#services = services;
    this.#backlog = new Backlog('a user id', services.logger, (rows) => this.#write(rows));
  }

  remember(tenant: string, id: string, digest: string): void {
    if (this.#written.has(digest)) return;
    this.#written.set(digest, true);
    if (!this.#backlog.add({ user_digest: digest, tenant, user_id: id, started_at: new Date(this.#services.clock()) }))
      this.forget(digest);
  }

  forget(digest: string): void {
    this.#written.delete(digest);
  }

  written(): Promise<void> {
    return this.#backlog.written();
  }

  /** Gives both forms of a user, from either. `user` is null for a digest with no mapping. */
  async lookUp(tenant: string, label: string): Promise<{ user: string | null; digest: string }> {
    if (!isUserDigest(label)) return { user: label, digest: userDigest(this.#services.digests, tenant, label) };
    const [row] = await this.#sql.query<Row>(
      `SELECT user_id FROM policy_users WHERE user_digest = $1 AND tenant = $2 AND NOT ${isErased('policy_users')}`,
      [label, tenant],
    );
    return { user: row?.user_id ?? null, digest: label };
  }

  async #write(rows: Row[]): Promise<void> {
    try {
      await this.#sql.query(
        `INSERT INTO policy_users SELECT * FROM json_populate_recordset(NULL::policy_users, $1::text::json) fresh
         WHERE NOT ${isErased('fresh')} ON CONFLICT DO NOTHING`,
        [JSON.stringify(rows)],
      );
    } catch (error) {
      for (const row of rows) this.forget(row.user_digest);
      throw error;
    }
  }
}
