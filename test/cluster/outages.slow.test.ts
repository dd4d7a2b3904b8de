import { afterAll, afterEach, expect } from 'vitest';
import { outcomeOf } from '../support/cases.ts';
import { type CuttableProxy, startCuttableProxy } from '../support/cuttable-proxy.ts';
import { freshCluster } from '../support/deployments.ts';
import { Scene } from '../support/scene.ts';
import { describeCluster } from '../support/services.ts';
import { times, until } from '../support/waiting.ts';

describeCluster('An outage', () => {
  let log: CuttableProxy;
  let ledger: CuttableProxy;
  async function newCluster() {
    const cluster = await freshCluster();
    const database = new URL(cluster.databaseUrl);
    log = await startCuttableProxy(cluster.brokers, 'kafka');
    ledger = await startCuttableProxy(database.host, 'plain');
    database.host = ledger.address;
    return { ...cluster, brokers: log.address, databaseUrl: database.href };
  }
  const scene = new Scene({ newCluster, settings: { logWait: '2s' } });
  afterEach(() => [log, ledger].map((proxy) => proxy.mend()));
  afterAll(() => [log, ledger].map((proxy) => proxy?.close()));

  scene.it('of the ledger stops no call, and loses no row', {}, async (client) => {
    ledger.cut();
    expect((await times(5, () => client.ask(), 1)).map(outcomeOf)).toEqual(Array(5).fill('ok'));
    expect(await client.limit()).toMatchObject({ spent: 15_000 });
    ledger.mend();
    await until('the ledger to catch up', async () => (await client.rows().catch(() => [])).length >= 5);
    expect(await client.rows()).toMatchObject(Array(5).fill({ status: 'ok', costMicros: 3_000 }));
  });

  const observing = scene.add({ tenant: { mode: 'observe' } });
  const allowing = scene.add({ tenant: { onLogDown: 'allow' } });
  scene.it('of the log refuses enforced calls, and lets others through to be recorded later', {}, async (enforcing) => {
    const lenient = [observing(), allowing()];
    log.cut();
    expect(outcomeOf(await enforcing.ask())).toBe('503 budget_unavailable');
    expect(enforcing.seen).toEqual([]);
    for (const client of lenient) expect(outcomeOf(await client.ask())).toBe('ok');

    log.mend();
    await until('the log to be back', async () => (await enforcing.ask()).status === 200);
    for (const client of lenient) {
      await until('the call to be recorded', async () => (await client.spentMicros().catch(() => 0)) > 0);
      const billed = (await client.rows()).filter((row) => row.costMicros > 0);
      expect(billed).toMatchObject([{ status: 'ok', costMicros: 3_000, estimated: false }]);
      await until('no hold to be left', async () => (await client.limit()).held === 0);
      expect((await client.limit()).spent).toBe(3_000);
    }
    await until('no hold to be left', async () => (await enforcing.limit()).held === 0);
    expect(enforcing.seen).toHaveLength(1);
    expect(await enforcing.spentMicros()).toBe(3_000);
  });
});
