import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ask, configOf } from '../support/cases.ts';
import { type Cluster, type Gateway, GatewayProcess, spawnGateway, startGateway } from '../support/gateway.ts';
import { answer, failWith, type MockProvider, stall, usage } from '../support/mock-provider.ts';
import { isSlowTier } from '../support/tiers.ts';
import { times, until } from '../support/waiting.ts';

export const CASES = {
  steady: {},
  capped: { limits: [{ id: 'cap', window: 'total', usd: 0.01 }] },
  flaky: { backup: {} },
  unmetered: {},
  stalled: {},
  cited: { price: { input: 2, output: 10, fees: { 'usage:citation_tokens': 0.000_002_5 } } },
};

async function crashDuringCall(gateway: GatewayProcess, mock: MockProvider): Promise<void> {
  const before = mock.seen('stalled').length;
  const cutOff = ask(gateway, 'stalled', { max_tokens: 50 }).catch(() => {});
  await until('the stalled call', () => mock.seen('stalled').length > before);
  await gateway.kill();
  await cutOff;
  await gateway.restart();
}

/**
 * A gateway whose history has answers, streams, refusals, failovers, estimates and an adjustment.
 * In the slow tier it is a process, and has also crashed twice.
 */
export async function gatewayWithHistory(mock: MockProvider, cluster?: Cluster): Promise<Gateway> {
  mock.on('flaky', failWith(503));
  mock.on('unmetered', answer({ usage: usage(0, 0) }));
  mock.on('cited', answer({ usage: usage(1_000, 100, { citation_tokens: 7 }) }));
  mock.on('stalled', stall);
  const start = isSlowTier ? spawnGateway : startGateway;
  const gateway = await start({ config: { ...configOf(mock, CASES), holdLease: '1s' }, cluster });
  for (let round = 1; round <= 2; round++) {
    for (const name of ['steady', 'capped', 'flaky', 'unmetered', 'cited']) {
      const call = (index: number) =>
        ask(gateway, name, { max_tokens: 100, stream: index % 2 === 0, user: `ü${index}` });
      await times(5, call, 1);
    }
    if (gateway instanceof GatewayProcess) await crashDuringCall(gateway, mock);
  }
  const crashes = mock.seen('stalled').length;
  await until('the holds to expire', async () => (await gateway.calls({ tenant: 'stalled' })).length === crashes);
  const adjustment = { tenant: 'steady', at: new Date().toISOString(), usd: -0.000_123, reason: 'a wrong price' };
  await gateway.admin('/admin/adjustments', { body: adjustment });
  return gateway;
}

/** Runs `tollgate audit …` into a file of the gateway's folder. */
export async function saved(
  gateway: Gateway,
  command: 'export' | 'checkpoint',
): Promise<{ path: string; text: string }> {
  const { code, stdout, stderr } = await gateway.cli('audit', command);
  if (code !== 0) throw new Error(stderr);
  const path = join(gateway.folder, command);
  writeFileSync(path, stdout);
  return { path, text: stdout };
}
