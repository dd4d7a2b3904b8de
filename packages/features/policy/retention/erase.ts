import { tenantCell } from '../../../contracts/cell-ids.ts';
import type { Sql } from '../../../database/sql.ts';
import { timeOf } from '../../../database/sql.ts';
import type { Services } from '../../../pipeline/call.ts';
import type { FeatureContext } from '../../feature.ts';
import type { UserMapping } from './users.ts';

export interface Erasure {
  tenant: string;
  digest: string;
  /** These count what was removed. */
  contents: number;
  cacheEntries: number;
  files: number;
  batchLines: number;
  mappings: number;
}

/** Erases a user from everything that the gateway keeps outside its log. */
export class Eraser {
  readonly #services: Services;
  readonly #sql: Sql;
  readonly #users: UserMapping;
  readonly #eraseInFeatures: FeatureContext['eraseUser'];

  constructor(services: Services, sql: Sql, users: UserMapping, eraseInFeatures: FeatureContext['eraseUser']) {
    this.#services = services;
    this.#sql = sql;
    this.#users = users;
    this.#eraseInFeatures = eraseInFeatures;
  }

  /** `label` is a user's id or its digest. It is idempotent, so a failure part-way is mended by asking again. */
  async erase(actor: string, tenant: string, label: string): Promise<Erasure> {
    const { client, clock } = this.#services;
    const { user, digest } = await this.#users.lookUp(tenant, label);
    // This comes before the mapping goes, and uses both labels, since the tenant may have changed how it logs users.
    const elsewhere = await this.#eraseInFeatures(tenant, user === null ? [digest] : [digest, user]);
    const removed = await this.#sql.transaction(async (transaction) => {
      await transaction.query(
        `INSERT INTO policy_erasures VALUES ($1, ${timeOf('$2')})
       ON CONFLICT (user_digest) DO UPDATE SET erased_at = greatest(policy_erasures.erased_at, excluded.erased_at)`,
        [digest, clock()],
      );
      const remove = async (table: string): Promise<number> => {
        const [row] = await transaction.query<{ count: number }>(
          `WITH gone AS (DELETE FROM ${table} WHERE user_digest = $1 AND tenant = $2 RETURNING 1) SELECT count(*) FROM gone`,
          [digest, tenant],
        );
        return row?.count ?? 0;
      };
      // These repeat the requests that `contents` counts.
      await remove('policy_responses');
      await remove('policy_swapped');
      return { contents: await remove('policy_content'), mappings: await remove('policy_users') };
    });
    this.#users.forget(digest);
    const erasure = { tenant, digest, cacheEntries: 0, files: 0, batchLines: 0, ...elsewhere, ...removed };
    await client.ask<'Note'>(tenantCell(tenant), { type: 'Note', kind: 'user_erased', details: { actor, ...erasure } });
    return erasure;
  }
}
