import { setTimeout as sleep } from 'node:timers/promises';
import { configOf } from '../support/cases.ts';
import { tally } from '../support/json.ts';
import { readBooks, readChain } from './evidence.ts';
import { type Effect, Faults } from './faults.ts';
import { type Findings, judge } from './judge.ts';
import { startProvider } from './provider.ts';
import type { Rig } from './rig.ts';
import { scheduleOf } from './schedule.ts';
import { casesOf, tenantsFor } from './tenants.ts';
import { Traffic } from './traffic.ts';

/** The calls are spread over about this long for each fault. */
const SECONDS_PER_FAULT = 9;
const CALM_MS = 500;
const HOLD_LEASE = '5s';
const STALL_LIMIT_MS = 300_000;

export interface ChaosOptions {
  /** The load goes on until this many have been answered, and the last fault is over. */
  calls: number;
  faults: number;
  seed: number;
  postgresDownSeconds: number;
  logWaitSeconds: number;
  onEffect?(effect: Effect, answered: number): void;
}

export interface Result {
  outcomes: Record<string, number>;
  providerCalls: number;
  rowsByStatus: Record<string, number>;
  /** Caps with no room left for another call. */
  capsRunOut: number;
  effects: Effect[];
  findings: Findings;
  /** The number of records, or what broke it. */
  chain: number | string;
}

async function causeAll(faults: Faults, traffic: Traffic, options: ChaosOptions): Promise<Effect[]> {
  const effects: Effect[] = [];
  for (const fault of scheduleOf(options.faults, options.seed)) {
    await sleep(CALM_MS);
    const effect = await faults.cause(fault);
    effects.push(effect);
    options.onEffect?.(effect, traffic.answered);
  }
  await faults.untilMended();
  return effects;
}

async function untilAnswered(traffic: Traffic, calls: number): Promise<void> {
  for (let [count, movedAt] = [-1, 0]; traffic.answered < calls; await sleep(CALM_MS)) {
    if (traffic.answered > count) [count, movedAt] = [traffic.answered, performance.now()];
    if (performance.now() - movedAt > STALL_LIMIT_MS) throw new Error('No call is being answered');
  }
}

/** Starts the rig, breaks it under load, and judges the books. The caller closes the rig. */
export async function runChaos(rig: Rig, options: ChaosOptions): Promise<Result> {
  const { rich, all: tenants } = tenantsFor(options.calls);
  const { mock, calls: providerCalls } = await startProvider();
  let isOver = false;
  try {
    // With so short a heartbeat, most faults make some streams wait past it.
    const settings = { holdLease: HOLD_LEASE, heartbeat: '1s', logWait: `${options.logWaitSeconds}s` };
    await rig.start({ ...configOf(mock, casesOf(tenants)), ...settings });
    const traffic = new Traffic(rig.inService);
    const load = traffic.run(tenants, options.calls / (options.faults * SECONDS_PER_FAULT), () => isOver);
    const effects = await causeAll(
      new Faults(rig, traffic, rich, options.postgresDownSeconds * 1_000),
      traffic,
      options,
    );
    await untilAnswered(traffic, options.calls);
    isOver = true;
    await load;
    const { outcomes } = traffic;
    const books = await readBooks(rig.gateways[0], tenants, outcomes.length);
    const refusals = books.rows.filter(({ errorCode }) => errorCode === 'budget_exceeded');
    const perUser = new Set(tenants.filter(({ scope }) => scope === 'user').map(({ name }) => name));
    return {
      outcomes: tally(outcomes),
      providerCalls: providerCalls.length,
      rowsByStatus: tally(books.rows.map(({ status }) => status)),
      capsRunOut: new Set(refusals.map(({ tenant, user }) => (perUser.has(tenant) ? `${tenant}/${user}` : tenant)))
        .size,
      effects,
      findings: judge({ ...books, providerCalls, outcomes }),
      chain: await readChain(rig),
    };
  } finally {
    isOver = true;
    await mock.close();
  }
}
