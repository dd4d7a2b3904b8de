import { afterAll, beforeAll, expect, it } from 'vitest';
import { DAY_MS } from '../../packages/ledger/reports/calendar.ts';
import { CaseClient } from '../support/case-client.ts';
import { type Case, configOf, outcomeOf } from '../support/cases.ts';
import { type CuttableProxy, startCuttableProxy } from '../support/cuttable-proxy.ts';
import { freshCluster } from '../support/deployments.ts';
import { type Cluster, type GatewayProcess, spawnGateway } from '../support/gateway.ts';
import { after, answer, inTurn, type MockProvider, stall, startMockProvider } from '../support/mock-provider.ts';
import { describeCluster, PGVECTOR } from '../support/services.ts';
import { lacks } from '../support/tiers.ts';
import { gate, times, until } from '../support/waiting.ts';
import { cached, cacheOf, embedding, queryDatabase, saying } from './support.ts';

const EXACT = {
  shared: cached(),
  overlap: cached(),
  outage: cached(),
  strict: cached(),
  lenient: cached({}, { tenant: { onLogDown: 'allow' } }),
  orphan: cached(),
  expired: cached(),
  ahead: cached(),
};
const SEMANTIC = {
  similar: cached({ semantic: { embedder: 'embedder', threshold: 0.7 } }),
  embedder: { price: { input: 1, output: 0 } },
};

/** The tests run in order, and each step of the configuration adds to the one before. */
describeCluster('Caches in a fleet', () => {
  const lacksPgvector = lacks('The semantic cache in a fleet', PGVECTOR);
  let mock: MockProvider;
  let cluster: Cluster;
  let log: CuttableProxy;
  let ledger: CuttableProxy;
  let first: GatewayProcess;
  /** An ingress alone, which reaches the services through the proxies. */
  let second: GatewayProcess;

  const configWith = (cases: Record<string, Case>) => ({ ...configOf(mock, { plain: {}, ...cases }), logWait: '3s' });
  const clientsOf = (name: string) => [first, second].map((gateway) => new CaseClient(name, gateway, mock));
  const query = (text: string) => queryDatabase(cluster.databaseUrl, text);
  const made = async () =>
    (
      await query(`SELECT tablename AS name FROM pg_tables WHERE tablename LIKE 'cache%'
      UNION SELECT extname FROM pg_extension WHERE extname = 'vector'`)
    ).map(({ name }) => name);

  async function reload(cases: Record<string, Case>): Promise<void> {
    for (const gateway of [first, second]) {
      gateway.rewriteConfig(configWith(cases));
      gateway.signal('SIGHUP');
      for (const name of Object.keys(cases)) {
        const { key } = new CaseClient(name, gateway, mock);
        await until('the reload', async () => (await gateway.send('/v1/models', { key })).text.includes(`"${name}"`));
      }
    }
  }

  beforeAll(async () => {
    [mock, cluster] = await Promise.all([startMockProvider(), freshCluster()]);
    const database = new URL(cluster.databaseUrl);
    log = await startCuttableProxy(cluster.brokers, 'kafka');
    ledger = await startCuttableProxy(database.host, 'plain');
    database.host = ledger.address;
    const proxied = { ...cluster, brokers: log.address, databaseUrl: database.href };
    [first, second] = await Promise.all([
      spawnGateway({ config: configWith({}), cluster }),
      spawnGateway({ config: configWith({}), cluster: proxied, roles: ['ingress'] }),
    ]);
  });

  afterAll(async () => {
    await Promise.all([first?.kill(), second?.kill(), mock?.close()]);
    for (const proxy of [log, ledger]) proxy?.close();
  });

  it('create nothing until one is configured', async () => {
    expect(outcomeOf(await clientsOf('plain')[0].ask())).toBe('ok');
    expect((await first.admin('/admin/cache')).body).toEqual({ data: [] });
    expect((await first.admin('/admin/cache', { method: 'DELETE' })).body).toEqual({ purged: 0 });
    expect(await made()).toEqual([]);
  });

  it('share entries and purges, with no extension', async () => {
    await reload(EXACT);
    const [here, there] = clientsOf('shared');
    expect([cacheOf(await here.ask()), cacheOf(await there.ask())]).toEqual(['miss', 'hit']);
    await first.admin('/admin/cache?model=shared', { method: 'DELETE' });
    expect([cacheOf(await there.ask()), cacheOf(await here.ask())]).toEqual(['miss', 'hit']);
    expect(await made()).toEqual(['cache_entries']);
  });

  it('make one call for identical requests at different replicas', async () => {
    const [clients, { opened, open }] = [clientsOf('overlap'), gate()];
    clients[0].script(after(opened));
    const replies = times(10, (at) => clients[at % 2].ask());
    await until('the call', () => clients[0].seen.length > 0);
    await Promise.all([first, second].map((gateway) => gateway.admin('/admin/cache')));
    open();
    expect((await replies).map(cacheOf).sort()).toEqual([...Array(9).fill('hit'), 'miss']);
    expect(clients[0].seen).toHaveLength(1);
  });

  it.skipIf(lacksPgvector)('share vectors', async () => {
    await reload({ ...EXACT, ...SEMANTIC });
    mock.on('embedder', embedding());
    const [here, there] = clientsOf('similar');
    await here.ask(saying('How do I reset the password of my account?'));
    expect(cacheOf(await there.ask(saying('How can I reset the password of my account?')))).toBe('semantic-hit');
  });

  it('miss while the store is down, and hit again once it is back', async () => {
    const [, client] = clientsOf('outage');
    await client.ask();
    ledger.cut();
    const reply = await client.ask();
    expect([outcomeOf(reply), cacheOf(reply), client.seen.length]).toEqual(['ok', 'miss', 2]);
    ledger.mend();
    await until('a hit', async () => cacheOf(await client.ask()) === 'hit');
  });

  it("follow the tenant's onLogDown for a hit", async () => {
    const [[, strict], [books, lenient]] = [clientsOf('strict'), clientsOf('lenient')];
    await Promise.all([strict.ask(), lenient.ask()]);
    log.cut();
    const [refused, served] = await Promise.all([strict.ask(), lenient.ask()]);
    log.mend();
    expect([outcomeOf(refused), cacheOf(served)]).toEqual(['503 budget_unavailable', 'hit']);
    await until('the hit to be recorded', async () => (await books.rows()).length > 1);
    expect(await books.rows()).toMatchObject([{ status: 'ok' }, { status: 'cached' }]);
  });

  it('take over the call of a replica that died', async () => {
    const [survivor, doomed] = clientsOf('orphan');
    await until('the log to be back', async () => (await clientsOf('plain')[1].ask()).status === 200);
    doomed.script(inTurn(stall, answer()));
    const lost = doomed.ask().catch(() => undefined);
    await until('the call', () => doomed.seen.length > 0);
    await second.kill();
    await lost;
    expect([cacheOf(await survivor.ask()), cacheOf(await survivor.ask())]).toEqual(['miss', 'hit']);
  });

  it('sweep away a stale answer while a call replaces it, and store the new one', async () => {
    const { opened, open } = gate();
    const running = [];
    const offsetsMs = { expired: -DAY_MS, ahead: DAY_MS };
    for (const [name, offsetMs] of Object.entries(offsetsMs)) {
      const [client] = clientsOf(name);
      client.script(inTurn(answer(), after(opened)));
      await client.ask();
      await query(`UPDATE cache_entries SET stored_at = stored_at + ${offsetMs}, expires_at = expires_at + ${offsetMs}
        WHERE model = '${name}'`);
      running.push(client.ask());
      await until('the call', () => client.seen.length > 1);
    }
    // A replica sweeps when it starts.
    second = await spawnGateway({ config: configWith({ ...EXACT, ...SEMANTIC }), cluster, roles: ['ingress'] });
    const stale = `SELECT FROM cache_entries WHERE model IN ('expired', 'ahead') AND body IS NOT NULL`;
    await until('the sweep', async () => (await query(stale)).length === 0);
    await second.stop();
    open();
    await Promise.all(running);
    for (const name of Object.keys(offsetsMs)) expect.soft(cacheOf(await clientsOf(name)[0].ask()), name).toBe('hit');
  });

  it.skipIf(lacksPgvector)(
    'delete what has expired, or is older than a shortened TTL, with no call to prompt it',
    async () => {
      const models = async () => (await query('SELECT DISTINCT model FROM cache_entries')).map(({ model }) => model);
      expect(await models()).toEqual(expect.arrayContaining(['expired', 'similar', 'shared']));
      await first.stop();
      await query(`UPDATE cache_entries SET expires_at = 1 WHERE model = 'expired'`);
      const shortened = { ...SEMANTIC, similar: cached({ ttl: '1ms' }) };
      second = await spawnGateway({ config: configWith({ ...EXACT, ...shortened }), cluster });
      await until('the sweep', async () => !(await models()).some((model) => ['expired', 'similar'].includes(model)));
      expect(await models()).toContain('shared');
      expect(await query('SELECT entry FROM cache_vectors UNION SELECT entry FROM cache_matches')).toEqual([]);
    },
  );

  it('delete what has expired after the last cache has left the configuration', async () => {
    await second.stop();
    expect(await query('UPDATE cache_entries SET expires_at = 1, claimed_until = 0 RETURNING id')).not.toEqual([]);
    second = await spawnGateway({ config: configWith({}), cluster, roles: ['ingress', 'decider'] });
    await until('the sweep', async () => (await query('SELECT id FROM cache_entries')).length === 0);
  });
});
