import type { Call } from '../../packages/ledger/reports/call-row.ts';
import type { ProviderCall } from './provider.ts';
import { type Tenant, userOf } from './tenants.ts';
import { ANSWERED } from './traffic.ts';

/** One counter of a limit, as `/v1/limits` gives it after the run. */
export interface Budget {
  tenant: string;
  user?: string;
  capMicros: number;
  spentMicros: number;
  heldMicros: number;
}

export type Row = Pick<Call, 'tenant' | 'user' | 'run' | 'status' | 'errorCode' | 'costMicros' | 'estimated'>;

export interface Evidence {
  providerCalls: ProviderCall[];
  /** What each caller saw, by serial number. */
  outcomes: string[];
  /** The ledger's. A row's `run` is its call's serial number. */
  rows: Row[];
  budgets: Budget[];
  /** Each tenant's total in `/admin/spend`. */
  reportedMicros: Map<string, number>;
}

export const CHECKS = [
  'caps overspent',
  'provider calls missing from the ledger',
  'calls counted twice',
  'answered calls not exact',
  'other calls charged wrongly',
  'budgets or reports unlike the ledger',
] as const;

/** What breaks each check. All are empty when the promises hold. */
export type Findings = Record<(typeof CHECKS)[number], string[]>;

function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group === undefined) groups.set(keyOf(item), [item]);
    else group.push(item);
  }
  return groups;
}

function total(items: { costMicros: number }[] = []): number {
  return items.reduce((sum, { costMicros }) => sum + costMicros, 0);
}

/** Every counter that the calls so far can have touched. */
export function countersOf(tenants: Tenant[], calls: number): Pick<Budget, 'tenant' | 'user' | 'capMicros'>[] {
  const users = [...new Set(Array.from({ length: calls }, (_, serial) => userOf(serial)))];
  return tenants.flatMap(({ name: tenant, scope, capMicros }) =>
    scope === 'user' ? users.map((user) => ({ tenant, user, capMicros })) : [{ tenant, capMicros }],
  );
}

function checkBroken(outcome: string, seen: ProviderCall[], billed: Row[]): keyof Findings | undefined {
  if (seen.length > 1 || billed.length > 1) return 'calls counted twice';
  const [[call], [row]] = [seen, billed];
  if (call !== undefined && row?.tenant !== call.tenant) return 'provider calls missing from the ledger';
  const isExact = row?.status === 'ok' && !row.estimated && row.costMicros === call?.costMicros;
  if (outcome === ANSWERED) return isExact ? undefined : 'answered calls not exact';
  if (row === undefined || isExact) return undefined;
  // A killed gateway's hold is charged whole, whether or not its call had left.
  const isWholeHold = row.status === 'unconfirmed' && row.estimated && row.costMicros >= (call?.costMicros ?? 0);
  return isWholeHold ? undefined : 'other calls charged wrongly';
}

function judgeCalls({ providerCalls, rows, outcomes }: Evidence, findings: Findings): void {
  const seenBySerial = groupBy(providerCalls, ({ serial }) => serial);
  const billedRows = rows.filter(({ costMicros }) => costMicros !== 0);
  const billedBySerial = groupBy(billedRows, ({ run }) => Number(run));
  for (const serial of new Set([...outcomes.keys(), ...seenBySerial.keys(), ...billedBySerial.keys()])) {
    const [outcome, seen, billed] = [
      outcomes[serial],
      seenBySerial.get(serial) ?? [],
      billedBySerial.get(serial) ?? [],
    ];
    const check = checkBroken(outcome, seen, billed);
    if (check !== undefined) findings[check].push(JSON.stringify({ serial, outcome, seen, billed }));
  }
}

function judgeBudgets({ providerCalls, rows, budgets, reportedMicros }: Evidence, findings: Findings): void {
  const callsByTenant = groupBy(providerCalls, ({ tenant }) => tenant);
  const rowsByTenant = groupBy(rows, ({ tenant }) => tenant);
  for (const budget of budgets) {
    const { tenant, user, capMicros, spentMicros, heldMicros } = budget;
    const owedMicros = total(callsByTenant.get(tenant)?.filter(({ serial }) => !user || userOf(serial) === user));
    const ledgerMicros = total(rowsByTenant.get(tenant)?.filter((row) => !user || row.user === user));
    const details = JSON.stringify({ ...budget, owedMicros, ledgerMicros });
    if (Math.max(owedMicros, ledgerMicros) > capMicros) findings['caps overspent'].push(details);
    if (spentMicros !== ledgerMicros || heldMicros !== 0)
      findings['budgets or reports unlike the ledger'].push(details);
  }
  for (const [tenant, own] of rowsByTenant) {
    const reported = reportedMicros.get(tenant) ?? 0;
    if (reported === total(own)) continue;
    findings['budgets or reports unlike the ledger'].push(`${tenant}: ${reported} reported, ${total(own)} in its rows`);
  }
}

/** Holds the ledger and the budgets against the provider's own record. */
export function judge(evidence: Evidence): Findings {
  const findings = Object.fromEntries(CHECKS.map((check) => [check, [] as string[]])) as Findings;
  judgeCalls(evidence, findings);
  judgeBudgets(evidence, findings);
  return findings;
}
