import { countRecords, verifyChains } from '../../packages/audit/chains.ts';
import { messageOf } from '../../packages/base/errors.ts';
import { untilLedgerIsCurrent } from '../operations/ledger-lag.ts';
import { keyOf } from '../support/cases.ts';
import type { Gateway } from '../support/gateway.ts';
import { times, until } from '../support/waiting.ts';
import { type Budget, countersOf, type Evidence } from './judge.ts';
import { RECOVERY_LIMIT_MS, type Rig } from './rig.ts';
import type { Tenant } from './tenants.ts';

const READERS = 32;
const HOLDS_END_LIMIT_MS = 60_000;

function readBudgets(gateway: Gateway, counters: ReturnType<typeof countersOf>): Promise<Budget[]> {
  const read = async (index: number): Promise<Budget> => {
    const { tenant, user } = counters[index];
    const [{ spent, held }] = await gateway.limits(keyOf(tenant), user ? { 'x-tollgate-user': user } : {});
    return { ...counters[index], spentMicros: spent, heldMicros: held };
  };
  return times(counters.length, read, READERS);
}

/** What the gateways say once the holds have ended and the ledger has caught up. */
export async function readBooks(
  gateway: Gateway,
  tenants: Tenant[],
  calls: number,
): Promise<Omit<Evidence, 'providerCalls' | 'outcomes'>> {
  const counters = countersOf(tenants, calls);
  const haveHoldsEnded = async (): Promise<boolean> =>
    (await readBudgets(gateway, counters).catch(() => undefined))?.every(({ heldMicros }) => heldMicros === 0) ?? false;
  // A hold that stays is for the judge to report.
  await until('the holds to end', haveHoldsEnded, HOLDS_END_LIMIT_MS).catch(() => {});
  await untilLedgerIsCurrent(gateway, RECOVERY_LIMIT_MS);
  const report = await gateway.spend({ by: 'tenant' });
  return {
    rows: await gateway.calls(),
    budgets: await readBudgets(gateway, counters),
    reportedMicros: new Map(report.map(({ tenant, costMicros }) => [tenant, costMicros])),
  };
}

/** The number of records, or what broke the chain. */
export async function readChain(rig: Rig): Promise<number | string> {
  const log = await rig.openLog();
  return verifyChains(log)
    .then(countRecords, messageOf)
    .finally(() => log.close());
}
