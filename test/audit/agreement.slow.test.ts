import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { configOf } from '../support/cases.ts';
import { freshCluster } from '../support/deployments.ts';
import { tollgate } from '../support/gateway.ts';
import { startMockProvider } from '../support/mock-provider.ts';
import { describeCluster } from '../support/services.ts';
import { CASES, gatewayWithHistory, saved } from './history.ts';

const BY = 'tenant,user,provider,day';

describeCluster('After a mixed workload with crashes, on Kafka and PostgreSQL', () => {
  let mock, cluster, gateway, exported;
  beforeAll(async () => {
    [mock, cluster] = [await startMockProvider(), await freshCluster()];
    gateway = await gatewayWithHistory(mock, cluster);
    exported = await saved(gateway, 'export');
  });
  afterAll(() => Promise.all([gateway?.kill(), mock?.close()]));

  async function replay(...args) {
    const { stdout, stderr } = await tollgate(['audit', 'replay', exported.path, '--format', 'json', ...args]);
    expect(stderr).toBe('');
    return JSON.parse(stdout);
  }

  function costs(rows) {
    return Object.fromEntries(rows.map((row) => [row.tenant, Number(row.costMicros)]));
  }

  it('the replay, the report, the SQL views and a rebuilt ledger agree', async () => {
    const report = await gateway.spend({ by: BY });
    expect((await replay('--by', BY)).data).toEqual(report);

    const byTenant = costs(await gateway.spend({ by: 'tenant' }));
    expect(byTenant).toMatchObject({ steady: 30_000 - 123, capped: 9_000, flaky: 30_000, cited: 30_180 });
    expect(byTenant.stalled).toBeGreaterThan(1_000);
    const database = new pg.Client(cluster.databaseUrl);
    await database.connect();
    for (const view of ['tollgate_spend', 'tollgate_daily_spend']) {
      const { rows } = await database.query(`select tenant, sum(cost_micros) as "costMicros" from ${view} group by 1`);
      expect(costs(rows)).toEqual(byTenant);
    }
    await database.end();

    expect((await gateway.cli('ledger', 'rebuild')).code).toBe(0);
    expect(await gateway.spend({ by: BY })).toEqual(report);
    expect(await tollgate(['audit', 'verify', exported.path])).toMatchObject({ code: 0 });
  });

  it('what-if with the same configuration changes nothing', async () => {
    const result = await replay('--by', 'tenant', '--what-if', gateway.configFile);
    expect(result).toMatchObject({ data: result.actual, wouldRefuse: [], wouldAdmit: [] });
  });

  it('what-if shows what other limits would have refused, and other prices cost', async () => {
    const config = configOf(mock, {
      ...CASES,
      steady: { limits: [{ id: 'four', window: 'total', calls: 4 }] },
      capped: { provider: { apiKey: '${A_VARIABLE_THAT_THE_AUDITOR_LACKS}' } },
      flaky: { backup: {}, price: { input: 1, output: 5 } },
    });
    const file = join(gateway.folder, 'other.json');
    writeFileSync(file, JSON.stringify(config));
    const result = await replay('--by', 'tenant', '--what-if', file);
    expect(costs(result.data)).toMatchObject({ steady: 12_000 - 123, capped: 9_000, flaky: 15_000 });
    expect(result.wouldRefuse).toEqual([{ tenant: 'steady', limit: 'four', calls: 6 }]);
    expect(result.wouldAdmit).toEqual([{ tenant: 'capped', limit: 'cap', calls: 7 }]);
  });
});
