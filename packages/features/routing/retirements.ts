import { z } from 'zod';
import { timestamp } from '../../base/route-schemas.ts';
import { Parameters, type Queryable } from '../../database/sql.ts';
import { IS_CALL } from '../../ledger/reports/calls.ts';
import { type Selection, selectionSql } from '../../ledger/reports/selection.ts';
import { type Routes, retirementOf, type Target } from '../../pipeline/resolve/routes.ts';
import { PINNED_STEP } from './pinning.ts';

const DAY_MS = 86_400_000;
const DEFAULT_LOOK_BACK_MS = 30 * DAY_MS;
const MAX_KEYS_LISTED = 1_000;

const callingKeySchema = z.object({ tenant: z.string(), key: z.string(), calls: z.number(), lastCallAt: timestamp });

export const retirementSchema = z.object({
  model: z.string(),
  provider: z.string(),
  providerModel: z.string(),
  retiresAt: timestamp,
  successor: z.string().optional().describe("The vendor's recommendation"),
  daysLeft: z.number().describe('0 or less once it has retired'),
  keys: z.array(callingKeySchema).describe('The busiest first'),
});

type CallingKey = z.output<typeof callingKeySchema>;
export type RetirementRow = z.output<typeof retirementSchema>;

/** Pinned calls are left out: they are somebody's test, not an application that depends on the target. */
function keysCalling(
  sql: Queryable,
  selection: Selection,
  model: string,
  { providerName, target }: Target,
): Promise<CallingKey[]> {
  const parameters = new Parameters();
  return sql.query<CallingKey>(
    `SELECT tenant, key, count(*) AS calls, max(at) AS "lastCallAt" FROM ledger_entries
    WHERE ${IS_CALL} AND status NOT IN ('refused', 'cached') AND step IS DISTINCT FROM '${PINNED_STEP}'
      AND model = ${parameters.add(model)} AND provider = ${parameters.add(providerName)}
      AND provider_model = ${parameters.add(target.model)}
      AND ${selectionSql(selection, parameters).join(' AND ')}
    GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT ${MAX_KEYS_LISTED}`,
    parameters.values,
  );
}

/** Every target with a `retiresAt` of its own or of its profile, the soonest first. */
export async function queryRetirements(
  sql: Queryable,
  selection: Selection,
  routes: Routes,
  now: number,
): Promise<RetirementRow[]> {
  const models = selection.filters.find(({ name }) => name === 'model')?.values;
  const start = selection.start || Math.min(now, selection.end) - DEFAULT_LOOK_BACK_MS;
  const rows: RetirementRow[] = [];
  for (const { name, targets } of routes.aliases.values()) {
    for (const each of models?.includes(name) === false ? [] : targets) {
      const { provider, model } = each.target;
      const retiresAt = retirementOf(each);
      if (retiresAt === undefined) continue;
      rows.push({
        model: name,
        provider,
        providerModel: model,
        retiresAt: new Date(retiresAt).toISOString(),
        successor: each.profile.successor,
        daysLeft: Math.ceil((retiresAt - now) / DAY_MS),
        keys: await keysCalling(sql, { ...selection, start }, name, each),
      });
    }
  }
  return rows.sort((one, other) => one.retiresAt.localeCompare(other.retiresAt));
}
