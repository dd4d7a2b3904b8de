import { tenantCell } from '../../../contracts/cell-ids.ts';
import { timeOf } from '../../../database/sql.ts';
import type { Services } from '../../../pipeline/call.ts';
import { purgeCache } from '../../cache/purge.ts';
import { policySql } from './tables.ts';
import { lookUpUser, userMapping } from './users.ts';

export interface Erasure {
  tenant: string;
  digest: string;
  /** How many were removed. */
  contents: number;
  cacheEntries: number;
  mappings: number;
}

/** `label` is a user's id or its digest. Safe to repeat, so a failure part-way is mended by asking again. */
export async function eraseUser(services: Services, actor: string, tenant: string, label: string): Promise<Erasure> {
  const { ledger, client } = services;
  const { user, digest } = await lookUpUser(services, tenant, label);
  // Before the mapping goes, and under both labels, since the tenant may have changed how it logs users.
  let cacheEntries = await purgeCache(ledger, { tenant, user: digest });
  if (user !== null) cacheEntries += await purgeCache(ledger, { tenant, user });
  const removed = await policySql(ledger).transaction(async (transaction) => {
    await transaction.query(
      `INSERT INTO policy_erasures VALUES ($1, ${timeOf('$2')})
       ON CONFLICT (user_digest) DO UPDATE SET erased_at = greatest(policy_erasures.erased_at, excluded.erased_at)`,
      [digest, Date.now()],
    );
    const remove = async (table: string): Promise<number> => {
      const [row] = await transaction.query<{ count: number }>(
        `WITH gone AS (DELETE FROM ${table} WHERE user_digest = $1 AND tenant = $2 RETURNING 1) SELECT count(*) FROM gone`,
        [digest, tenant],
      );
      return row?.count ?? 0;
    };
    return { contents: await remove('policy_content'), mappings: await remove('policy_users') };
  });
  userMapping(services).forget(digest);
  const erasure = { tenant, digest, cacheEntries, ...removed };
  await client.ask<'Note'>(tenantCell(tenant), { type: 'Note', kind: 'user_erased', details: { actor, ...erasure } });
  return erasure;
}
